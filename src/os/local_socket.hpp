#pragma once

#include <array>
#include <span>
#include <string_view>

#include "os/descriptor.hpp"

// Non-blocking Unix sockets that keep message boundaries and are named in the abstract namespace.

namespace hawser::os {

Result<Descriptor> listen_locally(std::string_view name);
Result<Descriptor> connect_locally(std::string_view name);
Result<Descriptor> accept_locally(const Descriptor& listener);

/// Sends a message that is not empty, and `file` with it unless that is negative.
Result<void> send_parcel(const Descriptor& socket, std::string_view bytes, int file = -1);

struct Parcel {
  std::string_view bytes;  ///< Empty once the peer has gone.
  Descriptor file;
};

/// Receives short messages, several to a system call.
class Parcels {
 public:
  /// Valid until the next call. Each is cut to 32 bytes.
  std::span<const Parcel> receive(const Descriptor& socket);
  /// Whether more may be waiting.
  bool filled() const { return count_ == parcels_.size(); }

 private:
  static constexpr std::size_t batch = 4;
  std::array<std::array<char, 32>, batch> room_;
  std::array<Parcel, batch> parcels_;
  std::size_t count_ = 0;
};

/// Whether the process at the other end now runs as our user, in our user and PID namespaces. False where
/// /proc cannot show that.
bool peer_is_same_user(const Descriptor& socket);

}  // namespace hawser::os
