#include "support/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "support/target.hpp"

namespace hawser::test {
namespace {

Socket open_for(const Address& address) {
  Socket made(socket(address.native()->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return made;
}

}  // namespace

Socket& Socket::operator=(Socket&& other) noexcept {
  const Socket replaced(std::exchange(descriptor_, other.release()));
  return *this;
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

Socket Socket::bound(const Address& address) {
  Socket made = open_for(address);
  if (bind(made.get(), address.native(), address.native_size()) != 0)
    fail(Error::from_errno("bind").message());
  return made;
}

Socket Socket::listening(const Address& address) {
  Socket made = bound(address);
  require(::listen(made.get(), 64) == 0, "a plain socket listens");
  return made;
}

Socket Socket::connected(const Address& address) {
  Socket made;
  eventually([&] {
    made = open_for(address);
    return ::connect(made.get(), address.native(), address.native_size()) == 0;
  });
  return made;
}

Socket Socket::accept() const { return Socket(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC)); }

Address Socket::address() const {
  sockaddr_storage name{};
  socklen_t size = sizeof name;
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&name), &size);
  return Address(reinterpret_cast<sockaddr*>(&name));
}

bool Socket::write(std::string_view bytes) const {
  return send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

std::string Socket::read(std::size_t most) const {
  std::string bytes(most, '\0');
  bytes.resize(std::max<ssize_t>(recv(descriptor_, bytes.data(), most, 0), 0));
  return bytes;
}

std::string Socket::read_line() const {
  std::string line;
  for (std::string letter = read(1); !letter.empty() && letter != "\n"; letter = read(1)) line += letter;
  return line;
}

std::string Socket::read_to_end() const {
  std::string bytes;
  for (std::string part = read(); !part.empty(); part = read()) bytes += part;
  return bytes;
}

Address any_port() { return must(Address::from_ip(target().host)); }

}  // namespace hawser::test
