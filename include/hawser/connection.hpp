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
#include <hawser/remote.hpp>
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
  completion,  ///< `get`, `put`, the atomics and their `start_` forms, `completions` and `check`.
};

enum class More : bool { no, yes };
/// Promises another send soon, so this one may be held until one without the flag, `flush` or `close`.
inline constexpr More more = More::yes;

/// Up to 256 bytes that travel with a message, and can be read before it is taken.
struct Header {
  static constexpr std::size_t max_size = 256;

  constexpr Header() noexcept = default;
  constexpr explicit Header(ConstBytes content) noexcept : bytes(content) {}

  ConstBytes bytes;
};

/// What is known of a message before it is taken.
struct Incoming {
  std::uint64_t size = 0;
  ConstBytes header;  ///< Valid until a later message is looked at.
};

/// Started transfers whose completions have not been taken, on one connection. A batch counts once.
inline constexpr std::size_t max_outstanding = 16384;

/// Part of a message.
struct Piece {
  ConstBytes bytes;
  std::uint64_t remaining = 0;  ///< Bytes of the message that follow these; 0 on its last piece.
};

/// How far one message has come, over the calls of `send_some` or `receive_some` that move it. Begin with a
/// new one, and pass it on unchanged. A call that succeeds clears it.
struct Progress {
  std::uint64_t bytes = 0;   ///< That have moved, unless a Buffer is moving in the background.
  std::uint64_t needed = 0;  ///< After `buffer_too_small`, the room that the message needs.
  bool begun = false;        ///< The message is half done.
  std::uint64_t serial = 0;  ///< Tells it from the progress of another message, which counts as a new one.
};

/// One ordered sequence of messages each way. `send` and `receive` keep their boundaries; `write` and
/// `read` ignore them.
///
/// After `timed_out`, `would_block` or `interrupted` the connection is usable and the buffer is yours again.
/// A `send`, `write` or `receive` larger than `max_in_place()` may then be half done: repeat it with the
/// same, unchanged memory and it resumes. A hash of all that had moved checks that. Going on with anything
/// else fails the connection, unless you first `withdraw` the send or `discard` the message.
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
  Result<void> send(ConstBytes message, Deadline deadline = forever, More hold = More::no) {
    if (send_small(message, hold)) [[likely]]
      return {};
    return send({message}, deadline, hold);
  }
  Result<void> send(std::span<const ConstBytes> parts, Deadline deadline = forever, More hold = More::no);
  Result<void> send(std::initializer_list<ConstBytes> parts, Deadline deadline = forever,
                    More hold = More::no) {
    return send(std::span(parts), deadline, hold);
  }

  Result<void> send(Header header, ConstBytes message, Deadline deadline = forever, More hold = More::no);

  /// Sends a Buffer as one message. One larger than the peer's window is a bulk message: it waits for the
  /// receiver to name a destination and lands there. After `timed_out` or `would_block` such a send goes on,
  /// and the Buffer stays busy: repeat the call, or `withdraw`. Any other sending call withdraws it or, if
  /// it is too late for that, lets it finish. Changing the Buffer while it is busy fails the connection.
  Result<void> send(const Buffer& message, Deadline deadline = forever);
  Result<void> send(Header header, const Buffer& message, Deadline deadline = forever);

  /// As `send`, but what has gone stays gone: a call carries on from `progress`, and neither reads nor checks
  /// the bytes before that. So an event loop that keeps the message unchanged pays for no hash. It succeeds
  /// once the whole message is sent. To stop before that, call `withdraw` or `suspend_send`.
  Result<void> send_some(Header header, std::span<const ConstBytes> parts, Progress& progress,
                         Deadline deadline = forever, More hold = More::no);
  Result<void> send_some(Header header, const Buffer& message, Progress& progress,
                         Deadline deadline = forever);
  /// Leaves the message of `send_some` as a half-done `send` would, so that its memory is yours again and a
  /// later call, with a new `Progress` or none, can resume it. `parts` are all of the message.
  void suspend_send(std::span<const ConstBytes> parts);

  /// Waits only for room to announce the message, which keeps its place in the order, and completes when
  /// the Buffer is free. One larger than `max_in_place()` is a bulk message. An error starts nothing.
  Result<void> start_send(const Buffer& message, std::uint64_t tag, Deadline deadline = forever);
  Result<void> start_send(Header header, const Buffer& message, std::uint64_t tag,
                          Deadline deadline = forever);
  /// Takes back the message that a call left unfinished, or the oldest one started with `tag`, which then
  /// completes as `withdrawn`. Never waits. Answers `too_late` once the receiver has named a destination for
  /// a bulk message. If the peer has taken any of it with `read`, its end of the connection fails.
  Result<void> withdraw();
  Result<void> withdraw(std::uint64_t tag);

  /// Writes all of the bytes. A peer that calls `receive` gets them as messages of the library's choosing.
  Result<void> write(ConstBytes bytes, Deadline deadline = forever, More hold = More::no) {
    if (!bytes.empty() && send_small(bytes, hold)) [[likely]]
      return {};
    return write({bytes}, deadline, hold);
  }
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

  /// Waits until the peer's host holds everything sent so far, which then survives this process. For a bulk
  /// message that takes the receiver's naming a destination.
  Result<void> flush(Deadline deadline = forever);
  /// Ends our direction, and never waits: the peer reads what was sent and then the end.
  Result<void> half_close();

  /// Takes the next message (or the rest of one begun in pieces) and returns its size. Answers
  /// `buffer_too_small`, leaving the message in place, or `end_of_stream`. A list is filled in order.
  Result<std::size_t> receive(Bytes buffer, Deadline deadline = forever) {
    const std::ptrdiff_t size = take_small(buffer);
    if (size >= 0) [[likely]]
      return static_cast<std::size_t>(size);
    return receive_after(size, buffer, deadline);
  }
  Result<std::size_t> receive(std::span<const Bytes> parts, Deadline deadline = forever);
  Result<std::size_t> receive(std::initializer_list<Bytes> parts, Deadline deadline = forever) {
    return receive(std::span(parts), deadline);
  }
  /// The same into memory of the right size. The connection keeps what a half-done call has received.
  Result<std::vector<std::byte>> receive_vector(Deadline deadline = forever);
  /// `progress` only reports how much that is.
  Result<std::vector<std::byte>> receive_vector(Progress& progress, Deadline deadline = forever);
  /// Receives into a Buffer, where a bulk message lands directly. After `timed_out` or `would_block` it may
  /// go on landing, and the Buffer is then busy: repeat the call, or `discard`.
  Result<std::size_t> receive(const Buffer& buffer, Deadline deadline = forever);
  /// Takes a buffer from the pool only once a message is there, and returns the part that the message fills.
  /// An empty pool is waited for; with `no_wait` it gives `exhausted`.
  Result<Buffer> receive(const BufferPool& pool, Deadline deadline = forever);
  /// Waits for a message, names its destination and goes on to the next. These complete in order.
  Result<Incoming> start_receive(const Buffer& buffer, std::uint64_t tag, Deadline deadline = forever);
  /// Waits for a message and describes it, or what is left of it, without taking it. If its sender withdraws
  /// it after all, the call that would have taken it answers `withdrawn`.
  Result<Incoming> next(Deadline deadline = forever);
  /// The header of the message that was last looked at or taken.
  ConstBytes header() const noexcept;
  /// Copies what has arrived of the current or next message, and never crosses its end. If its sender
  /// withdraws the message, the next call answers `withdrawn`, once.
  Result<Piece> receive_some(Bytes buffer, Deadline deadline = forever);
  /// As `receive`, but a call carries on from `progress`, and does not check the bytes before that. It
  /// succeeds once the whole message is there. To stop before that, call `discard` or `suspend_receive`.
  /// After `buffer_too_small`, the same `progress` with more room takes whichever message is next by then.
  Result<std::size_t> receive_some(std::span<const Bytes> parts, Progress& progress,
                                   Deadline deadline = forever);
  Result<std::size_t> receive_some(const Buffer& buffer, Progress& progress, Deadline deadline = forever);
  /// Leaves the message of `receive_some` as a half-done `receive` would. `parts` are all of its room.
  void suspend_receive(std::span<const Bytes> parts);
  /// Drops the next message, or the rest of one that is begun or half done.
  Result<void> discard(Deadline deadline = forever);

  /// Waits for at least one byte and returns the count. Returns 0 at the end, or for an empty buffer.
  Result<std::size_t> read(Bytes buffer, Deadline deadline = forever) {
    const std::ptrdiff_t size = buffer.empty() ? 0 : take_small(buffer);
    if (size > 0 && static_cast<std::size_t>(size) == buffer.size()) return buffer.size();
    return read_after(size, buffer, deadline);
  }
  Result<std::size_t> read(std::span<const Bytes> parts, Deadline deadline = forever);
  Result<std::size_t> read(std::initializer_list<Bytes> parts, Deadline deadline = forever) {
    return read(std::span(parts), deadline);
  }

  /// Lends the next unread bytes where they lie in the ring, until the next receiving call. A message sent
  /// with `commit`, or no larger than the sender's `max_in_place()`, comes as one piece. `consume` takes
  /// the first `count` of those bytes; `consume(0)` takes an empty message.
  Result<Piece> peek(Deadline deadline = forever);
  Result<void> consume(std::size_t count);

  /// Registers the Buffer with this connection's device now, not at its first use. Any thread.
  Result<void> pin(const Buffer& buffer);
  /// Opens a Buffer, or a slice of one, to the peer. Atomics need it aligned to 8 bytes. Any thread.
  Result<Grant> expose(const Buffer& range, Access access);

  /// These work whatever the owner's program is doing. A bad range, right, alignment or handle is an error
  /// that changes nothing. After `timed_out` the operation may still take effect, wholly or in part: ordinary
  /// memory is yours again, and a Buffer is busy for as long as it may be touched. `no_wait` needs `start_`.
  Result<void> get(const RemoteHandle& from, std::uint64_t offset, Bytes to, Deadline deadline = forever);
  Result<void> get(const RemoteHandle& from, std::uint64_t offset, const Buffer& to,
                   Deadline deadline = forever);
  Result<void> get(std::span<const Block> batch, Deadline deadline = forever);
  Result<void> put(const RemoteHandle& to, std::uint64_t offset, ConstBytes from,
                   Deadline deadline = forever);
  Result<void> put(const RemoteHandle& to, std::uint64_t offset, const Buffer& from,
                   Deadline deadline = forever);
  Result<void> put(std::span<const Block> batch, Deadline deadline = forever);
  /// Both act on the 64-bit word at `offset`, a multiple of 8, and return what it held before.
  Result<std::uint64_t> fetch_add(const RemoteHandle& handle, std::uint64_t offset, std::uint64_t addend,
                                  Deadline deadline = forever);
  Result<std::uint64_t> compare_swap(const RemoteHandle& handle, std::uint64_t offset, std::uint64_t expected,
                                     std::uint64_t desired, Deadline deadline = forever);

  /// The same with many in flight. They never wait; an error starts nothing. They take effect in any order
  /// among themselves, but all before the peer sees a message that is sent after they were started.
  Result<void> start_get(const RemoteHandle& from, std::uint64_t offset, const Buffer& to, std::uint64_t tag);
  Result<void> start_get(std::span<const Block> batch, std::uint64_t tag);
  Result<void> start_put(const RemoteHandle& to, std::uint64_t offset, const Buffer& from, std::uint64_t tag);
  Result<void> start_put(std::span<const Block> batch, std::uint64_t tag);
  Result<void> start_fetch_add(const RemoteHandle& handle, std::uint64_t offset, std::uint64_t addend,
                               std::uint64_t tag);
  Result<void> start_compare_swap(const RemoteHandle& handle, std::uint64_t offset, std::uint64_t expected,
                                  std::uint64_t desired, std::uint64_t tag);

  /// Waits for at least one completion of any `start_` call, and returns the filled part of `room`. Each
  /// comes exactly once. Only when all are taken, and no message is left for `start_receive`, does it answer
  /// that the connection has ended.
  Result<std::span<Completion>> completions(std::span<Completion> room, Deadline deadline = forever);

  /// Asks the peer's library for an answer, whatever its program is doing and however full the windows
  /// are. Returns the time that the answer took. A stopped peer gives `timed_out`.
  Result<std::chrono::nanoseconds> check(Deadline deadline = forever);
  /// Changes the option `keepalive`. Silence is counted anew from this call. Any thread.
  Result<void> set_keepalive(std::chrono::nanoseconds keepalive);
  /// A count that rises whenever the peer's host acknowledges or sends something, so it tells a slow network
  /// from a silent one. It stays 0 in shared memory. Any thread.
  std::uint64_t signs_of_life() const noexcept;

  /// Discards unread input and waits until the peer's host holds every byte that we sent, for at most
  /// `linger` or until the deadline. No other thread may be in a call, `abort` and `statistics` apart.
  /// Fails if the peer has vanished, or has closed without reading everything. After `would_block`,
  /// `interrupted` or `timed_out` it can be repeated (with `no_wait`, for up to `linger`); after `timed_out`
  /// the destructor does not wait again. Any other answer is final, and later calls answer `Errc::closed`.
  Result<void> close();
  Result<void> close(Deadline deadline);
  /// Closes, and also waits until the peer's program has read everything and closed, which confirms that it
  /// is content with what it got. Both ends may call it. `linger` does not apply.
  Result<void> close_together(Deadline deadline = forever);
  /// Closes without waiting. If that cannot finish at once it answers `would_block`, and the library goes on
  /// for up to `linger`, even after the connection is destroyed; a normal exit of the process waits for that.
  /// Only the log learns of a later failure. Later calls answer `Errc::closed`, but `abort` still works.
  Result<void> close_in_background();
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
  /// The option `spin` as it applies here, for a `Waiter` of your own.
  std::chrono::nanoseconds spin() const noexcept;
  /// Safe from any thread, also after `close`.
  Statistics statistics() const noexcept;

 protected:
  // The common cases return in a register, so that the caller's own code makes the `Result`.
  bool send_small(ConstBytes message, More hold);
  /// Negative if it took nothing. The next two carry on from its answer.
  std::ptrdiff_t take_small(Bytes buffer);
  Result<std::size_t> receive_after(std::ptrdiff_t taken, Bytes buffer, Deadline deadline);
  Result<std::size_t> read_after(std::ptrdiff_t taken, Bytes buffer, Deadline deadline);

 private:
  friend class Poller;
  std::unique_ptr<core::Session> session_;
};

}  // namespace hawser
