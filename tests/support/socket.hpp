#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "support/checks.hpp"

namespace hawser::test {

/// A plain, blocking TCP socket.
class Socket {
 public:
  explicit Socket(int descriptor = -1) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(other.release()) {}
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  /// Holds a port on which nothing listens.
  static Socket bound(const Address& address);
  static Socket listening(const Address& address);
  /// Retries while it is refused, as a peer on another host may not be up yet.
  static Socket connected(const Address& address);
  Socket accept() const;

  Address address() const;
  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  /// False if the other end has gone.
  bool write(std::string_view bytes) const;
  /// Whatever arrives next; empty at the end.
  std::string read(std::size_t most = 65536) const;
  /// Without its newline; empty at the end.
  std::string read_line() const;
  std::string read_to_end() const;

 private:
  int descriptor_;
};

/// The host under test, with port 0.
Address any_port();

}  // namespace hawser::test
