#pragma once

#include <hawser/asio/stream.hpp>
#include <hawser/listener.hpp>

namespace HAWSER_ASIO_NAMESPACE {

/// A listener in the shape of a `tcp::acceptor`. One that was moved from can only be assigned or destroyed.
class Acceptor {
 public:
  using executor_type = net::any_io_executor;

  Acceptor(RunsOn where, Listener listener)
      : executor_(std::move(where.executor)), door_(std::make_unique<Door>(executor_, std::move(listener))) {}
  /// Listens as `hawser::listen` does, or throws `SystemError`.
  Acceptor(RunsOn where, std::string_view address, const Options& options = {})
      : Acceptor(std::move(where), detail::Failures().report(listen(address, options), nullptr)) {}

  executor_type get_executor() const noexcept { return executor_; }
  Address local_address() const noexcept { return door_->listener.local_address(); }
  /// The sentence of the latest failure, cancellation apart, or nothing.
  std::string last_error() const { return door_->failures.sentence(); }

  Stream accept() { return {executor_, door_->failures.report(door_->listener.accept(), nullptr)}; }
  Stream accept(ErrorCode& code) {
    Connection connection = door_->failures.report(door_->listener.accept(), &code);
    return code ? Stream(executor_) : Stream(executor_, std::move(connection));
  }

  /// `void(ErrorCode, Stream)`. The stream runs on `where`, such as a strand of its own. Honours every type
  /// of cancellation.
  template <class Token>
  auto async_accept(const RunsOn& where, Token&& token) {
    const auto call = [door = door_.get(), where](Progress&) -> Result<Stream> {
      Result<Connection> connection = door->listener.accept(no_wait);
      if (!connection) return connection.error();
      return Stream(where, std::move(*connection));
    };
    return detail::initiate(*door_->lane, std::forward<Token>(token), call, Stream(where));
  }
  template <class Token>
  auto async_accept(Token&& token) {
    return async_accept(executor_, std::forward<Token>(token));
  }

  /// Ends all pending operations with `operation_aborted`.
  void cancel() { door_->lane->cancel(); }
  /// Cancels, and frees the port. The destructor does the same.
  void close() { door_->close(); }

 private:
  struct Door {
    Door(const executor_type& executor, Listener opened)
        : listener(std::move(opened)),
          lane(std::make_shared<detail::Lane>(executor, failures, [this] { return listener.descriptor(); })) {
    }
    Door(const Door&) = delete;
    Door& operator=(const Door&) = delete;
    ~Door() { close(); }

    void close() {
      lane->cancel();
      const auto held = lane->lock();
      lane->detach();
      listener.close();
    }

    Listener listener;
    detail::Failures failures;
    const std::shared_ptr<detail::Lane> lane;
  };

  executor_type executor_;
  std::unique_ptr<Door> door_;
};

}  // namespace HAWSER_ASIO_NAMESPACE
