#include "os/local_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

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

/// A message with room for exactly one descriptor, so that the kernel drops any more.
struct Envelope {
  Envelope(void* data, std::size_t size) : part{data, size} {}

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{nullptr, 0, &part, 1, control.data(), CMSG_LEN(sizeof(int)), 0};
};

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
  Envelope envelope(const_cast<char*>(bytes.data()), bytes.size());
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  *rights = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  if (file < 0) envelope.header.msg_controllen = 0;
  if (sendmsg(socket.get(), &envelope.header, MSG_NOSIGNAL) >= 0) return {};
  return errno == EAGAIN ? Error::would_block() : Error::from_errno("cannot send on a Unix socket");
}

Result<Parcel> receive_parcel(const Descriptor& socket, std::span<char> room) {
  Envelope envelope(room.data(), room.size());
  ssize_t size = 0;
  int failure = 0;
  auto file = Descriptor::open("", [&] {
    size = recvmsg(socket.get(), &envelope.header, MSG_CMSG_CLOEXEC);
    failure = errno;
    int number = -1;
    const cmsghdr* rights = size < 0 ? nullptr : CMSG_FIRSTHDR(&envelope.header);
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof number)) {
      std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    }
    errno = EAGAIN;  // No descriptor is the usual case, and this error costs nothing.
    return number;
  });
  if (size < 0 && failure == EAGAIN) return Error::would_block();
  return Parcel{{room.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))},
                file ? std::move(*file) : Descriptor()};
}

}  // namespace hawser::os
