#include <fmt/format.h>

#include <hawser/verbs/memory.hpp>

#include "os/mapping.hpp"
#include "os/try.hpp"
#include "verbs/ownership.hpp"

namespace hawser::verbs {
namespace {

using detail::Ownership;

struct DomainState : detail::State {
  Device device;
};

struct RegionState : detail::State {
  ProtectionDomain domain;
  std::shared_ptr<const void> memory;
};

struct WindowState : detail::State {
  ProtectionDomain domain;
  MemoryRegion region;  // A region cannot be deregistered while a window is bound to it.
  RemoteAddress start;
};

Error empty_region() { return {Errc::invalid_argument, "a memory region cannot be empty"}; }

}  // namespace

Result<ProtectionDomain> ProtectionDomain::create(const Device& device) {
  HAWSER_TRY(detail::usable(device));
  ibv_pd* domain = ibv_alloc_pd(device.native());
  if (domain == nullptr) return Error::from_errno("cannot create a protection domain");
  return Ownership::make<ProtectionDomain>(domain, new DomainState{{}, device}, ibv_dealloc_pd);
}

const Device& ProtectionDomain::device() const noexcept {
  return Ownership::state<DomainState>(*this).device;
}

Result<MemoryRegion> MemoryRegion::allocate(const ProtectionDomain& domain, std::size_t size, Access access) {
  if (size == 0) return empty_region();
  HAWSER_LET(mapping, os::Mapping::anonymous(size));
  const auto owner = std::make_shared<os::Mapping>(std::move(mapping));
  return pin(domain, owner->bytes(), access, owner);
}

Result<MemoryRegion> MemoryRegion::pin(const ProtectionDomain& domain, std::span<const std::byte> bytes,
                                       Access access, std::shared_ptr<const void> owner) {
  HAWSER_TRY(detail::usable(domain));
  if (bytes.empty()) return empty_region();
  auto* start = const_cast<std::byte*>(bytes.data());
  ibv_mr* region = ibv_reg_mr_iova2(domain.native(), start, bytes.size(),
                                    reinterpret_cast<std::uintptr_t>(start), static_cast<unsigned>(access));
  if (region == nullptr) {
    const int number = errno;
    return detail::allocation_failure(
        fmt::format("cannot register {} bytes with {}", bytes.size(), domain.device().name()), number);
  }
  return Ownership::make<MemoryRegion>(region, new RegionState{{}, domain, std::move(owner)}, ibv_dereg_mr);
}

Result<MemoryWindow> MemoryWindow::create(const ProtectionDomain& domain) {
  HAWSER_TRY(detail::usable(domain));
  if (!domain.device().has_windows()) {
    return Error(Errc::not_supported, domain.device().name() + " has no memory windows");
  }
  ibv_mw* window = ibv_alloc_mw(domain.native(), IBV_MW_TYPE_2);
  if (window == nullptr) return Error::from_errno("cannot create a memory window");
  return Ownership::make<MemoryWindow>(window, new WindowState{{}, domain, {}, {0, window->rkey}},
                                       ibv_dealloc_mw);
}

SendRequest MemoryWindow::bind(const MemoryRegion& region, std::size_t offset, std::size_t length,
                               Access access) noexcept {
  constexpr unsigned remote_rights =
      IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  auto& state = Ownership::state<WindowState>(*this);
  state.region = region;
  // The request names the window by its old key, and providers leave it to us to keep that current.
  native()->rkey = state.start.key;
  state.start = {region.remote().address + offset, ibv_inc_rkey(state.start.key)};
  SendRequest request;
  request.native().opcode = IBV_WR_BIND_MW;
  request.native().bind_mw = {
      native(),
      state.start.key,
      {region.native(), state.start.address, length, static_cast<unsigned>(access) & remote_rights}};
  return request;
}

void MemoryWindow::release_region() noexcept { Ownership::state<WindowState>(*this).region = {}; }

RemoteAddress MemoryWindow::remote() const noexcept { return Ownership::state<WindowState>(*this).start; }

}  // namespace hawser::verbs
