#pragma once

#include <atomic>

#include <hawser/asio/lane.hpp>
#include <hawser/connect.hpp>

namespace HAWSER_ASIO_NAMESPACE {
namespace detail {

/// What a `Stream` owns. It never moves, so operations can point to it.
/// Locks are taken in the order dialling, sending, receiving.
class Channel {
 public:
  explicit Channel(const net::any_io_executor& executor)
      : receiving(lane_for(executor, Direction::receive)),
        sending(lane_for(executor, Direction::send)),
        executor_(executor) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() {
    cancel();
    const auto held = std::pair{sending->lock(), receiving->lock()};
    detach();
    static_cast<void>(connection.close_in_background());
  }

  bool is_open() const { return open_; }

  /// For the calls that belong to no direction, while a connect or a close may end on another thread.
  auto at_any_time(auto call) {
    const std::lock_guard lock(replacing_);
    return std::invoke(call, connection);
  }

  Result<void> open(Result<Connection> made) {
    if (!made) return made.error();
    const auto held = std::pair{sending->lock(), receiving->lock()};
    if (open_) return already_open();
    replace(std::move(*made));
    open_ = true;
    return {};
  }

  Result<void> connect(std::string_view address, const Options& options) {
    return open_ ? already_open() : open(hawser::connect(address, options));
  }

  /// Each attempt has a lane of its own, which owns it, and so gives it up once the operation has ended.
  template <class Handler>
  void start_connect(Handler handler, std::string_view address, const Options& options) {
    if (const auto earlier = dialling_.lock()) earlier->cancel();
    const auto attempt = std::make_shared<Result<Connecting>>(
        open_ ? Result<Connecting>(already_open()) : hawser::start_connect(address, options));
    const auto lane =
        std::make_shared<Lane>(executor_, failures, [attempt] { return (*attempt)->descriptor(); });
    dialling_ = lane;
    const auto finish = [this, &started = *attempt, &own = *lane](Progress&) -> Result<void> {
      own.detach();  // An answer closes the descriptor.
      return started ? open(started->finish(no_wait)) : started.error();
    };
    lane->start(std::move(handler), finish);
  }

  void cancel(bool resumable = false) {
    if (const auto lane = dialling_.lock()) lane->cancel();
    receiving->cancel(resumable);
    sending->cancel(resumable);
  }

  /// With the lock of `sending` held. Closing twice is no error, as with a socket.
  Result<void> close(bool in_background) {
    const auto held = receiving->lock();
    if (!open_) return {};
    Result<void> outcome = in_background ? connection.close_in_background() : connection.close(one_turn);
    if (outcome.is(Errc::would_block) && !in_background) return outcome;
    detach();
    replace({});
    return outcome.is(Errc::would_block) ? Result<void>() : outcome;
  }

  Result<std::size_t> read(const auto& buffers, Deadline deadline) {
    auto count = with_parts<Bytes>(buffers, [&](auto parts) { return connection.read(parts, deadline); });
    if (!count || *count > 0 || net::buffer_size(buffers) == 0) return count;
    return Error(Errc::end_of_stream, "the peer has ended its direction");
  }

  Result<std::size_t> write(const auto& buffers, Deadline deadline) {
    return with_parts<ConstBytes>(buffers,
                                  [&](auto parts) { return connection.write_some(parts, deadline); });
  }

  Connection connection;
  Failures failures;
  const std::shared_ptr<Lane> receiving;
  const std::shared_ptr<Lane> sending;

 private:
  static Error already_open() { return {std::errc::already_connected, "the stream is already connected"}; }

  std::shared_ptr<Lane> lane_for(const net::any_io_executor& executor, Direction direction) {
    return std::make_shared<Lane>(executor, failures,
                                  [this, direction] { return connection.descriptor(direction); });
  }

  void replace(Connection other) {
    const std::lock_guard lock(replacing_);
    std::swap(connection, other);
  }

  void detach() {
    receiving->detach();
    sending->detach();
    open_ = false;
  }

  const net::any_io_executor executor_;
  std::mutex replacing_;
  std::weak_ptr<Lane> dialling_;
  std::atomic<bool> open_ = false;
};

}  // namespace detail
}  // namespace HAWSER_ASIO_NAMESPACE
