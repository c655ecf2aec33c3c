#include "handshake/channel.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include <hawser/text.hpp>

#include "os/try.hpp"

namespace hawser::handshake {
namespace {

/// The same in every version, so that any two releases can at least name their difference.
struct Preamble {
  std::array<char, magic.size()> mark;
  std::uint16_t oldest;
  std::uint16_t newest;
  std::uint32_t length;
};

constexpr std::size_t longest_message = 256 << 10;

std::string versions(unsigned oldest, unsigned newest) {
  return oldest == newest ? fmt::format("version {}", oldest)
                          : fmt::format("versions {} to {}", oldest, newest);
}

}  // namespace

void Channel::send(const os::Fields& message) {
  Preamble preamble{{}, oldest_version, newest_version, static_cast<std::uint32_t>(message.encoded().size())};
  magic.copy(preamble.mark.data(), magic.size());
  outbound_.append(reinterpret_cast<const char*>(&preamble), sizeof preamble).append(message.encoded());
}

Result<void> Channel::flush() {
  if (flushed()) return {};
  const ssize_t sent = ::send(socket_.get(), outbound_.data(), outbound_.size(), MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN) return Error::from_errno("the peer left during the hello", ECONNRESET);
  if (sent > 0) outbound_.erase(0, static_cast<std::size_t>(sent));
  return {};
}

Result<std::optional<os::Fields>> Channel::receive() {
  const auto has_preamble = fill(sizeof(Preamble));
  if (!magic.starts_with(std::string_view(inbound_).substr(0, magic.size()))) {
    return Error(Errc::protocol,
                 fmt::format("the peer does not speak Hawser; it began with \"{}\"", printable(inbound_)));
  }
  HAWSER_TRY(has_preamble);
  if (!*has_preamble) return std::nullopt;
  Preamble preamble{};
  std::memcpy(&preamble, inbound_.data(), sizeof preamble);
  if (preamble.length > longest_message) return Error(Errc::protocol, "the peer's hello is too long");
  // Even a message that we cannot understand is read, as closing on unread bytes would reset our answer.
  HAWSER_LET(complete, fill(sizeof preamble + preamble.length));
  if (!complete) return std::nullopt;
  if (preamble.oldest > newest_version || preamble.newest < oldest_version) {
    return Error(
        Errc::version_mismatch,
        fmt::format("the peer speaks protocol {} and this end {}; upgrade the older one",
                    versions(preamble.oldest, preamble.newest), versions(oldest_version, newest_version)));
  }
  return os::Fields(std::exchange(inbound_, {}).substr(sizeof preamble));
}

Result<bool> Channel::fill(std::size_t size) {
  std::array<char, 4096> chunk;
  while (inbound_.size() < size) {
    const ssize_t count =
        recv(socket_.get(), chunk.data(), std::min(chunk.size(), size - inbound_.size()), 0);
    if (count < 0 && errno == EAGAIN) return false;
    if (count <= 0) return Error(Errc::connection_reset, "the peer closed the connection during the hello");
    inbound_.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace hawser::handshake
