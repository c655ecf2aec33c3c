#pragma once

#include <set>

#include "fuzz/target.hpp"
#include "handshake/established.hpp"

namespace hawser::fuzz {

/// What the program at our end of a connection does next.
enum class Call : std::uint8_t {
  receive,
  receive_vector,
  receive_some,
  receive_buffer,
  start_receive,
  read,
  peek,
  next,
  discard,
  send,
  send_buffer,
  start_send,
  withdraw,
  get,
  start_get,
  start_put,
  start_atomic,
  completions,
  check,
  revoke,
  serve,
  close,
  count,
};

/// A program that uses its connection correctly, never waits, and checks what becomes of its memory. Its
/// first three grants allow reading, writing and atomics. Around each range that the library is given lies
/// memory that AddressSanitizer lets nobody touch.
class Program {
 public:
  /// All that a peer may read is this.
  static constexpr std::byte public_byte{'p'};
  static constexpr std::size_t range_size = 9000;

  /// `key` is that of the peer's memory, if its link has keys.
  Program(std::unique_ptr<link::Link> link, const link::Key& key);
  ~Program();

  void call(Call what, Input& input);
  bool closed() const;

 private:
  enum Range : std::uint8_t { readable, writable, atomic, source, fetched, landing, ranges };

  Buffer part_of(Range range, Input& input) const;
  void start(const Result<void>& outcome);
  void take_completions();
  void revoke(Range range);

  Buffer memory_;
  std::array<Buffer, ranges> ranges_;
  std::vector<std::byte> room_ = std::vector<std::byte>(range_size);
  core::Session* session_ = nullptr;
  Connection connection_;
  std::array<Grant, 3> grants_;
  RemoteHandle theirs_;
  std::uint64_t next_tag_ = 0;
  std::set<std::uint64_t> started_;
};

}  // namespace hawser::fuzz
