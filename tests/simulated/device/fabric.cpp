#include "simulated/device/fabric.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "os/fork.hpp"
#include "os/thread.hpp"
#include "simulated/device/operations.hpp"

namespace hawser::simulated {
namespace {

using Clock = std::chrono::steady_clock;

const Adapter& adapter_of(const Pair& pair) { return simulated::adapter_of(pair.context); }

bool is_read(const Pair::Send& send) { return send.request.opcode == IBV_WR_RDMA_READ; }

ibv_wc_opcode completes_as(ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
      return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return IBV_WC_FETCH_ADD;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return IBV_WC_COMP_SWAP;
    case IBV_WR_BIND_MW:
      return IBV_WC_BIND_MW;
    case IBV_WR_LOCAL_INV:
      return IBV_WC_LOCAL_INV;
    default:
      return IBV_WC_SEND;
  }
}

// The opcode of a failed completion is undefined, so it is made misleading.
void complete_send(const Pair& pair, Pair::Send& send, ibv_wc_status status) {
  if (std::exchange(send.completed, true)) return;
  if (status == IBV_WC_SUCCESS && (send.request.send_flags & IBV_SEND_SIGNALED) == 0) return;
  const ibv_wc_opcode opcode = status == IBV_WC_SUCCESS ? completes_as(send.request.opcode) : IBV_WC_RECV;
  complete(pair.send_cq,
           {.wr_id = send.request.wr_id, .status = status, .opcode = opcode, .qp_num = pair.qp_num},
           send.serial);
}

void finish_oldest(const Pair& pair, std::deque<Pair::Send>& stage, ibv_wc_status status) {
  complete_send(pair, stage.front(), status);
  stage.pop_front();
}

}  // namespace

void require(bool holds, std::string_view violation) {
  if (holds) return;
  fmt::print(stderr, "simulated device: {}\n", violation);
  std::abort();
}

void complete(ibv_cq* native, const ibv_wc& completion, std::uint64_t frees_sends_up_to) {
  auto& queue = *static_cast<Queue*>(native);
  require(queue.entries.size() < static_cast<std::size_t>(queue.cqe), "a completion queue overran");
  queue.entries.push_back({completion, frees_sends_up_to});
  if (std::exchange(queue.armed, false)) static_cast<Channel*>(queue.channel)->mailbox.put(&queue);
}

void report(ibv_context* context, const ibv_async_event& event) {
  static_cast<Context*>(context)->mailbox.put(event);
}

ibv_gid Adapter::gid() const {
  ibv_gid value{};
  value.global = is(Kind::infiniband)
                     ? decltype(value.global){htobe64(0xfe80ULL << 48), htobe64(lid())}
                     : decltype(value.global){0, htobe64(0xffffULL << 32 | ntohl(ip_address(index).s_addr))};
  return value;
}

Fabric::Fabric() : adapters{} {
  for (Adapter& adapter : adapters) {
    adapter.index = static_cast<unsigned>(&adapter - adapters.data());
    adapter.node_type = IBV_NODE_CA;
    adapter.model.has_windows = adapter.index == 0;
    adapter.manager_context.device = &adapter;
    fmt::format_to(adapter.name, "sim{}", adapter.index);
  }
}

Fabric::Locked Fabric::get() {
  auto& fabric = os::per_process<Fabric>();
  return {fabric, std::unique_lock(fabric.mutex_)};
}

Adapter& Fabric::adapter(std::string_view name) {
  const auto found = std::ranges::find_if(adapters, [name](const Adapter& one) { return one.name == name; });
  require(found != adapters.end(), "no such device");
  return *found;
}

bool Fabric::fails(std::string_view call, const ibv_context* context) {
  require(std::ranges::count(fallible_calls, call) == 1, "a call is missing from fallible_calls");
  const bool doomed = call == doomed_call && calls_before_doom-- == 0;
  if (doomed) doomed_call = {};
  if (!doomed && (context == nullptr || !simulated::adapter_of(context).removed)) return false;
  errno = EIO;
  return true;
}

void Fabric::add_to_tally(const ibv_send_wr& request) {
  const auto is_watched = [this](std::uint64_t address) {
    return std::ranges::any_of(watched, [address](std::span<const std::byte> memory) {
      return address - reinterpret_cast<std::uintptr_t>(memory.data()) < memory.size();
    });
  };
  ++tally.send_requests;
  const ibv_wc_opcode kind = completes_as(request.opcode);
  const bool has_far_end = kind == IBV_WC_RDMA_WRITE || kind == IBV_WC_RDMA_READ;
  for (const ibv_sge& slice : std::span(request.sg_list, request.num_sge)) {
    if (is_watched(slice.addr)) tally.watched_bytes += slice.length;
    if (has_far_end && is_watched(request.wr.rdma.remote_addr)) tally.watched_bytes += slice.length;
  }
}

void Fabric::post(Pair& pair, const ibv_send_wr& request) {
  require(!adapter_of(pair).is(Kind::iwarp) ||
              (request.opcode != IBV_WR_RDMA_WRITE_WITH_IMM && request.opcode != IBV_WR_SEND_WITH_IMM),
          "iWARP has no immediate data");
  require(!pair.must_hear_first || pair.state == IBV_QPS_ERR, "on iWARP the connecting side must send first");
  require(pair.state == IBV_QPS_RTS || pair.state == IBV_QPS_ERR, "a send was posted before RTS");
  require(pair.sends_posted - pair.sends_freed < pair.limits.max_send_wr,
          "the send queue is overfull: slots are freed only when a later completion is polled");
  require(request.sg_list != nullptr && request.num_sge <= static_cast<int>(pair.limits.max_send_sge),
          "a send has a bad list of slices");
  add_to_tally(request);
  Pair::Send send{request, {request.sg_list, request.sg_list + request.num_sge}, {}, ++pair.sends_posted};
  if ((request.send_flags & IBV_SEND_INLINE) != 0) {
    for (const ibv_sge& slice : std::exchange(send.slices, {})) {
      const auto* start = reinterpret_cast<const std::byte*>(slice.addr);
      send.inlined.insert(send.inlined.end(), start, start + slice.length);
    }
    require(send.inlined.size() <= pair.limits.max_inline_data, "too much inline data");
  }
  pair.sends.push_back(std::move(send));
  if (pair.state == IBV_QPS_ERR) fail(pair);
  wake();
}

void Fabric::post(Pair& pair, const ibv_recv_wr& request) {
  require(pair.state != IBV_QPS_RESET, "a receive was posted before INIT");
  require(++pair.receives_held <= pair.limits.max_recv_wr, "the receive queue is overfull");
  ++tally.receive_requests;
  pair.receives.push_back({request.wr_id, {request.sg_list, request.sg_list + request.num_sge}});
  if (pair.state == IBV_QPS_ERR) fail(pair);
}

int Fabric::poll(Queue& queue, int most, ibv_wc* completions) {
  int count = 0;
  for (; count < most && !queue.entries.empty(); queue.entries.pop_front()) {
    const auto& [completion, frees_sends_up_to] = queue.entries.front();
    Pair& pair = *pairs.at(completion.qp_num);
    if (frees_sends_up_to == 0) --pair.receives_held;
    pair.sends_freed = std::max(pair.sends_freed, frees_sends_up_to);
    completions[count++] = completion;
  }
  tally.completions += count;
  return count;
}

void Fabric::fail(Pair& pair) {
  pair.state = IBV_QPS_ERR;
  pair.gives_up.reset();
  for (auto* stage : {&pair.arrived, &pair.sends}) {
    while (!stage->empty()) finish_oldest(pair, *stage, IBV_WC_WR_FLUSH_ERR);
  }
  for (const Pair::Receive& receive : std::exchange(pair.receives, {})) {
    complete(pair.recv_cq, {.wr_id = receive.id, .status = IBV_WC_WR_FLUSH_ERR, .qp_num = pair.qp_num});
  }
}

void Fabric::wake() {
  work_.notify_one();
  if (std::exchange(running_, true)) return;
  os::start_thread("simulated-rdma", [this] { run(); }).value();
}

void Fabric::run() {
  for (std::unique_lock lock(mutex_);;) {
    bool advanced = false;
    auto next_look = Clock::time_point::max();
    for (const auto& [number, pair] : pairs) {
      if (paused) break;
      advanced |= advance(*pair);
      next_look = std::min(next_look, pair->gives_up.value_or(next_look));
    }
    if (!advanced) {
      work_.wait_until(lock, next_look);
    } else if (pace && (*pace)() % 4 == 0) {
      const std::chrono::microseconds delay(1U << (*pace)() % 8);
      lock.unlock();
      std::this_thread::sleep_for(delay);
      lock.lock();
    }
  }
}

/// Takes one step, of a kind that the pace picks. False if there is none to take.
bool Fabric::advance(Pair& pair) {
  const bool eager = pace && (*pace)() % 4 != 0;
  if (adapter_of(pair).is(Kind::iwarp) && eager && hand_to_tcp(pair)) return true;
  if (eager ? deliver(pair) || acknowledge(pair) : acknowledge(pair) || deliver(pair)) {
    pair.gives_up.reset();
    return true;
  }
  return !(pair.sends.empty() && pair.arrived.empty()) && retry(pair);
}

/// iWARP completes a write or a send once TCP has its bytes, even ahead of an earlier read.
bool Fabric::hand_to_tcp(Pair& pair) {
  auto reads = std::ranges::count_if(pair.arrived, is_read);
  if (reads < std::ssize(pair.arrived)) return false;
  for (Pair::Send& send : pair.sends) {
    if (is_read(send) && ++reads > pair.attributes.max_rd_atomic) break;
    if (is_read(send) || send.completed) continue;
    send.inlined = gather(*this, pair, send);
    send.slices.clear();
    complete_send(pair, send, IBV_WC_SUCCESS);
    return true;
  }
  return false;
}

bool Fabric::deliver(Pair& pair) {
  if (pair.sends.empty()) return false;
  Pair::Send& send = pair.sends.front();
  if (is_read(send) && std::ranges::count_if(pair.arrived, is_read) >= pair.attributes.max_rd_atomic)
    return false;
  if (binds_fail && send.request.opcode == IBV_WR_BIND_MW) {
    finish_oldest(pair, pair.sends, IBV_WC_MW_BIND_ERR);
    fail(pair);
    return true;
  }
  if (!carry_out_locally(*this, pair, send.request)) {
    Pair* peer = reachable_peer(pair);
    if (peer == nullptr) return false;
    peer->must_hear_first = false;
    if (!is_read(send) && !succeeded(pair, *peer, pair.sends, carry_out(*this, pair, send, *peer)))
      return true;
  }
  pair.arrived.push_back(std::move(send));
  pair.sends.pop_front();
  return true;
}

/// A read fetches its bytes only now, so later writes take effect before it.
bool Fabric::acknowledge(Pair& pair) {
  if (pair.arrived.empty() || !adapter_of(pair).plugged) return false;
  if (const Pair::Send& send = pair.arrived.front(); is_read(send)) {
    Pair* peer = reachable_peer(pair);
    if (peer == nullptr) return false;
    if (!succeeded(pair, *peer, pair.arrived, carry_out(*this, pair, send, *peer))) return true;
  }
  finish_oldest(pair, pair.arrived, IBV_WC_SUCCESS);
  return true;
}

bool Fabric::succeeded(Pair& pair, Pair& peer, std::deque<Pair::Send>& stage, ibv_wc_status status) {
  if (status == IBV_WC_SUCCESS) return true;
  finish_oldest(pair, stage, status);
  fail(pair);
  fail(peer);
  report(peer.context, {{.qp = &peer}, IBV_EVENT_QP_ACCESS_ERR});
  return false;
}

/// True once the retries have run out.
bool Fabric::retry(Pair& pair) {
  const std::chrono::nanoseconds timeout(4096LL << pair.attributes.timeout);
  if (!pair.gives_up) pair.gives_up = Clock::now() + timeout * (pair.attributes.retry_cnt + 1);
  if (Clock::now() < *pair.gives_up) return false;
  finish_oldest(pair, pair.arrived.empty() ? pair.sends : pair.arrived, IBV_WC_RETRY_EXC_ERR);
  fail(pair);
  return true;
}

Pair* Fabric::reachable_peer(const Pair& pair) {
  const auto found = pairs.find(pair.attributes.dest_qp_num);
  if (found == pairs.end()) return nullptr;
  Pair& peer = *found->second;
  if (pair.limited_member && peer.limited_member) return nullptr;
  const auto aims_at = [](const Pair& from, const Pair& to) {
    const ibv_ah_attr& route = from.attributes.ah_attr;
    const ibv_gid gid = adapter_of(to).gid();
    const bool addressed = adapter_of(to).is(Kind::infiniband)
                               ? route.dlid == adapter_of(to).lid()
                               : route.is_global != 0 && std::ranges::equal(route.grh.dgid.raw, gid.raw);
    return adapter_of(from).plugged && addressed && from.attributes.dest_qp_num == to.qp_num;
  };
  if ((peer.state != IBV_QPS_RTR && peer.state != IBV_QPS_RTS) || !aims_at(pair, peer) ||
      !aims_at(peer, pair))
    return nullptr;
  require(pair.attributes.sq_psn == peer.attributes.rq_psn, "the two ends disagree on a sequence number");
  require(pair.attributes.path_mtu == peer.attributes.path_mtu, "the two ends disagree on the MTU");
  require(pair.attributes.max_rd_atomic <= peer.attributes.max_dest_rd_atomic,
          "more reads than the peer allows");
  return &peer;
}

}  // namespace hawser::simulated
