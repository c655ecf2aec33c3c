#include "support/traffic.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace hawser::test {

// SplitMix64.
std::uint64_t Random::next() {
  std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

std::size_t Random::size(std::size_t most) {
  return below(std::min(most, std::size_t{1} << below(std::bit_width(most) + 1)) + 1);
}

ConstBytes payload(std::uint64_t number, std::size_t size) {
  constexpr std::size_t starts = 1000003;
  static const std::vector<std::uint64_t> pool = [] {
    std::vector<std::uint64_t> words((largest_payload + starts) / 8 + 1);
    Random random(0);
    for (std::uint64_t& word : words) word = random.next();
    return words;
  }();
  require(size <= largest_payload, "the payload is no larger than largest_payload");
  return ConstBytes(pool).after(number * 7919 % starts).first(size);
}

void expect_message(Connection& connection, ConstBytes expected, Where where) {
  const ConstBytes guard = payload(0, 16);
  Scratch scratch(expected.size() + 2 * guard.size());
  const Bytes inside = Bytes(scratch).after(guard.size());
  const Bytes behind = inside.after(expected.size());
  std::memcpy(scratch.data(), guard.data(), guard.size());
  std::memcpy(behind.data(), guard.data(), guard.size());
  require_same(inside.first(must(connection.receive(inside.first(expected.size())), where)), expected, where);
  require_same(Bytes(scratch).first(guard.size()), guard, where);
  require_same(behind, guard, where);
}

void expect_bytes(Connection& connection, ConstBytes expected, Where where) {
  Scratch scratch(expected.size());
  for (Bytes rest = scratch; !rest.empty();) {
    const std::size_t count = must(connection.read(rest), where);
    require(count > 0 && count <= rest.size(), "read gives some of the missing bytes", where);
    rest = rest.after(count);
  }
  require_same(scratch, expected, where);
}

void expect_end(Connection& connection, Where where) {
  must_fail(connection.next(), Errc::end_of_stream, where);
}

void expect_working(Connection& one, Connection& other, Where where) {
  must(one.send(payload(1, 9)), where);
  expect_message(other, payload(1, 9), where);
  must(other.send(payload(2, 7)), where);
  expect_message(one, payload(2, 7), where);
}

void send_numbered(Connection& connection, std::size_t count, std::size_t size, Where where) {
  for (std::size_t number = 0; number < count; ++number) must(connection.send(payload(number, size)), where);
}

void expect_numbered(Connection& connection, std::size_t count, std::size_t size, Where where) {
  for (std::size_t number = 0; number < count; ++number) {
    expect_message(connection, payload(number, size), where);
  }
}

std::size_t fill_window(Connection& connection, Where where) {
  std::size_t count = 0;
  for (std::size_t before = 1; before != count;) {
    // Credit that was on its way has come by the time that a check is answered.
    must(connection.flush(), where);
    must(connection.check(), where);
    before = count;
    while (finished(connection.send(payload(count, filler_size), no_wait), where)) {
      require(++count * filler_size < 32 << 20, "an unread connection stops taking messages", where);
    }
  }
  return count;
}

void echo(Connection& connection, Where where) {
  while (!connection.next().is(Errc::end_of_stream)) {
    must(connection.send(must(connection.receive_vector(), where)), where);
  }
}

}  // namespace hawser::test
