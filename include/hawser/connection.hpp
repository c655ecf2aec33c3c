#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include <hawser/address.hpp>
#include <hawser/bytes.hpp>
#include <hawser/deadline.hpp>
#include <hawser/result.hpp>
#include <hawser/statistics.hpp>
#include <hawser/transport.hpp>

namespace hawser {

namespace core {
class Session;
}

/// The calls of a connection fall in three groups. Each may be used by one thread at a time, and has its
/// own readiness.
enum class Direction : std::uint8_t {
  receive,     ///< `receive`, `read` and their kin.
  send,        ///< `send`, `write` and their kin, `flush`, and the wait of `close`.
  completion,  ///< `check`.
};

enum class More : bool { no, yes };
/// Promises another send soon, so this one may be held until one without the flag, `flush` or `close`.
inline constexpr More more = More::yes;

/// What is known of a message before it is taken.
struct Incoming {
  std::uint64_t size = 0;
};

/// Part of a message.
struct Piece {
  ConstBytes bytes;
  std::uint64_t remaining = 0;  ///< Bytes of the message that follow these; 0 on its last piece.
};

/// One ordered sequence of messages each way. `send` and `receive` keep their boundaries; `write` and
/// `read` ignore them.
///
/// After `timed_out` or `would_block` the connection is usable and the buffer is yours again. A `send`,
/// `write` or `receive` larger than `max_in_place()` may then be half done: repeat it with the same,
/// unchanged memory and it resumes. Going on with other memory abandons it, which fails the connection.
class Connection {
 public:
  /// Not connected: every call answers `Errc::closed`.
  Connection() noexcept;
  explicit Connection(std::unique_ptr<core::Session> session) noexcept;
  Connection(Connection&& other) noexcept;
  Connection& operator=(Connection&& other) noexcept;
  /// Closes, and so may wait up to `linger`. Call `close` to learn the outcome.
  ~Connection();

  /// Sends one message of 0 to `peer_max_message()` bytes. A list is gathered into one message.
  Result<void> send(ConstBytes message, Deadline deadline = forever, More hold = More::no);
  Result<void> send(std::span<const ConstBytes> parts, Deadline deadline = forever, More hold = More::no);
  Result<void> send(std::initializer_list<ConstBytes> parts, Deadline deadline = forever,
                    More hold = More::no) {
    return send(std::span(parts), deadline, hold);
  }

  /// Writes all of the bytes. A peer that calls `receive` gets them as messages of the library's choosing.
  Result<void> write(ConstBytes bytes, Deadline deadline = forever, More hold = More::no);
  Result<void> write(std::span<const ConstBytes> parts, Deadline deadline = forever, More hold = More::no);
  Result<void> write(std::initializer_list<ConstBytes> parts, Deadline deadline = forever,
                     More hold = More::no) {
    return write(std::span(parts), deadline, hold);
  }
  /// Waits for room, writes what fits and returns the count. It is never left half done.
  Result<std::size_t> write_some(ConstBytes bytes, Deadline deadline = forever);
  Result<std::size_t> write_some(std::span<const ConstBytes> parts, Deadline deadline = forever);

  /// Lends `size` bytes of the ring, at most `max_in_place()`, to build a message in. `commit` sends the
  /// first `used` of them. Any other sending call drops the loan.
  Result<Bytes> reserve(std::size_t size, Deadline deadline = forever);
  Result<void> commit(std::size_t used, More hold = More::no);

  /// Waits until the peer's host holds everything sent so far, which then survives this process.
  Result<void> flush(Deadline deadline = forever);
  /// Ends our direction, and never waits: the peer reads what was sent and then the end.
  Result<void> half_close();

  /// Takes the next message (or the rest of one begun in pieces) and returns its size. Answers
  /// `buffer_too_small`, leaving the message in place, or `end_of_stream`. A list is filled in order.
  Result<std::size_t> receive(Bytes buffer, Deadline deadline = forever);
  Result<std::size_t> receive(std::span<const Bytes> parts, Deadline deadline = forever);
  Result<std::size_t> receive(std::initializer_list<Bytes> parts, Deadline deadline = forever) {
    return receive(std::span(parts), deadline);
  }
  /// The same into memory of the right size. The connection keeps what a half-done call has received.
  Result<std::vector<std::byte>> receive_vector(Deadline deadline = forever);
  /// Waits for a message and describes it, or what is left of it, without taking it.
  Result<Incoming> next(Deadline deadline = forever);
  /// Copies what has arrived of the current or next message, and never crosses its end.
  Result<Piece> receive_some(Bytes buffer, Deadline deadline = forever);
  /// Drops the next message, or the rest of one that is begun or half done.
  Result<void> discard(Deadline deadline = forever);

  /// Waits for at least one byte and returns the count. Returns 0 at the end, or for an empty buffer.
  Result<std::size_t> read(Bytes buffer, Deadline deadline = forever);
  Result<std::size_t> read(std::span<const Bytes> parts, Deadline deadline = forever);
  Result<std::size_t> read(std::initializer_list<Bytes> parts, Deadline deadline = forever) {
    return read(std::span(parts), deadline);
  }

  /// Lends the next unread bytes where they lie in the ring, until the next receiving call. A message sent
  /// with `commit`, or no larger than the sender's `max_in_place()`, comes as one piece. `consume` takes
  /// the first `count` of those bytes; `consume(0)` takes an empty message.
  Result<Piece> peek(Deadline deadline = forever);
  Result<void> consume(std::size_t count);

  /// Asks the peer's library for an answer, whatever its program is doing and however full the windows
  /// are. Returns the time that the answer took. A stopped peer gives `timed_out`.
  Result<std::chrono::nanoseconds> check(Deadline deadline = forever);

  /// Discards unread input and waits until the peer's host holds every byte that we sent, for at most
  /// `linger` or until the deadline. No other thread may be in a call, `abort` and `statistics` apart.
  /// Fails if the peer has vanished, or has closed without reading everything. After `would_block` or
  /// `timed_out` it can be repeated (with `no_wait`, for up to `linger`); after `timed_out` the destructor
  /// does not wait again. Any other answer is final, and later calls answer `Errc::closed`.
  Result<void> close();
  Result<void> close(Deadline deadline);
  /// Closes, and also waits until the peer's program has read everything and closed, which confirms that it
  /// is content with what it got. Both ends may call it. `linger` does not apply.
  Result<void> close_together(Deadline deadline = forever);
  /// Ends the connection at once, from any thread. Blocked and later calls answer `Errc::aborted`; the
  /// peer gets what had arrived and then `connection_reset`.
  void abort() noexcept;

  /// Whether a call in that direction would make progress now. It counts as a call in that direction.
  bool ready(Direction direction);
  /// A descriptor for poll or epoll, owned by the connection. It is readable from the moment that the
  /// direction can progress until a call next answers `would_block`, and sometimes without cause.
  Result<int> descriptor(Direction direction);

  const Path& path() const noexcept;
  /// The two ends of the TCP connection that carried the hello.
  Address local_address() const noexcept;
  Address peer_address() const noexcept;
  std::uint64_t peer_max_message() const noexcept;
  /// The largest message that is sent all at once or not at all: a quarter of the peer's window, up to 32
  /// KiB.
  std::size_t max_in_place() const noexcept;
  /// Safe from any thread, also after `close`.
  Statistics statistics() const noexcept;

 private:
  friend class Poller;
  std::unique_ptr<core::Session> session_;
};

}  // namespace hawser
