#pragma once

#include <string>

#include <hawser/connect.hpp>
#include <hawser/listener.hpp>

namespace hawser::cli::doctor {

/// An RDMA connection from a port to itself, made as a program would make it. Failures are thrown.
struct Loop {
  explicit Loop(const std::string& port) {
    const Options options{
        .transports = Transport::rdma, .linger = Options::Duration(0), .device = port, .remote_device = port};
    Listener listener = listen("127.0.0.1:0", options).value();
    near = connect(listener.local_address().to_string(), options).value();
    far = listener.accept(patience).value();
  }

  static constexpr std::chrono::seconds patience{5};
  Connection near;
  Connection far;
};

}  // namespace hawser::cli::doctor
