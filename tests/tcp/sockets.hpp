#pragma once

#include <linux/filter.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <functional>
#include <random>
#include <thread>
#include <vector>

#include <hawser/address.hpp>

#include "os/descriptor.hpp"

namespace hawser::tcp_test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

inline os::Descriptor new_socket() {
  return os::Descriptor::open("socket", [] { return socket(AF_INET, SOCK_STREAM, 0); }).value();
}

inline os::Descriptor connect_to(const Address& address) {
  auto socket = new_socket();
  if (::connect(socket.get(), address.native(), address.native_size()) != 0) {
    throw_error(Error::from_errno("connect"));
  }
  return socket;
}

/// Cuts the direction that leads to this socket.
inline void drop_arrivals(const os::Descriptor& socket) {
  sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog filter{1, &drop_all};
  if (setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0)
    throw_error(Error::from_errno("attach a filter"));
}

/// A plain listening socket on a free loopback port.
class PlainListener {
 public:
  PlainListener() {
    const Address any_port = Address::from_ip("127.0.0.1").value();
    sockaddr_in bound{};
    socklen_t size = sizeof bound;
    if (bind(socket_.get(), any_port.native(), any_port.native_size()) != 0 ||
        ::listen(socket_.get(), 1) != 0 ||
        getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
      throw_error(Error::from_errno("listen"));
    }
    address_ = Address(reinterpret_cast<sockaddr*>(&bound));
  }

  const Address& address() const { return address_; }
  os::Descriptor accept() const {
    pollfd waiting{socket_.get(), POLLIN};
    if (poll(&waiting, 1, 10'000) != 1) throw_error(Error::timed_out());
    return os::Descriptor::open("accept", [&] { return ::accept(socket_.get(), nullptr, nullptr); }).value();
  }

 private:
  os::Descriptor socket_ = new_socket();
  Address address_;
};

inline std::vector<std::byte> noise(std::size_t size, unsigned seed = 1) {
  std::minstd_rand random(seed);
  std::vector<std::byte> bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8);
  return bytes;
}

inline bool eventually(const std::function<bool()>& condition) {
  for (const auto limit = Clock::now() + 10s; Clock::now() < limit; std::this_thread::sleep_for(200us)) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace hawser::tcp_test
