#pragma once

#include <infiniband/verbs.h>
#include <sys/eventfd.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <string_view>
#include <vector>

#include "simulated/device/control.hpp"

namespace hawser::simulated {

/// Aborts the process unless the rule holds.
void require(bool holds, std::string_view violation);

inline bool is_of_a_pair(ibv_event_type type) {
  return type >= IBV_EVENT_QP_FATAL && type <= IBV_EVENT_COMM_EST;
}

struct Adapter : ibv_device {
  bool is(Kind kind) const { return model.kind == kind; }
  ibv_gid gid() const;
  ibv_mtu mtu() const { return index == 0 ? IBV_MTU_4096 : IBV_MTU_2048; }
  std::uint16_t lid() const { return is(Kind::infiniband) ? static_cast<std::uint16_t>(11 + index) : 0; }

  unsigned index = 0;
  Model model;
  bool plugged = true;
  bool removed = false;
  ibv_context manager_context{};
};

inline Adapter& adapter_of(const ibv_context* context) { return *static_cast<Adapter*>(context->device); }

inline int counting_descriptor() { return eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC); }

/// A list behind a descriptor that counts its entries.
template <class Event>
struct Mailbox {
  void put(Event event) {
    events.push_back(std::move(event));
    eventfd_write(descriptor, 1);
  }

  int take(Event* event) {
    eventfd_t one = 0;
    if (eventfd_read(descriptor, &one) != 0) return -1;
    *event = std::move(events.front());
    events.pop_front();
    return 0;
  }

  void withdraw(auto concerned) {
    eventfd_t one = 0;
    for (auto count = std::erase_if(events, concerned); count > 0; --count) eventfd_read(descriptor, &one);
  }

  int descriptor;
  std::deque<Event> events;
};

struct Context : ibv_context {
  Mailbox<ibv_async_event> mailbox;
  int children = 0;
};

struct Domain : ibv_pd {
  int children = 0;
};

struct Region : ibv_mr {
  unsigned access;
  int children = 0;
};

struct Window : ibv_mw {
  Region* region = nullptr;  ///< Null unless bound.
  std::uint32_t key = 0;
  std::uint32_t queue_pair = 0;
  ibv_mw_bind_info range{};
};

struct Channel : ibv_comp_channel {
  Mailbox<ibv_cq*> mailbox;
};

struct Queue : ibv_cq {
  struct Entry {
    ibv_wc completion;
    std::uint64_t frees_sends_up_to;
  };
  std::deque<Entry> entries;
  bool armed = false;
  int children = 0;
  unsigned unacknowledged = 0;
};

struct Pair : ibv_qp {
  struct Send {
    ibv_send_wr request;
    std::vector<ibv_sge> slices;
    std::vector<std::byte> inlined;
    std::uint64_t serial;
    bool completed = false;  ///< On iWARP, ahead of its arrival.
  };
  struct Receive {
    std::uint64_t id;
    std::vector<ibv_sge> slices;
  };

  ibv_qp_cap limits;
  ibv_qp_attr attributes;
  std::deque<Send> sends;    ///< On their way to the peer.
  std::deque<Send> arrived;  ///< Their acknowledgements are on their way back.
  std::deque<Receive> receives;
  std::uint64_t sends_posted = 0;
  std::uint64_t sends_freed = 0;
  std::uint32_t receives_held = 0;  ///< Posted, and their completions not yet polled.
  unsigned unacknowledged = 0;
  bool must_hear_first = false;
  bool limited_member = false;  ///< Of its partition. Two such cannot talk.
  std::optional<std::chrono::steady_clock::time_point> gives_up;
};

/// What the specification demands for each step of an RC queue pair.
inline int mask_to_reach(ibv_qp_state state) {
  if (state == IBV_QPS_INIT) return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  if (state == IBV_QPS_RTR) {
    return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
           IBV_QP_MIN_RNR_TIMER;
  }
  return IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
}

/// Tells the connection manager's ids on that device.
void announce_removal(const Adapter& adapter);
void complete(ibv_cq* native, const ibv_wc& completion, std::uint64_t frees_sends_up_to = 0);
void report(ibv_context* context, const ibv_async_event& event);

/// Everything that the devices share. A thread of its own carries out requests, so that they finish some time
/// after they were posted and read their buffers only then.
class Fabric {
 public:
  Fabric();
  /// The fabric of this process, locked for as long as the result lives.
  struct Locked {
    Fabric* operator->() const { return &fabric; }
    Fabric& fabric;
    std::unique_lock<std::mutex> lock;
  };
  static Locked get();

  Adapter& adapter(std::string_view name);
  /// Whether this call is to fail, and if so sets errno. Most calls do once their device is removed.
  bool fails(std::string_view call, const ibv_context* context = nullptr);
  void post(Pair& pair, const ibv_send_wr& request);
  void post(Pair& pair, const ibv_recv_wr& request);
  int poll(Queue& queue, int most, ibv_wc* completions);
  void fail(Pair& pair);
  void wake();

  std::array<Adapter, 2> adapters;
  std::set<Context*> contexts;
  std::map<std::uint32_t, Pair*> pairs;
  std::map<std::uint32_t, Region*> regions;
  std::map<std::uint32_t, Window*> windows;  ///< By key, without its low byte.
  std::uint32_t next_number = 100;
  std::size_t pinned = 0;
  std::size_t lock_limit = SIZE_MAX;
  bool paused = false;
  bool binds_fail = false;
  std::optional<std::mt19937> pace;
  std::string_view doomed_call;
  std::size_t calls_before_doom = 0;
  std::size_t stale_rejects = 0;
  std::size_t other_objects = 0;  ///< Completion queues, their channels, and ids.
  std::size_t manager_channels = 0;
  Tally tally;
  std::vector<std::span<const std::byte>> watched;
  std::condition_variable acknowledged;

 private:
  void add_to_tally(const ibv_send_wr& request);
  void run();
  bool advance(Pair& pair);
  bool hand_to_tcp(Pair& pair);
  bool deliver(Pair& pair);
  bool acknowledge(Pair& pair);
  bool retry(Pair& pair);
  bool succeeded(Pair& pair, Pair& peer, std::deque<Pair::Send>& stage, ibv_wc_status status);
  Pair* reachable_peer(const Pair& pair);

  std::mutex mutex_;
  std::condition_variable work_;
  bool running_ = false;
};

}  // namespace hawser::simulated
