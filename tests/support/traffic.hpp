#pragma once

#include <cstdint>
#include <vector>

#include "support/checks.hpp"

namespace hawser::test {

using Scratch = std::vector<std::byte>;

inline constexpr std::size_t largest_payload = 10 << 20;

/// Random bytes that depend on `number` alone, in every process. They stay valid, and cost nothing to make.
ConstBytes payload(std::uint64_t number, std::size_t size);

/// Receives one message, into a buffer of exactly its size between guard bytes, and compares it.
void expect_message(Connection& connection, ConstBytes expected, Where where = Where::current());
/// Reads that many bytes and compares them.
void expect_bytes(Connection& connection, ConstBytes expected, Where where = Where::current());
/// The next answer is the clean end.
void expect_end(Connection& connection, Where where = Where::current());
/// A message goes each way.
void expect_working(Connection& one, Connection& other, Where where = Where::current());

/// Message `n` is `payload(n, size)`.
void send_numbered(Connection& connection, std::size_t count, std::size_t size,
                   Where where = Where::current());
void expect_numbered(Connection& connection, std::size_t count, std::size_t size,
                     Where where = Where::current());

inline constexpr std::size_t filler_size = 1000;
/// Sends numbered messages of `filler_size` until the window stays full, and returns how many.
std::size_t fill_window(Connection& connection, Where where = Where::current());

/// Sends back every message, until the end.
void echo(Connection& connection, Where where = Where::current());

/// A small generator whose sequence is the same everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}
  std::uint64_t next();
  std::size_t below(std::size_t limit) { return next() % limit; }
  /// From 0 to `most`, with each order of magnitude about as likely as the next.
  std::size_t size(std::size_t most);

 private:
  std::uint64_t state_;
};

}  // namespace hawser::test
