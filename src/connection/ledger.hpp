#pragma once

#include <map>
#include <mutex>
#include <unordered_set>

#include <hawser/statistics.hpp>

namespace hawser::core {

class Session;

/// Adds up the statistics of this process's connections by device.
class Ledger {
 public:
  void open(const Session& session);
  void close(const Session& session);
  std::vector<DeviceStatistics> totals();

 private:
  struct Account {
    std::unordered_set<const Session*> open;
    Statistics closed;
  };
  Account& account_of(const Session& session);

  std::mutex mutex_;
  std::map<std::string, Account> accounts_;
};

Ledger& ledger();

}  // namespace hawser::core
