#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <hawser/connection.hpp>

#include "terms.hpp"

namespace rdma_drv {

/// What stands behind an Erlang port. The runtime makes one call at a time, and none may wait.
class Port {
 public:
  Port() = default;
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  virtual ~Port() = default;

  /// `erlang:port_call` with `{Verb, Arguments...}`.
  virtual void call(std::string_view verb, Request& arguments, Reply& reply) = 0;
  /// `erlang:port_control`, as the module `inet` calls it. No answer makes that call fail.
  virtual std::string control(unsigned /*operation*/, std::string_view /*request*/) { return {}; }
  /// A watched descriptor is readable.
  virtual void wake() = 0;
  /// The process that was waiting for an answer has died.
  virtual void caller_died() = 0;
  virtual void timeout() {}
  virtual void output(ErlIOVec& /*packet*/) {}
  /// The port has been closed, and lives on until its driver queue is empty.
  virtual void flush() {}
};

/// The runtime wants a port's data before it gives the handle that a `Port` is made with.
struct Slot {
  ErlDrvPort handle = nullptr;
  std::unique_ptr<Port> port;
  bool closed = false;
};

inline constexpr const char* driver_name = "rdma_drv";

/// Destroys `object` on the runtime's pool of threads, as that may wait for a device.
template <class Object>
void dispose(ErlDrvPort port, Object object) {
  const auto destroy = [](void* erased) {
    const std::unique_ptr<Object> last(static_cast<Object*>(erased));
    // The pool may have one thread, which must not wait for a peer.
    if constexpr (std::same_as<Object, hawser::Connection>) static_cast<void>(last->close_in_background());
  };
  auto* doomed = new Object(std::move(object));
  if (driver_async(port, nullptr, destroy, doomed, nullptr) < 0) destroy(doomed);
}

}  // namespace rdma_drv
