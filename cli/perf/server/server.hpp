#pragma once

#include <string>

#include "common/descriptor.hpp"
#include "perf/settings.hpp"

namespace hawser::cli::perf {

struct ServerOptions {
  /// For a request to arrive, and for each step of a set-up that keeps other clients waiting.
  Duration timeout = std::chrono::seconds(5);
  /// The transports that Hawser's own tests may use, if not all.
  std::string transport;
  bool allow_quit = false;
  bool debug = false;
  /// Whether errors go to standard error as well as to the client.
  bool log_errors = true;
};

/// Serves clients, each in a process of its own, until one of them asks it to quit.
void serve(Descriptor listener, const ServerOptions& options);

/// A server on the loopback address, in a process that ends with this object. Make it before any thread.
class PrivateServer {
 public:
  PrivateServer();
  PrivateServer(const PrivateServer&) = delete;
  PrivateServer& operator=(const PrivateServer&) = delete;
  ~PrivateServer();

  std::uint16_t port() const noexcept { return port_; }
  /// For the tests that start from now on.
  void run_on(const cpu_set_t& cpus) const;

 private:
  pid_t process_;
  std::uint16_t port_;
};

}  // namespace hawser::cli::perf
