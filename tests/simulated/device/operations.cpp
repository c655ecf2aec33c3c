#include "simulated/device/operations.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

namespace hawser::simulated {
namespace {

bool within(std::uint64_t address, std::uint64_t length, std::uint64_t start, std::uint64_t room) {
  return address >= start && length <= room && address - start <= room - length;
}

bool allows(const Region& region, const Pair& user, std::uint64_t address, std::uint64_t length,
            unsigned right) {
  return region.pd == user.pd && (region.access & right) == right &&
         within(address, length, reinterpret_cast<std::uintptr_t>(region.addr), region.length);
}

std::span<std::byte> local_bytes(const Fabric& fabric, const Pair& owner, const ibv_sge& slice,
                                 unsigned right) {
  require(slice.length != 0, "a slice of no bytes, which some devices read as 2 GiB");
  const auto found = fabric.regions.find(slice.lkey);
  require(found != fabric.regions.end() && allows(*found->second, owner, slice.addr, slice.length, right),
          "a slice has an unknown key, or its region does not allow it");
  return {reinterpret_cast<std::byte*>(slice.addr), slice.length};
}

/// A region's remote key is the complement of its local one, so that neither passes for the other.
bool opens(const Fabric& fabric, const Pair& owner, std::uint32_t key, std::uint64_t address,
           std::uint64_t length, unsigned right) {
  if ((owner.attributes.qp_access_flags & right) == 0) return false;
  if (const auto region = fabric.regions.find(~key); region != fabric.regions.end())
    return allows(*region->second, owner, address, length, right);
  const auto found = fabric.windows.find(key >> 8);
  if (found == fabric.windows.end()) return false;
  const Window& window = *found->second;
  return window.region != nullptr && window.key == key && window.queue_pair == owner.qp_num &&
         (window.range.mw_access_flags & right) != 0 &&
         within(address, length, window.range.addr, window.range.length);
}

// A device stores an aligned word whole, and a program may watch one.
void place(std::span<const std::byte> bytes, std::byte* to) {
  std::uint64_t word = 0;
  if (bytes.size() == sizeof word && reinterpret_cast<std::uintptr_t>(to) % sizeof word == 0) {
    std::memcpy(&word, bytes.data(), sizeof word);
    __atomic_store_n(reinterpret_cast<std::uint64_t*>(to), word, __ATOMIC_RELAXED);
  } else {
    std::ranges::copy(bytes, to);
  }
}

void scatter(const Fabric& fabric, const Pair& owner, const std::vector<ibv_sge>& slices,
             std::span<const std::byte> bytes, unsigned right = IBV_ACCESS_LOCAL_WRITE) {
  for (const ibv_sge& slice : slices) {
    const std::size_t count = std::min<std::size_t>(slice.length, bytes.size());
    place(bytes.first(count), local_bytes(fabric, owner, slice, right).data());
    bytes = bytes.subspan(count);
  }
  require(bytes.empty(), "a message is larger than its receive");
}

void use_receive(const Fabric& fabric, Pair& peer, const ibv_send_wr& request,
                 std::span<const std::byte> bytes) {
  require(!peer.receives.empty(), "a message found no receive");
  const bool is_write = request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  if (!is_write) scatter(fabric, peer, peer.receives.front().slices, bytes);
  ibv_wc completion{.wr_id = peer.receives.front().id,
                    .opcode = is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
                    .byte_len = static_cast<std::uint32_t>(bytes.size()),
                    .qp_num = peer.qp_num};
  completion.imm_data = request.imm_data;
  completion.wc_flags = request.opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM;
  complete(peer.recv_cq, completion);
  peer.receives.pop_front();
}

ibv_wc_status change_word(const Fabric& fabric, const Pair& pair, const Pair::Send& send, const Pair& peer) {
  require(simulated::adapter_of(pair.context).model.has_atomics, "the device has no atomics");
  const auto& atomic = send.request.wr.atomic;
  std::uint64_t old = atomic.compare_add;
  if (atomic.remote_addr % sizeof old != 0) return IBV_WC_REM_INV_REQ_ERR;
  if (!opens(fabric, peer, atomic.rkey, atomic.remote_addr, sizeof old, IBV_ACCESS_REMOTE_ATOMIC))
    return IBV_WC_REM_ACCESS_ERR;
  auto* word = reinterpret_cast<std::uint64_t*>(atomic.remote_addr);
  if (send.request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    old = __atomic_fetch_add(word, atomic.compare_add, __ATOMIC_RELAXED);
  } else {
    __atomic_compare_exchange_n(word, &old, atomic.swap, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  }
  scatter(fabric, pair, send.slices, std::as_bytes(std::span(&old, 1)));
  return IBV_WC_SUCCESS;
}

}  // namespace

std::vector<std::byte> gather(const Fabric& fabric, const Pair& pair, const Pair::Send& send) {
  std::vector<std::byte> bytes = send.inlined;
  for (const ibv_sge& slice : send.slices) {
    const auto part = local_bytes(fabric, pair, slice, 0);
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  return bytes;
}

bool carry_out_locally(Fabric& fabric, const Pair& pair, const ibv_send_wr& request) {
  if (request.opcode != IBV_WR_BIND_MW && request.opcode != IBV_WR_LOCAL_INV) return false;
  const bool binds = request.opcode == IBV_WR_BIND_MW;
  const auto found = fabric.windows.find((binds ? request.bind_mw.rkey : request.invalidate_rkey) >> 8);
  require(found != fabric.windows.end() && found->second->pd == pair.pd,
          "a window is gone, or of another domain");
  Window& window = *found->second;
  if (!binds) {
    require(
        window.region != nullptr && window.key == request.invalidate_rkey && window.queue_pair == pair.qp_num,
        "a key was invalidated that this queue pair has not bound");
    --std::exchange(window.region, nullptr)->children;
    return true;
  }
  require(window.region == nullptr, "a window was bound twice");
  require(request.bind_mw.bind_info.length <= std::size_t{1} << 31, "a window is longer than mlx5 allows");
  window.range = request.bind_mw.bind_info;
  window.region = static_cast<Region*>(window.range.mr);
  const bool changes = (window.range.mw_access_flags & ~IBV_ACCESS_REMOTE_READ) != 0;
  require(allows(*window.region, pair, window.range.addr, window.range.length,
                 IBV_ACCESS_MW_BIND | (changes ? IBV_ACCESS_LOCAL_WRITE : 0)),
          "a window asks more than its region allows");
  ++window.region->children;
  window.key = request.bind_mw.rkey;
  window.queue_pair = pair.qp_num;
  return true;
}

ibv_wc_status carry_out(Fabric& fabric, const Pair& pair, const Pair::Send& send, Pair& peer) {
  const ibv_send_wr& request = send.request;
  std::uint64_t length = send.inlined.size();
  for (const ibv_sge& slice : send.slices) length += slice.length;
  require(length <= adapter_of(pair.context).model.max_message, "a request is longer than the port allows");
  const auto& rdma = request.wr.rdma;
  auto* remote = reinterpret_cast<std::byte*>(rdma.remote_addr);

  switch (request.opcode) {
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return change_word(fabric, pair, send, peer);
    case IBV_WR_RDMA_READ:
      if (!opens(fabric, peer, rdma.rkey, rdma.remote_addr, length, IBV_ACCESS_REMOTE_READ))
        return IBV_WC_REM_ACCESS_ERR;
      scatter(fabric, pair, send.slices, {remote, length},
              adapter_of(pair.context).is(Kind::iwarp) ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_LOCAL_WRITE);
      return IBV_WC_SUCCESS;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM: {
      if (!opens(fabric, peer, rdma.rkey, rdma.remote_addr, length, IBV_ACCESS_REMOTE_WRITE))
        return IBV_WC_REM_ACCESS_ERR;
      const auto bytes = gather(fabric, pair, send);
      place(bytes, remote);
      if (request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) use_receive(fabric, peer, request, bytes);
      return IBV_WC_SUCCESS;
    }
    default:
      require(request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_SEND_WITH_IMM,
              "an operation that is not simulated");
      use_receive(fabric, peer, request, gather(fabric, pair, send));
      return IBV_WC_SUCCESS;
  }
}

}  // namespace hawser::simulated
