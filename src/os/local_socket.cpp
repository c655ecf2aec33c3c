#include "os/local_socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "os/credentials.hpp"
#include "os/try.hpp"

namespace hawser::os {
namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

Result<Descriptor> open_named(std::string_view name, Attach attach, std::string_view action) {
  HAWSER_LET(socket, Descriptor::open("cannot create a Unix socket", [] {
               return ::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
             }));
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t length = 1 + name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length);
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0)
    return Error::from_errno(action);
  return std::move(socket);
}

struct alignas(cmsghdr) Control : std::array<char, CMSG_SPACE(sizeof(int))> {};

/// With room for exactly one descriptor, so that the kernel drops any more.
msghdr envelope(iovec& part, Control& control) {
  return {nullptr, 0, &part, 1, control.data(), CMSG_LEN(sizeof(int)), 0};
}

int file_in(msghdr& message) {
  int number = -1;
  const cmsghdr* rights = CMSG_FIRSTHDR(&message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof number)) {
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  }
  return number;
}

}  // namespace

Result<Descriptor> listen_locally(std::string_view name) {
  HAWSER_LET(socket, open_named(name, bind, "cannot name a Unix socket"));
  if (listen(socket.get(), 16) != 0) return Error::from_errno("cannot listen on a Unix socket");
  return std::move(socket);
}

Result<Descriptor> connect_locally(std::string_view name) {
  return open_named(name, connect, "cannot reach the peer's Unix socket");
}

Result<Descriptor> accept_locally(const Descriptor& listener) {
  return Descriptor::open("cannot accept on a Unix socket", [&] {
    return accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  });
}

Result<void> send_parcel(const Descriptor& socket, std::string_view bytes, int file) {
  iovec part{const_cast<char*>(bytes.data()), bytes.size()};
  Control control{};
  msghdr message = envelope(part, control);
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof file);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  if (file < 0) message.msg_controllen = 0;
  if (sendmsg(socket.get(), &message, MSG_NOSIGNAL) >= 0) return {};
  return errno == EAGAIN ? Error::would_block() : Error::from_errno("cannot send on a Unix socket");
}

std::span<const Parcel> Parcels::receive(const Descriptor& socket) {
  for (Parcel& parcel : std::span(parcels_).first(count_)) parcel = {};
  std::array<iovec, batch> parts;
  std::array<Control, batch> controls;
  std::array<mmsghdr, batch> messages;
  for (std::size_t index = 0; index < batch; ++index) {
    parts[index] = {room_[index].data(), room_[index].size()};
    messages[index] = {envelope(parts[index], controls[index]), 0};
  }
  const auto no_fork = delay_fork();
  const int count = recvmmsg(socket.get(), messages.data(), batch, MSG_CMSG_CLOEXEC, nullptr);
  // An error reads as the end.
  count_ = count > 0 ? count : count < 0 && errno == EAGAIN ? 0 : 1;
  for (int index = 0; index < count; ++index) {
    parcels_[index].bytes = {room_[index].data(), messages[index].msg_len};
    if (const int file = file_in(messages[index].msg_hdr); file >= 0)
      parcels_[index].file = Descriptor::own(file, no_fork);
  }
  return std::span(parcels_).first(count_);
}

bool peer_is_same_user(const Descriptor& socket) {
  // Only the process id is of use: the user is the one that connected, who may have been given up since.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid == 0) return false;
  if (peer.pid == getpid()) return true;
  // Asked last: while the peer holds the socket, its id has not passed to another process.
  pollfd end{socket.get(), POLLRDHUP, 0};
  return is_same_user(peer.pid) && poll(&end, 1, 0) == 0;
}

}  // namespace hawser::os
