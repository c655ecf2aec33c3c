#pragma once

#include "support/suite.hpp"

namespace hawser::test {

/// With this window, the workload's Buffers go as bulk messages.
inline constexpr std::size_t small_window = 16 << 10;
inline constexpr std::chrono::seconds short_keepalive{3};
inline const Options watchful{.window = small_window, .keepalive = short_keepalive};

/// Messages, bulk messages, puts, gets and atomics against a `mirror`. A wrong byte fails the test.
class Workload {
 public:
  explicit Workload(Connection made);

  /// One of each.
  Result<void> round();
  /// Goes on until the connection fails, which has to be a reset, and gives its sentence.
  std::string until_reset(Where where = Where::current());
  /// Closes, which the mirror has to see as a clean end.
  void finish(Where where = Where::current()) { must(connection.close_together(), where); }

  std::size_t rounds_done() const { return rounds_; }
  bool buffers_busy() const { return out_.busy() || in_.busy(); }

  Connection connection;

 private:
  Result<void> exchange_messages();
  Result<void> exchange_bulk();
  Result<void> use_remote_memory();

  RemoteHandle handle_;
  Buffer out_;
  Buffer in_;
  Random random_{target().seed};
  std::atomic<std::size_t> rounds_ = 0;
};

/// Exposes memory and sends every message back. Gives the answer that ended it, once its Buffers are free.
Result<void> mirror(Connection connection);
void mirror_to_the_end(Connection connection, Where where = Where::current());
/// A round of the workload, and a clean end.
void expect_sound(Connection connection, Where where = Where::current());

/// Why a connection does not use RDMA, though it was allowed to.
std::string why_not_rdma(const Connection& connection, Where where = Where::current());

}  // namespace hawser::test
