#pragma once

#include <string>
#include <string_view>

#include <hawser/address.hpp>
#include <hawser/transport.hpp>

#include "outbox.hpp"
#include "traffic.hpp"

// Answers to OTP's module `inet`, which sends the same `port_control` requests to any port. The numbers are
// those of Kernel's inet_int.hrl.

namespace rdma_drv::inet {

enum class Operation : unsigned {
  peername = 0x03f1a304,
  sockname,
  setopts = 0x03f1a307,
  getopts,
  getstat = 0x03f1a30b
};

/// The options that can change on a link.
struct Tuning {
  bool nodelay;
  Outbox::Watermarks watermarks;
};

std::string refusal(std::string_view reason);
std::string address(const hawser::Address& value);
std::string getstat(std::string_view names, const Traffic& received, const Traffic& sent,
                    std::size_t pending);
/// Leaves out the options that a link does not have.
std::string getopts(std::string_view names, const Tuning& tuning, const hawser::Path& path);
/// Changes nothing if it refuses one of the options.
std::string setopts(std::string_view options, Tuning& tuning);

}  // namespace rdma_drv::inet
