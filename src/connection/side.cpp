#include "connection/side.hpp"

#include "connection/session.hpp"

namespace hawser::core {

Side::Side(Session& session, link::Party party)
    : session_(session),
      waiter_(session.settings().spin),
      control_(session.control),
      party_(party),
      // Enough for a whole window, yet a peer that keeps pace cannot hold an event loop for a whole message.
      most_steps_(16 + session.path().send_window / step_budget) {
  if (session.link().needs_our_cores()) courtesy_.emplace();
  bell.set_rouser([this] { session_.link().rouse(party_); });
}

void Side::arm_source() { session_.link().arm(party_); }

int Side::source() const { return session_.link().descriptor(); }

bool Side::cheap_to_poll() const { return session_.path().transport != Transport::tcp; }

Progress Side::stop_at(std::uint64_t bytes) {
  // A range for each direction that needs one, so that no other connection's `Progress` fits.
  static std::atomic<std::uint64_t> ranges{0};
  constexpr std::uint64_t range_size = 1 << 20;
  if (serial_ % range_size == 0) serial_ = ranges.fetch_add(range_size, std::memory_order_relaxed);
  return {.bytes = bytes, .begun = true, .serial = ++serial_};
}

void Side::begin_turn() {
  // A short cut has ended the last wait without telling the waiter.
  if (const std::uint64_t taken = short_cuts_taken(); std::exchange(short_cuts_seen_, taken) != taken)
    waiter_.finish();
}

Side::Rest Side::rest_further(Rest rest, Clock::time_point expiry) {
  // A nap misses the peer's death until the service thread tells of it, so the sleep proper soon follows.
  constexpr std::chrono::milliseconds longest_nap(20);
  if (rest == Rest::awake && may_nap() && session_.link().arm_for_nap(party_)) {
    // After the link, so that a ring cannot find the nap still unannounced.
    bell.arm(Bell::napper);
    return Rest::armed_for_nap;
  }
  if (rest == Rest::awake || rest == Rest::drowsy) {
    bell.arm(Bell::sleeper);
    arm_source();
    return Rest::armed;
  }
  sleeps_.add();
  if (rest == Rest::armed) {
    bell.sleep(source(), expiry);
  } else {
    const bool limited = expiry != Clock::time_point::max();
    session_.link().nap(
        party_, limited ? std::clamp<Clock::duration>(expiry - Clock::now(), {}, longest_nap) : longest_nap);
  }
  return Rest::drowsy;
}

}  // namespace hawser::core
