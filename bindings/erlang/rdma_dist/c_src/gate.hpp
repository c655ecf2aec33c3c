#pragma once

#include <optional>

#include <hawser/connect.hpp>
#include <hawser/listener.hpp>

#include "caller.hpp"
#include "port.hpp"
#include "settings.hpp"
#include "watch.hpp"

namespace rdma_drv {

/// A port that sockets come from: many if it listens, and one if it connects or adopts. `accept` takes
/// them in either case, each as a new port that belongs to the caller.
class Gate final : public Port {
 public:
  explicit Gate(ErlDrvPort port) : port_(port), caller_(port), watch_(port) {}
  ~Gate() override;

  void call(std::string_view verb, Request& arguments, Reply& reply) override;
  void wake() override;
  void caller_died() override { caller_.died(); }

 private:
  hawser::Result<void> open(std::string_view how, Request& arguments);
  hawser::Result<void> listen(const std::string& address);
  hawser::Result<void> await(hawser::Result<hawser::Connecting> attempt);
  void hand_over();

  ErlDrvPort port_;
  Settings settings_;
  Mode mode_;
  std::optional<hawser::Listener> listener_;
  bool unlistened_ = false;
  hawser::Connecting connecting_;
  std::optional<hawser::Connection> taken_;  // Stays for the next caller if no port can be made for it.
  Caller caller_;
  Watch watch_;
};

}  // namespace rdma_drv
