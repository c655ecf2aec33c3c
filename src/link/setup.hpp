#pragma once

#include <chrono>
#include <memory>
#include <string>

#include <hawser/address.hpp>

#include "link/link.hpp"
#include "link/settings.hpp"
#include "os/descriptor.hpp"
#include "os/fields.hpp"

// How the handshake brings up a link without knowing what kind. All of it runs on the service thread.

namespace hawser::link {

inline constexpr std::size_t token_size = 16;

/// What both ends know once they have a TCP connection. It outlives a `Setup`, but not a `Link`.
struct Meeting {
  Settings settings;
  bool is_client = false;
  Address local;
  Address peer;
  std::string token;    ///< Random, and the same at both ends. It ties a link to its hello.
  bool direct = false;  ///< The two sockets are the ends of one TCP connection. Known after the peer's hello.
};

/// A `Setup`'s line to the handshake, also during `Provider::start`. No call comes back into the setup.
class SetupHost {
 public:
  /// Passes `step` to the `receive` of the peer's setup, in order.
  virtual void send(const os::Fields& step) = 0;
  /// This end works. The peer may from now on send, close and exit before `take` is called, and its
  /// records must survive that.
  virtual void ready() = 0;
  /// Before `ready` only. Both setups are destroyed, and the next transport gets its turn.
  virtual void give_up(const Error& reason) = 0;
  /// When the client stops waiting for this transport.
  virtual std::chrono::steady_clock::time_point expiry() const = 0;

 protected:
  ~SetupHost() = default;
};

/// One end of one attempt to bring up a link. It may be destroyed at any stage.
class Setup {
 public:
  virtual ~Setup() = default;
  virtual void receive(const os::Fields& step) = 0;
  /// Both ends are ready. The link may use, watch or drop the socket that carried the hello.
  virtual std::unique_ptr<Link> take(os::Descriptor socket) = 0;
};

struct Provider {
  Transport transport;
  /// What the hello says of this end, or why it cannot use the transport. Commits no memory to a ring.
  Result<os::Fields> (*describe)(const Meeting& meeting);
  /// Begins an attempt: first at the client and, if that succeeds, at the server.
  Result<std::unique_ptr<Setup>> (*start)(const Meeting& meeting, const os::Fields& peer_description,
                                          SetupHost& host);
};

}  // namespace hawser::link
