#pragma once

#include <hawser/asio/channel.hpp>
#include <hawser/buffer.hpp>

namespace HAWSER_ASIO_NAMESPACE {

/// A connection in the shape of a `tcp::socket`, and with its rules for threads, moves and lifetimes.
/// Operations of one direction complete in the order in which they were started.
///
/// Every operation honours terminal cancellation, and also partial and total unless it says otherwise.
/// A blocking call without an `ErrorCode` throws `SystemError`, with the error's sentence.
class Stream {
  using Eager = detail::Lane::Eager;

 public:
  using executor_type = net::any_io_executor;
  using lowest_layer_type = Stream;

  /// Not connected.
  explicit Stream(RunsOn where) : executor_(std::move(where.executor)) {}
  /// Takes over a connection, such as one from `adopt`.
  Stream(RunsOn where, Connection connected) : Stream(std::move(where)) {
    channel().open(std::move(connected)).value();
  }
  /// Pending operations move along. `other` keeps its executor, and can connect again.
  // NOLINTNEXTLINE(performance-move-constructor-init)
  Stream(Stream&& other) noexcept : executor_(other.executor_), channel_(std::move(other.channel_)) {}
  Stream& operator=(Stream&& other) noexcept {
    channel_ = std::move(other.channel_);
    executor_ = other.executor_;
    return *this;
  }
  /// Cancels and closes, and so may wait as `close` does.
  ~Stream() = default;

  executor_type get_executor() const noexcept { return executor_; }
  Stream& lowest_layer() noexcept { return *this; }
  const Stream& lowest_layer() const noexcept { return *this; }

  bool is_open() const noexcept { return channel_ && channel_->is_open(); }
  Path path() const { return channel_ ? channel_->at_any_time(&Connection::path) : Path(); }
  Address local_address() const {
    return channel_ ? channel_->at_any_time(&Connection::local_address) : Address();
  }
  Address peer_address() const {
    return channel_ ? channel_->at_any_time(&Connection::peer_address) : Address();
  }
  /// The sentence of the latest failure, cancellation apart, or nothing.
  std::string last_error() const { return channel_ ? channel_->failures.sentence() : std::string(); }

  /// For all other calls. Make none in a direction that has an operation pending, and do not close it.
  Connection& connection() { return channel().connection; }

  void connect(std::string_view address, const Options& options = {}) {
    channel().failures.report(channel().connect(address, options), nullptr);
  }
  void connect(std::string_view address, const Options& options, ErrorCode& code) {
    channel().failures.report(channel().connect(address, options), &code);
  }
  /// `void(ErrorCode)`. Does not block, not even to look up the name. Cancels an earlier attempt.
  template <class Token>
  auto async_connect(std::string_view address, const Options& options, Token&& token) {
    return net::async_initiate<Token, void(ErrorCode)>(
        [own = &channel()](auto handler, const std::string& to, const Options& with) {
          own->start_connect(std::move(handler), to, with);
        },
        token, std::string(address), options);
  }
  template <class Token>
  auto async_connect(std::string_view address, Token&& token) {
    return async_connect(address, Options(), std::forward<Token>(token));
  }

  std::size_t read_some(const MutableBuffers auto& buffers) { return read(buffers, nullptr); }
  std::size_t read_some(const MutableBuffers auto& buffers, ErrorCode& code) { return read(buffers, &code); }
  /// `void(ErrorCode, std::size_t)`, with `asio::error::eof` at the end.
  template <MutableBuffers Buffers, class Token>
  auto async_read_some(const Buffers& buffers, Token&& token) {
    const auto call = [own = &channel(), buffers](bool& /*begun*/) { return own->read(buffers, no_wait); };
    return detail::initiate(*channel().receiving, std::forward<Token>(token), call,
                            Eager(net::buffer_size(buffers) == 0), std::size_t());
  }

  std::size_t write_some(const ConstBuffers auto& buffers) { return write(buffers, nullptr); }
  std::size_t write_some(const ConstBuffers auto& buffers, ErrorCode& code) { return write(buffers, &code); }
  /// `void(ErrorCode, std::size_t)`
  template <ConstBuffers Buffers, class Token>
  auto async_write_some(const Buffers& buffers, Token&& token) {
    const auto call = [own = &channel(), buffers](bool& /*begun*/) { return own->write(buffers, no_wait); };
    return detail::initiate(*channel().sending, std::forward<Token>(token), call,
                            Eager(net::buffer_size(buffers) == 0), std::size_t());
  }

  /// Sends one message: `void(ErrorCode)`. Once one larger than `max_in_place()` is under way, only terminal
  /// cancellation stops it, and leaves it half done as `Connection::send` describes.
  template <ConstBuffers Buffers, class Token>
  auto async_send(const Buffers& message, Token&& token) {
    return start_send(net::buffer_size(message), std::forward<Token>(token), [message](Connection& over) {
      return detail::with_parts<ConstBytes>(message, [&](auto parts) { return over.send(parts, no_wait); });
    });
  }
  template <class Token>
  auto async_send(const Buffer& message, Token&& token) {
    return start_send(message.size(), std::forward<Token>(token),
                      [message](Connection& over) { return over.send(message, no_wait); });
  }

  /// Receives one message: `void(ErrorCode, std::size_t)`, with `asio::error::eof` at the end. Once it has
  /// begun to arrive, only terminal cancellation stops it, and leaves it half done.
  template <MutableBuffers Buffers, class Token>
  auto async_receive(const Buffers& buffers, Token&& token) {
    return start_receive<std::size_t>(std::forward<Token>(token), [buffers](Connection& over) {
      return detail::with_parts<Bytes>(buffers, [&](auto parts) { return over.receive(parts, no_wait); });
    });
  }
  template <class Token>
  auto async_receive(const Buffer& buffer, Token&& token) {
    return start_receive<std::size_t>(std::forward<Token>(token),
                                      [buffer](Connection& over) { return over.receive(buffer, no_wait); });
  }
  /// The same into memory of the right size: `void(ErrorCode, std::vector<std::byte>)`.
  template <class Token>
  auto async_receive_vector(Token&& token) {
    return start_receive<std::vector<std::byte>>(
        std::forward<Token>(token), [](Connection& over) { return over.receive_vector(no_wait); });
  }

  /// Ends all pending operations with `operation_aborted`, as terminal cancellation does.
  void cancel() {
    if (channel_) channel_->cancel();
  }

  /// Ends our direction, and never waits.
  void half_close() { end_sending(nullptr); }
  void half_close(ErrorCode& code) { end_sending(&code); }

  /// Cancels, and then waits until the peer's host holds every byte: normally one round trip, and at most
  /// `linger`. The stream is closed whatever the outcome.
  void close() { close_and_wait(nullptr); }
  void close(ErrorCode& code) { close_and_wait(&code); }
  /// The same without blocking: `void(ErrorCode)`. Only terminal cancellation stops it; it can be repeated.
  template <class Token>
  auto async_close(Token&& token) {
    return net::async_initiate<Token, void(ErrorCode)>(
        [own = &channel()](auto handler) {
          own->cancel();
          const auto call = [own](bool& begun) { return begun = true, own->close(false); };
          own->sending->start(std::move(handler), call, Eager::yes);
        },
        token);
  }

  /// Ends the connection at once, so that closing has nothing to wait for. The peer gets a reset.
  void abort() noexcept {
    if (channel_) channel_->at_any_time(&Connection::abort);
  }

 private:
  detail::Channel& channel() {
    if (!channel_) channel_ = std::make_unique<detail::Channel>(executor_);
    return *channel_;
  }

  std::size_t read(const auto& buffers, ErrorCode* code) {
    detail::Channel& own = channel();
    return own.failures.report(own.receiving->run([&] { return own.read(buffers, forever); }), code);
  }

  std::size_t write(const auto& buffers, ErrorCode* code) {
    detail::Channel& own = channel();
    return own.failures.report(own.sending->run([&] { return own.write(buffers, forever); }), code);
  }

  void end_sending(ErrorCode* code) {
    detail::Channel& own = channel();
    own.failures.report(own.sending->run([&] { return own.connection.half_close(); }), code);
  }

  void close_and_wait(ErrorCode* code) {
    detail::Channel& own = channel();
    own.cancel();
    own.failures.report(own.sending->run([&] { return own.close(true); }), code);
  }

  template <class Token, class Send>
  auto start_send(std::size_t size, Token&& token, Send send) {
    const auto call = [own = &channel(), size, send](bool& begun) {
      begun = size > own->connection.max_in_place();
      return send(own->connection);
    };
    return detail::initiate(*channel().sending, std::forward<Token>(token), call, Eager::no);
  }

  template <class Value, class Token, class Take>
  auto start_receive(Token&& token, Take take) {
    const auto call = [own = &channel(), take](bool& begun) {
      return own->take_message(begun, [&] { return take(own->connection); });
    };
    return detail::initiate(*channel().receiving, std::forward<Token>(token), call, Eager::no, Value());
  }

  executor_type executor_;
  std::unique_ptr<detail::Channel> channel_;  // Made on first use, so that a move allocates nothing.
};

}  // namespace HAWSER_ASIO_NAMESPACE
