#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

namespace hawser::simulated {

inline constexpr std::uint32_t max_inline = 188;
inline constexpr int max_depth = 8192;
inline constexpr int max_slices = 4;
/// Far below real devices', so that ordinary tests cross it.
inline constexpr std::uint32_t max_message = 512 << 10;

/// Aborts the process unless the rule holds.
void require(bool holds, std::string_view violation);

inline bool is_of_a_pair(ibv_event_type type) {
  return type >= IBV_EVENT_QP_FATAL && type <= IBV_EVENT_COMM_EST;
}

struct Adapter : ibv_device {
  std::uint16_t lid;
  std::uint8_t speed;
  bool has_windows;
  bool plugged = true;
};

/// A list behind a descriptor that counts its entries.
template <class Event>
struct Mailbox {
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
  };
  struct Receive {
    std::uint64_t id;
    std::vector<ibv_sge> slices;
  };

  ibv_qp_cap limits;
  ibv_qp_attr attributes;
  std::deque<Send> sends;
  std::deque<Receive> receives;
  std::uint64_t sends_posted = 0;
  std::uint64_t sends_freed = 0;
  std::uint32_t receives_held = 0;  ///< Posted, and their completions not yet polled.
  unsigned unacknowledged = 0;
  std::optional<std::chrono::steady_clock::time_point> gives_up;
};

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
  std::condition_variable acknowledged;

 private:
  void run();
  bool advance(Pair& pair);
  Pair* reachable_peer(const Pair& pair);

  std::mutex mutex_;
  std::condition_variable work_;
  bool running_ = false;
};

}  // namespace hawser::simulated
