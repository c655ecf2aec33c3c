#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "link/rdma/window_pool.hpp"

namespace hawser::link::rdma {

/// Opens our memory to the peer's device, and reaches the peer's with ours.
class RdmaRemote final : public Remote {
 public:
  RdmaRemote(const End& end, Traffic& traffic);

  Result<void> pin(memory::Region& region) override { return registrar_.pin(region); }
  std::unique_ptr<Opening> open(memory::Region& region, Bytes range, Access access) override;
  bool mapped() const override { return false; }
  std::size_t max_operation() const override;
  Start start(const Operation& operation, bool more) override;
  std::uint64_t finished() override;
  bool quiet() override;

  /// From any thread, once the queue pair has stopped.
  void end() { windows_->end(); }

 private:
  /// A registration that lasts until so many requests have finished.
  struct Destination {
    std::uint64_t requests;
    verbs::MemoryRegion region;
  };

  Start find_window(const RangeKey& key, std::uint64_t offset, verbs::RemoteAddress& target);
  Start fetch_table(const RangeKey& key);
  Start start_atomic(const Operation& operation, verbs::RemoteAddress target);
  Start start_copy(const Operation& operation, verbs::RemoteAddress target);
  Start start_read_into_own_registration(Bytes local, verbs::RemoteAddress target);
  template <class Add>
  Start post(Add add);

  const End& end_;
  Registrar& registrar_;
  Traffic& traffic_;
  const std::shared_ptr<WindowPool> windows_;

  std::uint64_t requests_ = 0;  // Operations, and reads of tables.
  std::uint64_t tables_read_ = 0;
  std::deque<Destination> destinations_;
  std::optional<Destination> arriving_table_;
  std::uint64_t arriving_serial_ = 0;
  std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> tables_;  // By serial.
  std::optional<service::Clock::time_point> drain_expiry_;
};

}  // namespace hawser::link::rdma
