// TCP is played by Unix sockets, which deliver within the call and so always at the same step.

#include "simulated/machine/network.hpp"

#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/tcp.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "simulated/device/control.hpp"
#include "simulated/machine/scheduler.hpp"

using namespace hawser;

namespace {

constexpr int most_descriptors = 256;
int socket_buffer = 200 << 10;
in_port_t last_port = 0;

/// An abstract name that stands for a port of this process.
struct PortName {
  sa_family_t family = AF_UNIX;
  std::array<char, 18> mark{"\0hawser-simulated"};
  pid_t process = getpid();
  std::uint32_t port = 0;
};

int call(long number, auto... arguments) { return static_cast<int>(syscall(number, arguments...)); }

PortName name_of(const sockaddr* address) {
  const in_port_t port = address == nullptr ? 0 : reinterpret_cast<const sockaddr_in*>(address)->sin_port;
  return {.port = port != 0 ? port : htons(++last_port)};
}

int bind_to(int socket, const PortName& name) { return call(SYS_bind, socket, &name, sizeof name); }

int ask_address(long question, int socket, sockaddr* address, socklen_t* size) {
  if (call(question, socket, address, size) != 0) return -1;
  PortName name;
  if (*size != sizeof name || std::memcmp(address, &name, offsetof(PortName, port)) != 0) return 0;
  std::memcpy(static_cast<void*>(&name), address, sizeof name);
  *reinterpret_cast<sockaddr_in*>(address) = {
      AF_INET, static_cast<in_port_t>(name.port), {htonl(INADDR_LOOPBACK)}};
  *size = sizeof(sockaddr_in);
  return 0;
}

bool is_tcp_connection(int descriptor) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  return getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) == 0 && peer.ss_family == AF_INET;
}

int with_small_buffer(int socket) {
  if (is_tcp_connection(socket))
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &socket_buffer, sizeof socket_buffer);
  return socket;
}

}  // namespace

void machine::set_socket_buffer(int bytes) { socket_buffer = bytes; }

void machine::cut_connections() {
  for (int descriptor = STDERR_FILENO + 1; descriptor < most_descriptors; ++descriptor) {
    if (is_tcp_connection(descriptor)) shutdown(descriptor, SHUT_RDWR);
  }
}

unsigned machine::open_descriptors() {
  unsigned count = 0;
  for (int descriptor = 0; descriptor < most_descriptors; ++descriptor)
    count += fcntl(descriptor, F_GETFD) >= 0 ? 1 : 0;
  return count;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's names are reserved.

int socket(int, int type, int) noexcept { return call(SYS_socket, AF_UNIX, type, 0); }

int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  return address->sa_family == AF_INET ? bind_to(socket, name_of(address))
                                       : call(SYS_bind, socket, address, size);
}

int connect(int socket, const sockaddr* address, socklen_t size) {
  if (address->sa_family != AF_INET) return call(SYS_connect, socket, address, size);
  const PortName name = name_of(address);
  if (bind_to(socket, name_of(nullptr)) != 0 || call(SYS_connect, socket, &name, sizeof name) != 0) return -1;
  return with_small_buffer(socket), 0;
}

int accept4(int listener, sockaddr* address, socklen_t* size, int flags) {
  const int socket = call(SYS_accept4, listener, address, size, flags);
  return socket < 0 ? socket : with_small_buffer(socket);
}

int getsockname(int socket, sockaddr* address, socklen_t* size) noexcept {
  return ask_address(SYS_getsockname, socket, address, size);
}

int getpeername(int socket, sockaddr* address, socklen_t* size) noexcept {
  return ask_address(SYS_getpeername, socket, address, size);
}

int getsockopt(int socket, int level, int name, void* value, socklen_t* size) noexcept {
  if (level != IPPROTO_TCP || name != TCP_INFO) return call(SYS_getsockopt, socket, level, name, value, size);
  // The peer's kernel always shows life.
  static_cast<tcp_info*>(value)->tcpi_bytes_acked = machine::now().time_since_epoch().count();
  return 0;
}

ssize_t send(int socket, const void* bytes, std::size_t size, int flags) {
  machine::pass();
  const ssize_t sent = syscall(SYS_sendto, socket, bytes, size, flags, nullptr, 0);
  machine::pass();
  return sent;
}

char* if_indextoname(unsigned index, char name[IF_NAMESIZE]) noexcept {
  return static_cast<char*>(std::memcpy(name, index == 1 ? "net0" : "net1", sizeof "net0"));
}

int getifaddrs(ifaddrs** first) noexcept {
  static std::array<sockaddr_in, 2> addresses{
      {{AF_INET, 0, simulated::ip_address(0)}, {AF_INET, 0, simulated::ip_address(1)}}};
  static ifaddrs second{nullptr, const_cast<char*>("net1"), 0, reinterpret_cast<sockaddr*>(&addresses[1])};
  static ifaddrs head{&second, const_cast<char*>("net0"), 0, reinterpret_cast<sockaddr*>(addresses.data())};
  *first = &head;
  return 0;
}

void freeifaddrs(ifaddrs*) noexcept {}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
