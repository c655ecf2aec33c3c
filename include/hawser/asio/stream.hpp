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
  /// Cancels and closes, as `close` does.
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
    const auto call = [own = &channel(), buffers](Progress&) { return own->read(buffers, one_turn); };
    return detail::initiate(*channel().receiving, std::forward<Token>(token), call, std::size_t());
  }

  std::size_t write_some(const ConstBuffers auto& buffers) { return write(buffers, nullptr); }
  std::size_t write_some(const ConstBuffers auto& buffers, ErrorCode& code) { return write(buffers, &code); }
  /// `void(ErrorCode, std::size_t)`
  template <ConstBuffers Buffers, class Token>
  auto async_write_some(const Buffers& buffers, Token&& token) {
    const auto call = [own = &channel(), buffers](Progress&) { return own->write(buffers, one_turn); };
    return detail::initiate(*channel().sending, std::forward<Token>(token), call, std::size_t());
  }

  /// Sends one message: `void(ErrorCode)`. Once one larger than `max_in_place()` is under way, only terminal
  /// cancellation stops it, and leaves it half done as `Connection::send` describes.
  template <ConstBuffers Buffers, class Token>
  auto async_send(const Buffers& message, Token&& token) {
    return start_send(message, std::forward<Token>(token), [message](Connection& over, Progress& progress) {
      return detail::with_list<ConstBytes>(
          message, [&](auto parts) { return over.send_some({}, parts, progress, one_turn); });
    });
  }
  template <class Token>
  auto async_send(const Buffer& message, Token&& token) {
    return start_send(net::const_buffer(message.data(), message.size()), std::forward<Token>(token),
                      [message](Connection& over, Progress& progress) {
                        return over.send_some({}, message, progress, one_turn);
                      });
  }

  /// Receives one message: `void(ErrorCode, std::size_t)`, with `asio::error::eof` at the end. Once it has
  /// begun to arrive, only terminal cancellation stops it, and leaves it half done.
  template <MutableBuffers Buffers, class Token>
  auto async_receive(const Buffers& buffers, Token&& token) {
    return start_receive(
        buffers, std::forward<Token>(token), [buffers](Connection& over, Progress& progress) {
          return detail::with_list<Bytes>(
              buffers, [&](auto parts) { return over.receive_some(parts, progress, one_turn); });
        });
  }
  template <class Token>
  auto async_receive(const Buffer& buffer, Token&& token) {
    return start_receive(net::mutable_buffer(buffer.data(), buffer.size()), std::forward<Token>(token),
                         [buffer](Connection& over, Progress& progress) {
                           return over.receive_some(buffer, progress, one_turn);
                         });
  }
  /// The same into memory of the right size: `void(ErrorCode, std::vector<std::byte>)`.
  template <class Token>
  auto async_receive_vector(Token&& token) {
    const auto call = [own = &channel()](Progress& progress) {
      return own->connection.receive_vector(progress, one_turn);
    };
    return detail::initiate(*channel().receiving, std::forward<Token>(token), call, std::vector<std::byte>());
  }

  /// Ends all pending operations with `operation_aborted`, as terminal cancellation does.
  void cancel() {
    if (channel_) channel_->cancel(true);
  }

  /// Ends our direction, and never waits.
  void half_close() { end_sending(nullptr); }
  void half_close(ErrorCode& code) { end_sending(&code); }

  /// Cancels and closes, and never waits: the library delivers what is left, as for
  /// `Connection::close_in_background`. The stream is closed whatever the outcome.
  void close() { close_now(nullptr); }
  void close(ErrorCode& code) { close_now(&code); }
  /// Completes once the peer's host holds every byte, or `linger` has passed: `void(ErrorCode)`. Only
  /// terminal cancellation stops it; it can be repeated.
  template <class Token>
  auto async_close(Token&& token) {
    return net::async_initiate<Token, void(ErrorCode)>(
        [own = &channel()](auto handler) {
          own->cancel();
          const auto call = [own](Progress& progress) { return progress.begun = true, own->close(false); };
          own->sending->start(std::move(handler), call);
        },
        token);
  }

  /// Ends the connection at once, and drops what is undelivered. The peer gets a reset.
  void abort() noexcept {
    if (channel_) channel_->at_any_time(&Connection::abort);
  }

 private:
  detail::Channel& channel() {
    if (!channel_) channel_ = std::make_unique<detail::Channel>(executor_);
    return *channel_;
  }

  template <class Suspend>
  auto resumable(auto move, Suspend suspend) {
    auto call = [own = &channel(), move](Progress& progress) { return move(own->connection, progress); };
    return detail::Resumable<decltype(call), Suspend>{std::move(call), std::move(suspend)};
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

  void close_now(ErrorCode* code) {
    detail::Channel& own = channel();
    own.cancel();
    own.failures.report(own.sending->run([&] { return own.close(true); }), code);
  }

  template <class Token>
  auto start_send(const auto& memory, Token&& token, auto send) {
    const auto suspend = [own = &channel(), memory] {
      detail::with_list<ConstBytes>(memory, [&](auto parts) { own->connection.suspend_send(parts); });
    };
    return detail::initiate(*channel().sending, std::forward<Token>(token), resumable(send, suspend));
  }

  template <class Token>
  auto start_receive(const auto& memory, Token&& token, auto receive) {
    const auto suspend = [own = &channel(), memory] {
      detail::with_list<Bytes>(memory, [&](auto parts) { own->connection.suspend_receive(parts); });
    };
    return detail::initiate(*channel().receiving, std::forward<Token>(token), resumable(receive, suspend),
                            std::size_t());
  }

  executor_type executor_;
  std::unique_ptr<detail::Channel> channel_;  // Made on first use, so that a move allocates nothing.
};

}  // namespace HAWSER_ASIO_NAMESPACE
