#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include <hawser/verbs/memory.hpp>

#include "link/settings.hpp"
#include "memory/registry.hpp"

namespace hawser::link::rdma {

/// What keeps a peer from the memory of other connections, given that keys can be guessed.
enum class Isolation : std::uint8_t {
  windows,     ///< One domain serves the process. No region is open to peers; each window is, to one.
  own_domain,  ///< A range is registered for the peer for as long as it is open.
  trust,       ///< Nothing: the connections of a `Domain` share registrations and their keys.
};

/// A protection domain, and the registration of each region in it. Any thread may use it.
class Registrar {
 public:
  Registrar(verbs::ProtectionDomain domain, Isolation isolation)
      : domain_(std::move(domain)), isolation_(isolation) {}

  const verbs::ProtectionDomain& domain() const { return domain_; }
  Isolation isolation() const { return isolation_; }
  /// iWARP is left out, as its atomics are an extension that the peer may lack.
  bool has_atomics() const { return domain_.device().has_atomics() && !domain_.device().is_iwarp(); }

  /// A failure is remembered for a second.
  Result<void> pin(memory::Region& region);
  /// What `pin` made, which lasts as long as the region; or null. Never waits for a `pin`.
  const verbs::MemoryRegion* registration(memory::Region& region);

  /// Those that `pin` asks for.
  verbs::Access rights_for(const memory::Region& region) const;

  /// A window could not be bound, so later connections do without.
  std::atomic<bool> windows_failed{false};

 private:
  struct Record {
    std::mutex pinning;
    std::atomic<bool> pinned{false};  // Publishes `region`.
    Result<verbs::MemoryRegion> region = verbs::MemoryRegion();
    std::chrono::steady_clock::time_point retry;
  };

  const verbs::ProtectionDomain domain_;
  const Isolation isolation_;
  memory::Registry<Record> records_;
};

/// The registrars that the connections of one device share. For the service thread.
class Registrars {
 public:
  explicit Registrars(verbs::Device device) : device_(std::move(device)) {}
  Result<std::shared_ptr<Registrar>> for_connection(const Settings& settings);

 private:
  Result<std::shared_ptr<Registrar>> create(Isolation isolation) const;

  verbs::Device device_;
  std::shared_ptr<Registrar> windowed_;
  std::map<std::weak_ptr<const void>, std::shared_ptr<Registrar>, std::owner_less<>> trusting_;
};

}  // namespace hawser::link::rdma
