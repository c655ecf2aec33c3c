#include "simulated/seeded/story.hpp"

#include <fstream>
#include <list>
#include <sstream>

#include "simulated/device/control.hpp"
#include "simulated/machine/network.hpp"
#include "simulated/seeded/conversation.hpp"

namespace hawser::seeded {
namespace {

using simulated::Kind;

enum class Fault : std::uint8_t {
  // Nothing may come of these.
  none,
  hello_cut,
  blink,
  lock_limit,
  stale_rejects,
  // These may end a connection.
  abort,
  early_close,
  revocation,
  unplugged,
  pair_fails,
  removal,
  failed_call,
};

template <class T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.below(choices.size())];
}

class Story {
 public:
  explicit Story(std::uint64_t seed) : random_(seed) {
    transport_ = one_in(random_, 4) ? pick(random_, {Transport::shm, Transport::tcp}) : Transport::rdma;
    if (transport_ != Transport::rdma) {
      fault_ = pick(random_, {Fault::none, Fault::none, Fault::abort, Fault::early_close, Fault::revocation});
    } else if (!one_in(random_, 4)) {
      fault_ = static_cast<Fault>(
          std::min<std::size_t>(random_.below(16), static_cast<std::size_t>(Fault::failed_call)));
    }
    build_machine();
  }

  void play() {
    const std::string setting = fmt::format(
        "{}, fabric {}, fault {} {}", to_string(transport_), static_cast<int>(kind_),
        static_cast<int>(fault_), fault_ == Fault::failed_call ? simulated::fallible_calls[doomed_] : "");
    machine::note(setting);
    listen("127.0.0.1:0").value();
    const std::size_t descriptors = machine::open_descriptors();
    converse();
    heal();
    for (Conversation& conversation : conversations_) conversation.verify();
    conversations_.clear();

    check(simulated::objects() == 0 && simulated::pinned_bytes() == 0, "the device's objects are released");
    check(machine::open_descriptors() == descriptors + simulated::lasting_descriptors(),
          "no descriptor is left open");
    if (transport_ != Transport::shm) return;
    std::stringstream mappings;
    mappings << std::ifstream("/proc/self/maps").rdbuf();
    check(mappings.view().find("memfd:hawser") == std::string::npos, "no mapping is left");
  }

 private:
  void build_machine() {
    kind_ = pick(random_, {Kind::infiniband, Kind::roce, Kind::iwarp});
    if (fault_ == Fault::failed_call) doom_a_call();
    for (const char* device : {"sim0", "sim1"}) {
      simulated::set_model(device, {.kind = kind_,
                                    .max_inline = pick(random_, {0U, 48U, 188U, 512U}),
                                    .max_slices = pick(random_, {1, 4}),
                                    .max_depth = pick(random_, {8, 32, 8192}),
                                    .max_reads = pick(random_, {1, 16, 128}),
                                    .max_message = pick(random_, {128U << 10, 1U << 20}),
                                    .has_windows = kind_ != Kind::iwarp && one_in(random_, 2),
                                    .has_atomics = kind_ != Kind::iwarp && !one_in(random_, 4),
                                    .refuses_posts_once_failed = one_in(random_, 2)});
    }
    simulated::set_pace(static_cast<std::uint32_t>(random_.next()));
    machine::set_socket_buffer(pick(random_, {4 << 10, 32 << 10, 200 << 10}));
    if (fault_ == Fault::stale_rejects) simulated::reject_as_stale(1 + random_.below(3));
  }

  void doom_a_call() {
    doomed_ = random_.below(simulated::fallible_calls.size());
    const std::string_view call = simulated::fallible_calls[doomed_];
    if (call.starts_with("rdma_"))
      kind_ = call == "rdma_establish" || one_in(random_, 2) ? Kind::roce : Kind::iwarp;
    if (call == "ibv_query_pkey") kind_ = Kind::infiniband;
    const bool frequent =
        call.starts_with("ibv_po") || call.starts_with("ibv_re") || call == "ibv_get_cq_event";
    simulated::doom_call(call, random_.size(frequent ? 200 : 6));
    if (call == "ibv_get_async_event")
      machine::spawn("a port event",
                     [] { machine::sleep(1ms), simulated::raise_event("sim0", IBV_EVENT_GID_CHANGE); });
  }

  Options options() {
    const bool may_fall_back = fault_ == Fault::failed_call && one_in(random_, 2);
    return {.transports = transport_ | (may_fall_back ? Transport::tcp : transport_),
            .window = pick(random_, {4096U, 4096U, 5000U, 16384U, 40000U}),
            .queue_depth = pick(random_, {8U, 9U, 16U, 128U}),
            // Its timer would hide a lost wake-up.
            .keepalive = fault_ >= Fault::unplugged || one_in(random_, 8) ? pick(random_, {2s, 15s}) : 0s,
            .spin = pick(random_, {0us, 0us, 3us}),
            .device = pick(random_, {"", "", "sim0", "sim1"}),
            .rdma_cm = kind_ == Kind::iwarp || !one_in(random_, 4),
            .domain = one_in(random_, 3) ? std::optional(domain_) : std::nullopt};
  }

  void converse() {
    const bool harmed = fault_ == Fault::failed_call;
    Listener listener = listen("127.0.0.1:0", options()).value();
    const std::string address = listener.local_address().to_string();
    for (std::size_t left = one_in(random_, 5) ? 2 : 1; left > 0; --left) {
      if (one_in(random_, 8)) {
        Connecting abandoned = start_connect(address, options()).value();
        if (!abandoned.finish(std::chrono::microseconds(random_.size(2000)))) mark(Mark::gave_up_connecting);
      }
      auto client = connect(address, options());
      if (!client && !harmed) machine::fail(client.error().message());
      if (!client) continue;
      Connection server = accept_peer_of(listener, *client);
      check(harmed || client->path().transport == transport_, "the transport is the one asked for");
      if (client->path().transport != transport_) mark(Mark::fell_back);
      conversations_.emplace_back(std::move(*client), std::move(server), harmed, Random(random_.next()));
    }
    listener.close();

    machine::sleep(std::chrono::microseconds(random_.size(50'000)));
    if (!conversations_.empty()) strike(conversations_.front());
    const auto all_over = [&] { return std::ranges::all_of(conversations_, &Conversation::over); };
    // Keepalive, and then the linger of a close that began just before it ran out.
    check(machine::await(all_over, machine::now() + 40s), "every call returns in good time");
  }

  static Connection accept_peer_of(Listener& listener, const Connection& client) {
    for (;;) {
      Connection server = listener.accept(1s).value();
      if (server.peer_address() == client.local_address()) return server;
      server.abort();
    }
  }

  void strike(Conversation& conversation) {
    Party& victim = conversation.ends[random_.below(2)];
    if (fault_ >= Fault::abort) conversation.harm();
    if (fault_ >= Fault::unplugged) conversations_.back().harm();
    switch (fault_) {
      case Fault::hello_cut:
        return machine::cut_connections();
      case Fault::blink:
        simulated::set_plugged("sim0", false);
        simulated::raise_event("sim0", IBV_EVENT_PORT_ERR);
        machine::sleep(std::chrono::milliseconds(random_.size(400)));
        simulated::set_plugged("sim0", true);
        return simulated::raise_event("sim0", IBV_EVENT_PORT_ACTIVE);
      case Fault::lock_limit:
        return simulated::set_lock_limit(simulated::pinned_bytes() + random_.size(1 << 20));
      case Fault::abort:
        // The owner must not destroy the connection in the middle of this call.
        if (std::exchange(victim.closing, true)) return;
        victim.connection.abort();
        victim.closing = false;
        return;
      case Fault::early_close:
        victim.leaves_early = !victim.out.ends_by_close || victim.sending;
        return;
      case Fault::revocation:
        return conversation.revoke(victim);
      case Fault::unplugged:
        return simulated::set_plugged("sim0", false);
      case Fault::pair_fails:
        return simulated::raise_event("sim0", IBV_EVENT_QP_FATAL);
      case Fault::removal:
        return simulated::remove_device("sim0");
      default:
        return;
    }
  }

  /// Whatever has happened, a new connection works.
  void heal() {
    simulated::set_plugged("sim0", true);
    simulated::set_lock_limit(SIZE_MAX);
    simulated::reject_as_stale(0);
    if (fault_ == Fault::failed_call && !simulated::spare_call()) ++marks->failed_calls[doomed_];
    machine::sleep(2s);
    if (fault_ == Fault::none) return;

    const Options plain{.transports = transport_, .window = 4096, .queue_depth = 8, .spin = 0s};
    {
      Listener listener = listen("127.0.0.1:0", plain).value();
      Connection client = connect(listener.local_address().to_string(), plain).value();
      client.send("again").value();
      check(same(listener.accept().value().receive_vector().value(), "again"), "a new connection works");
    }
    machine::sleep(2s);
  }

  Random random_;
  Transport transport_;
  Kind kind_ = Kind::infiniband;
  Fault fault_ = Fault::none;
  std::size_t doomed_ = 0;
  Domain domain_;
  std::list<Conversation> conversations_;
};

}  // namespace

std::uint64_t play(std::uint64_t seed) {
  machine::start(seed);
  try {
    Story(seed).play();
  } catch (const Exception& failure) {
    machine::fail(failure.what());
  }
  return machine::stop();
}

}  // namespace hawser::seeded
