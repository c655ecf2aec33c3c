#include "connection/ledger.hpp"

#include "connection/session.hpp"

namespace hawser {

Statistics& Statistics::operator+=(const Statistics& other) noexcept {
  for (const auto count :
       {&Statistics::bytes_sent, &Statistics::bytes_received, &Statistics::messages_sent,
        &Statistics::messages_received, &Statistics::stalls, &Statistics::sleeps, &Statistics::work_requests,
        &Statistics::bytes_sent_without_copy, &Statistics::remote_operations, &Statistics::remote_bytes,
        &Statistics::bytes_relayed, &Statistics::pin_failures, &Statistics::connections,
        &Statistics::fallbacks, &Statistics::errors}) {
    this->*count += other.*count;
  }
  return *this;
}

std::vector<DeviceStatistics> device_statistics() { return core::ledger().totals(); }

namespace core {

Ledger& ledger() { return os::per_process<Ledger>(); }

void Ledger::open(const Session& session) {
  const std::lock_guard lock(mutex_);
  account_of(session).open.insert(&session);
}

void Ledger::close(const Session& session) {
  const std::lock_guard lock(mutex_);
  Account& account = account_of(session);
  account.open.erase(&session);
  account.closed += session.statistics();
}

std::vector<DeviceStatistics> Ledger::totals() {
  const std::lock_guard lock(mutex_);
  std::vector<DeviceStatistics> devices;
  for (const auto& [device, account] : accounts_) {
    devices.push_back({device, account.open.size(), account.closed});
    for (const Session* session : account.open) devices.back().totals += session->statistics();
  }
  return devices;
}

Ledger::Account& Ledger::account_of(const Session& session) {
  const Path& path = session.path();
  return accounts_[path.device.empty() ? std::string(to_string(path.transport)) : path.device];
}

}  // namespace core
}  // namespace hawser
