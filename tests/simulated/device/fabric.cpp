#include "simulated/device/fabric.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

#include "os/fork.hpp"
#include "os/thread.hpp"
#include "simulated/device/operations.hpp"

namespace hawser::simulated {
namespace {

using Clock = std::chrono::steady_clock;

const Adapter& adapter_of(const Pair& pair) { return *static_cast<Adapter*>(pair.context->device); }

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
void finish_send(Pair& pair, ibv_wc_status status) {
  const Pair::Send& send = pair.sends.front();
  if (status != IBV_WC_SUCCESS || (send.request.send_flags & IBV_SEND_SIGNALED) != 0) {
    const ibv_wc_opcode opcode = status == IBV_WC_SUCCESS ? completes_as(send.request.opcode) : IBV_WC_RECV;
    complete(pair.send_cq,
             {.wr_id = send.request.wr_id, .status = status, .opcode = opcode, .qp_num = pair.qp_num},
             send.serial);
  }
  pair.sends.pop_front();
  pair.gives_up.reset();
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
  if (!std::exchange(queue.armed, false)) return;
  auto& mailbox = static_cast<Channel*>(queue.channel)->mailbox;
  mailbox.events.push_back(&queue);
  eventfd_write(mailbox.descriptor, 1);
}

void report(ibv_context* context, const ibv_async_event& event) {
  static_cast<Context*>(context)->mailbox.events.push_back(event);
  eventfd_write(context->async_fd, 1);
}

Fabric::Fabric() : adapters{{{{}, 11, 32, true}, {{}, 12, 16, false}}} {
  for (Adapter& adapter : adapters) {
    adapter.node_type = IBV_NODE_CA;
    adapter.transport_type = IBV_TRANSPORT_IB;
    fmt::format_to(adapter.name, "sim{}", &adapter - adapters.data());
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

void Fabric::post(Pair& pair, const ibv_send_wr& request) {
  require(pair.state == IBV_QPS_RTS || pair.state == IBV_QPS_ERR, "a send was posted before RTS");
  require(pair.sends_posted - pair.sends_freed < pair.limits.max_send_wr,
          "the send queue is overfull: slots are freed only when a later completion is polled");
  require(request.sg_list != nullptr && request.num_sge <= static_cast<int>(pair.limits.max_send_sge),
          "a send has a bad list of slices");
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
  return count;
}

void Fabric::fail(Pair& pair) {
  pair.state = IBV_QPS_ERR;
  while (!pair.sends.empty()) finish_send(pair, IBV_WC_WR_FLUSH_ERR);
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
    bool retrying = false;
    for (const auto& [number, pair] : pairs) {
      while (!paused && !pair->sends.empty() && advance(*pair)) continue;
      retrying |= !pair->sends.empty();
    }
    if (retrying) {
      work_.wait_for(lock, std::chrono::milliseconds(2));
    } else {
      work_.wait(lock);
    }
  }
}

/// False while the oldest request waits for its peer.
bool Fabric::advance(Pair& pair) {
  if (binds_fail && pair.sends.front().request.opcode == IBV_WR_BIND_MW) {
    finish_send(pair, IBV_WC_MW_BIND_ERR);
    fail(pair);
    return true;
  }
  if (carry_out_locally(*this, pair, pair.sends.front().request)) {
    finish_send(pair, IBV_WC_SUCCESS);
    return true;
  }
  if (Pair* peer = reachable_peer(pair)) {
    const ibv_wc_status status = carry_out(*this, pair, pair.sends.front(), *peer);
    finish_send(pair, status);
    if (status == IBV_WC_SUCCESS) return true;
    fail(pair);
    fail(*peer);
    report(peer->context, {{.qp = peer}, IBV_EVENT_QP_ACCESS_ERR});
    return true;
  }
  const std::chrono::nanoseconds timeout(4096LL << pair.attributes.timeout);
  if (!pair.gives_up) pair.gives_up = Clock::now() + timeout * (pair.attributes.retry_cnt + 1);
  if (Clock::now() < *pair.gives_up) return false;
  finish_send(pair, IBV_WC_RETRY_EXC_ERR);
  fail(pair);
  return true;
}

Pair* Fabric::reachable_peer(const Pair& pair) {
  const auto found = pairs.find(pair.attributes.dest_qp_num);
  if (found == pairs.end()) return nullptr;
  Pair& peer = *found->second;
  const auto aims_at = [](const Pair& from, const Pair& to) {
    return adapter_of(from).plugged && from.attributes.ah_attr.dlid == adapter_of(to).lid &&
           from.attributes.dest_qp_num == to.qp_num;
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
