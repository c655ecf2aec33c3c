#pragma once

#include <memory>
#include <string>

#include "support/suite.hpp"

// Changes to the guests' network. Tests run in the first guest, and their peers in the second.

namespace hawser::test {

/// Whether a shell command succeeds. It may use $me and $other, the guests' numbers, and $type, rxe or siw.
bool succeeds(const std::string& command);
void run(const std::string& command, Where where = Where::current());

/// "rxe0" or "siw0", the device on eth0.
std::string first_device();
/// Waits until this process's library has seen a change to a port.
void await_fresh_ports();

enum class Change {
  link_down,
  loss,            ///< Of what leaves, 5% is dropped and 5% overtakes the rest.
  rdma_blocked,    ///< Nothing arrives but TCP on the supervisor's port and `open_port`.
  small_mtu,       ///< 1500, where the other guest has 4200.
  second_device,   ///< "extra0" on a tunnel, and the address 10.9.0.N, which is on no device.
  second_blocked,  ///< Nothing arrives on that tunnel.
};
inline constexpr std::uint16_t open_port = 7100;

/// Holds in this guest for as long as it lives.
class Here {
 public:
  explicit Here(Change change);
  Here(const Here&) = delete;
  Here& operator=(const Here&) = delete;
  ~Here();

 private:
  Change change_;
};

/// The same in both guests.
class Everywhere {
 public:
  explicit Everywhere(Change change);
  ~Everywhere();

 private:
  Peer there_;
  Here here_;
};

/// A word from the peer that needs no network.
void raise_flag();
void await_flag(Where where = Where::current());

}  // namespace hawser::test
