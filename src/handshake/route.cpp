#include "handshake/route.hpp"

#include <fmt/format.h>

#include <hawser/text.hpp>

#include "handshake/messages.hpp"
#include "os/network.hpp"

namespace hawser::handshake {
namespace {

// Without the scope, which each host names in its own way.
std::string unscoped(const Address& address) {
  const std::string ip = address.ip();
  return Endpoint{ip.substr(0, ip.find('%')), address.port()}.to_string();
}

std::string short_text(const os::Fields& hello, Tag tag) {
  return printable(hello.text(tag).value_or("").substr(0, 200));
}

bool is_on_loopback(const std::string& address) {
  return address.starts_with("127.") || address.starts_with("[::1]");
}

}  // namespace

Route::Route(const os::Descriptor& socket, const link::Meeting& meeting)
    : client_(unscoped(meeting.is_client ? meeting.local : meeting.peer)),
      allows_bypass_(meeting.settings.allow_bypass) {
  Address server = meeting.is_client ? meeting.peer : meeting.local;
  if (is_on_loopback(client_)) {
    boot_ = os::boot_id();
    network_ = os::network_namespace(socket.get());
    if (!meeting.is_client) server = os::original_destination(socket.get(), server).value_or(server);
  }
  server_ = unscoped(server);

  if (meeting.settings.transports == Transport::tcp) return;
  const char* end = meeting.is_client ? "client" : "server";
  if (const auto tunnel = os::tunnel_to(socket.get(), meeting.local, meeting.peer); !tunnel) {
    tunnel_ = fmt::format("may have come through a tunnel (the {} {})", end, tunnel.error().message());
  } else if (*tunnel) {
    tunnel_ = fmt::format("came through the {}'s tunnel {}", end, printable(**tunnel));
  }
}

Route::Route(const os::Fields& peer_hello)
    : client_(short_text(peer_hello, Tag::client_address)),
      server_(short_text(peer_hello, Tag::server_address)),
      boot_(short_text(peer_hello, Tag::boot)),
      network_(peer_hello.number(Tag::network).value_or(0)),
      tunnel_(short_text(peer_hello, Tag::tunnel)),
      allows_bypass_(peer_hello.number(Tag::allow_bypass) == 1) {}

void Route::add_to(os::Fields& hello) const {
  hello.add_text(Tag::client_address, client_)
      .add_text(Tag::server_address, server_)
      .add_text(Tag::boot, boot_)
      .add_number(Tag::network, network_)
      .add_text(Tag::tunnel, tunnel_)
      .add_number(Tag::allow_bypass, allows_bypass_);
}

// Every host has the loopback addresses, and a proxy that dials from one gets the client's port once in some
// thousand connections. So there the rest has to agree too.
bool Route::is_proxied(const Route& peer) const {
  if (client_ != peer.client_) return true;
  return is_on_loopback(client_) &&
         (server_ != peer.server_ || (!boot_.empty() && !peer.boot_.empty() && boot_ != peer.boot_) ||
          (network_ != 0 && peer.network_ != 0 && network_ != peer.network_));
}

bool Route::is_direct(const Route& peer) const { return server_ == peer.server_ && !is_proxied(peer); }

std::optional<std::string> Route::reason_to_stay(const Route& peer) const {
  if (allows_bypass_ && peer.allows_bypass_) return std::nullopt;
  std::string way = tunnel_.empty() ? peer.tunnel_ : tunnel_;
  if (is_proxied(peer)) {
    way = fmt::format(
        "came through a proxy or source NAT (it runs from {} to {} here, and from {} to {} at the peer)",
        client_, server_, peer.client_, peer.server_);
  }
  if (way.empty()) return std::nullopt;
  return fmt::format(
      "the hello {}; to let the data bypass that, set allow_bypass or HAWSER_ALLOW_BYPASS=1 at both ends",
      way);
}

}  // namespace hawser::handshake
