#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <hawser/result.hpp>

namespace hawser {

/// In order of preference.
enum class Transport : std::uint8_t { shm, rdma, tcp };

/// "shm", "rdma" or "tcp".
std::string_view to_string(Transport transport) noexcept;

/// A set of transports: `Transport::tcp`, `Transport::shm | Transport::rdma`, `Transports::all()`.
class Transports {
 public:
  constexpr Transports() noexcept = default;
  constexpr Transports(Transport only) noexcept : bits_(1U << static_cast<unsigned>(only)) {}
  static constexpr Transports all() noexcept {
    return Transports(Transport::shm) | Transport::rdma | Transport::tcp;
  }
  /// "auto", or names joined by commas, as in "rdma, tcp". Case and spaces do not matter.
  static Result<Transports> parse(std::string_view text);

  constexpr bool contains(Transport transport) const noexcept {
    return (bits_ & Transports(transport).bits_) != 0;
  }
  friend constexpr Transports operator|(Transports left, Transports right) noexcept {
    left.bits_ |= right.bits_;
    return left;
  }
  friend constexpr bool operator==(Transports, Transports) noexcept = default;

 private:
  unsigned bits_ = 0;
};

constexpr Transports operator|(Transport left, Transport right) noexcept { return Transports(left) | right; }

/// How a connection reaches its peer, and why it does not use something faster.
struct Path {
  struct PassedOver {
    Transport transport;
    std::string reason;
  };

  Transport transport = Transport::tcp;
  std::string device;                 ///< The local RDMA device, else empty.
  unsigned device_port = 0;           ///< Its port, counted from 1.
  std::string fabric;                 ///< "InfiniBand", "RoCE" or "iWARP", else empty.
  std::uint64_t bits_per_second = 0;  ///< The rate of the slower of the two ports; 0 if unknown.
  std::size_t send_window = 0;        ///< Bytes that can be sent before the peer has to receive.
  std::size_t receive_window = 0;
  std::vector<PassedOver> passed_over;

  /// As in "rdma, mlx5_0, 200 Gb/s; not shm: the peer is on another host".
  std::string to_string() const;
};

}  // namespace hawser
