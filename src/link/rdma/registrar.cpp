#include "link/rdma/registrar.hpp"

#include "link/rdma/pinning.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {

Result<void> Registrar::pin(memory::Region& region) {
  const auto record = records_.record_of(region);
  if (record->pinned.load(std::memory_order_acquire)) return {};
  const std::lock_guard lock(record->pinning);
  if (std::chrono::steady_clock::now() >= record->retry && !record->pinned.load(std::memory_order_relaxed)) {
    record->region = pin_sparingly(domain_, region.bytes(), rights_for(region));
    record->retry = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    record->pinned.store(record->region.has_value(), std::memory_order_release);
  }
  HAWSER_TRY(record->region);
  return {};
}

const verbs::MemoryRegion* Registrar::registration(memory::Region& region) {
  const auto record = records_.record_of(region);
  return record->pinned.load(std::memory_order_acquire) ? &*record->region : nullptr;
}

verbs::Access Registrar::rights_for(const memory::Region& region) const {
  using verbs::Access;
  const Access local = region.writable() ? Access::local_write : Access::local_read;
  if (isolation_ == Isolation::own_domain) return local;
  if (isolation_ == Isolation::windows) return local | Access::bind_windows;
  if (!region.writable()) return Access::remote_read;
  return Access::remote_read | Access::remote_write | (has_atomics() ? Access::remote_atomic : local);
}

Result<std::shared_ptr<Registrar>> Registrars::for_connection(const Settings& settings) {
  // On iWARP the destination of a read needs a key that is open to every peer of the domain.
  if (!windowed_ && device_.has_windows() && !device_.is_iwarp()) {
    HAWSER_LET(created, create(Isolation::windows));
    windowed_ = created;
    // A virtual function may advertise windows and refuse them.
    windowed_->windows_failed = !verbs::MemoryWindow::create(windowed_->domain());
  }
  if (windowed_ && !windowed_->windows_failed) return windowed_;
  if (!settings.domain) return create(Isolation::own_domain);

  std::erase_if(trusting_, [](const auto& entry) { return entry.first.expired(); });
  if (const auto known = trusting_.find(settings.domain); known != trusting_.end()) return known->second;
  HAWSER_LET(created, create(Isolation::trust));
  return trusting_[settings.domain] = created;
}

Result<std::shared_ptr<Registrar>> Registrars::create(Isolation isolation) const {
  HAWSER_LET(domain, verbs::ProtectionDomain::create(device_));
  return std::make_shared<Registrar>(domain, isolation);
}

}  // namespace hawser::link::rdma
