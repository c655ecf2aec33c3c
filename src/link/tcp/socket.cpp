#include "link/tcp/socket.hpp"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace hawser::link::tcp {
namespace {

using namespace std::chrono_literals;

template <class Value>
void set_option(int socket, int level, int name, Value value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

}  // namespace

// The hello has been acknowledged, so a kernel that counts cannot answer 0.
Socket::Socket(os::Descriptor descriptor)
    : descriptor_(std::move(descriptor)), has_statistics_(activity().bytes_acknowledged != 0) {
  set_option(descriptor_.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  // Otherwise the FIN of a killed process would wait behind its data.
  set_option(descriptor_.get(), SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
}

// While this process is stopped with a full socket, the peer cannot send, and its kernel asks for room ever
// more rarely. Our kernel's keepalives are then what tells it that this host is alive.
void Socket::set_keepalive(std::chrono::nanoseconds peer_keepalive) const {
  if (peer_keepalive == 0s) return set_option(descriptor(), SOL_SOCKET, SO_KEEPALIVE, 0);
  const int seconds = static_cast<int>(keepalive_interval(peer_keepalive).count());
  set_option(descriptor(), IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  set_option(descriptor(), IPPROTO_TCP, TCP_KEEPINTVL, seconds);
  set_option(descriptor(), IPPROTO_TCP, TCP_KEEPCNT, 127);
  set_option(descriptor(), SOL_SOCKET, SO_KEEPALIVE, 1);
}

std::chrono::seconds Socket::keepalive_interval(std::chrono::nanoseconds peer_keepalive) {
  return std::chrono::seconds(std::clamp<std::int64_t>(peer_keepalive / 3s, 1, 3600));
}

// A single buffer spares the kernel a message header to copy and check.
ssize_t Socket::send(std::span<iovec> parts) const {
  constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
  if (parts.size() == 1) return ::send(descriptor(), parts[0].iov_base, parts[0].iov_len, flags);
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  return sendmsg(descriptor(), &message, flags);
}

ssize_t Socket::receive(std::span<iovec> parts) const {
  if (parts.size() == 1) return recv(descriptor(), parts[0].iov_base, parts[0].iov_len, MSG_DONTWAIT);
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  return recvmsg(descriptor(), &message, MSG_DONTWAIT);
}

std::uint64_t Socket::unacknowledged() const {
  // A kernel that makes up its statistics may make up this 0 too.
  if (!has_statistics_) return UINT64_MAX;
  int bytes = 0;
  return ioctl(descriptor(), SIOCOUTQ, &bytes) == 0 ? static_cast<unsigned>(bytes) : UINT64_MAX;
}

Socket::Activity Socket::activity() const {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(descriptor(), IPPROTO_TCP, TCP_INFO, &info, &size);
  // A kernel that runs out of memory for a window that it has offered drops the data and closes the window.
  const bool closed = size > offsetof(tcp_info, tcpi_snd_wnd) && info.tcpi_snd_wnd == 0;
  return {.bytes_acknowledged = info.tcpi_bytes_acked,
          .empty_segments_received = info.tcpi_segs_in - info.tcpi_data_segs_in,
          .peer_is_full = closed || (info.tcpi_unacked == 0 && info.tcpi_notsent_bytes > 0),
          .unanswered_probes = info.tcpi_probes};
}

void Socket::finish() const {
  set_option(descriptor(), SOL_SOCKET, SO_LINGER, linger{});
  shutdown(descriptor(), SHUT_WR);
}

void Socket::reset() const {
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  // Not through libc: ThreadSanitizer takes a connect for the making of a new descriptor.
  if (syscall(SYS_connect, descriptor(), &nowhere, sizeof nowhere) != 0) shutdown(descriptor(), SHUT_RDWR);
}

}  // namespace hawser::link::tcp
