#include "connection/attendant.hpp"

#include <fmt/format.h>

#include <bit>

#include "connection/session.hpp"

namespace hawser::core {
namespace {

using namespace std::chrono_literals;

// Death just after a probe is declared five probes later, which leaves one of the six as a margin.
constexpr unsigned probes_in_keepalive = 6;
constexpr unsigned silent_probes_of_the_dead = 4;

struct TickingAttendants : std::atomic<int> {};

// All ticks together stay at 10,000 a second, or a crowd of busy connections would cost a core. The upper
// bound keeps a dead peer's report well within its second.
service::Clock::duration shortest_tick() {
  const int crowd = os::per_process<TickingAttendants>().load(std::memory_order_relaxed);
  return std::min<service::Clock::duration>(crowd * 100us, 250ms);
}

// Up to a quarter early, on a grid that all share, so that one waking of the thread serves many.
service::Clock::time_point tick_within(service::Clock::duration delay) {
  const service::Clock::duration grid(std::bit_floor(static_cast<std::uint64_t>(delay.count()) / 4));
  const auto latest = service::Clock::now() + delay;
  return latest - latest.time_since_epoch() % grid;
}

}  // namespace

Attendant::Attendant(Session& session)
    : session_(session),
      wanted_keepalive_(session.settings().keepalive),
      keepalive_(session.settings().keepalive),
      attention_([this] { attend(); }),
      probing_([this] { probe(); }) {}

void Attendant::start() {
  summon();
  schedule_probe();
}

void Attendant::set_keepalive(std::chrono::nanoseconds keepalive) {
  if (wanted_keepalive_.exchange(keepalive) != keepalive) probing_.run_soon();
}

void Attendant::schedule_probe() {
  // A peer in shared memory has no host of its own to lose.
  if (keepalive_ == 0s || session_.path().transport == Transport::shm) return;
  probing_.run_after(keepalive_ / probes_in_keepalive);
}

void Attendant::stop() {
  attention_.stop();
  probing_.stop();
  set_ticking(false);
}

void Attendant::set_ticking(bool ticking) {
  if (std::exchange(ticking_, ticking) == ticking) return;
  os::per_process<TickingAttendants>().fetch_add(ticking ? 1 : -1, std::memory_order_relaxed);
}

void Attendant::attend() {
  set_ticking(false);
  link::Link& link = session_.link();
  link.arm(link::Party::control);
  Control& control = session_.control;
  const Control::Turn turn = control.serve_unless_busy();
  if (turn == Control::Turn::skipped) return attention_.run_after(500us);
  if (session_.status().has(Status::failed)) return;
  // While the program's own threads are at work the descriptor is mostly readable for them, and waking for
  // each of their messages would take a core from them. A tick is then enough.
  const std::uint64_t activity = session_.activity();
  const std::uint64_t turns = control.turns_by_program();
  const bool program_is_active = std::exchange(activity_seen_, activity) != activity;
  const bool program_serves = std::exchange(turns_seen_, turns) != turns;
  if (program_serves || (program_is_active && turn == Control::Turn::idle)) {
    stand_down_ = program_serves ? 1ms : std::clamp<service::Clock::duration>(2 * stand_down_, 1ms, 16ms);
    attention_.run_at(tick_within(program_serves ? stand_down_ : std::max(stand_down_, shortest_tick())));
    set_ticking(true);
  } else if (control.has_backlog()) {
    attention_.run_soon();
  } else {
    stand_down_ = {};
    attention_.run_when_readable(link.descriptor());
  }
}

// Counts probes and not time, so that our own being stopped is not held against the peer.
void Attendant::probe() {
  if (session_.status().has(Status::failed)) return;
  const auto keepalive = wanted_keepalive_.load();
  const bool changed = std::exchange(keepalive_, keepalive) != keepalive;
  if (changed) session_.link().set_keepalive(keepalive);
  silent_probes_ = session_.link().probe() || changed ? 0 : silent_probes_ + 1;
  if (silent_probes_ < silent_probes_of_the_dead) return schedule_probe();
  session_.fail(
      {Errc::connection_reset,
       fmt::format("the peer's host or the link to it is dead: no sign of life (keepalive is {:g} s)",
                   std::chrono::duration<double>(keepalive).count())});
}

}  // namespace hawser::core
