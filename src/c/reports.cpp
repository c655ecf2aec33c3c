// The version, the log, paths, statistics and devices.

#include <bit>
#include <cstring>

#include <hawser/verbs/port.hpp>

#include "c/boundary.hpp"

namespace hawser::c {
namespace {

std::vector<const char*> null_ended(const std::vector<std::string>& texts) {
  std::vector<const char*> list(texts.size() + 1);
  std::ranges::transform(texts, list.begin(), &std::string::c_str);
  return list;
}

}  // namespace

extern "C" {

const char* hawser_version() { return version().data(); }

int hawser_set_log_handler(void (*handler)(const char*, void*), void* context) {
  return guarded([&] {
    if (handler == nullptr) return set_log_handler({}), 0;
    return set_log_handler([=](std::string_view line) { handler(std::string(line).c_str(), context); }), 0;
  });
}

const hawser_path* hawser_connection_path(const hawser_connection* connection) {
  return connection != nullptr ? &connection->report : nullptr;
}

int hawser_connection_statistics(const hawser_connection* connection, hawser_statistics* statistics,
                                 size_t size) {
  return guarded(
      [&] {
        const auto now = std::bit_cast<hawser_statistics>(connection->statistics());
        std::memset(statistics, 0, size);
        std::memcpy(statistics, &now, std::min(size, sizeof now));
        return 0;
      },
      connection, statistics);
}

int hawser_set_keepalive(hawser_connection* connection, int64_t nanoseconds) {
  return guarded([&] { return status_of(connection->set_keepalive(std::chrono::nanoseconds(nanoseconds))); },
                 connection);
}

uint64_t hawser_signs_of_life(const hawser_connection* connection) {
  return connection != nullptr ? connection->signs_of_life() : 0;
}

int hawser_check(hawser_connection* connection, hawser_timeout timeout, int64_t* nanoseconds) {
  return guarded(
      [&] {
        const auto time = connection->check(deadline_of(timeout));
        return time ? (give(nanoseconds, time->count()), 0) : fail(time.error());
      },
      connection);
}

int hawser_each_device_statistics(void (*visit)(const char*, uint64_t, const hawser_statistics*, void*),
                                  void* context) {
  if (visit == nullptr) return fail_with_null();
  return guarded([&] {
    for (const DeviceStatistics& each : device_statistics()) {
      const auto totals = std::bit_cast<hawser_statistics>(each.totals);
      visit(each.device.c_str(), each.open_connections, &totals, context);
    }
    return 0;
  });
}

int hawser_each_rdma_port(void (*visit)(const hawser_port*, void*), void* context) {
  if (visit == nullptr) return fail_with_null();
  return guarded([&] {
    for (const verbs::Port& port : verbs::ports().value()) {
      std::vector<std::string> ips(port.addresses.size());
      std::ranges::transform(port.addresses, ips.begin(), &Address::ip);
      const auto interfaces = null_ended(port.interfaces);
      const auto addresses = null_ended(ips);
      const hawser_port report{port.device.c_str(),
                               port.number,
                               to_string(port.fabric).data(),
                               port.active(),
                               port.bits_per_second(),
                               interfaces.data(),
                               addresses.data()};
      visit(&report, context);
    }
    return 0;
  });
}
}

}  // namespace hawser::c
