#include <fmt/format.h>

#include <hawser/text.hpp>
#include <hawser/transport.hpp>

#include "os/strings.hpp"

namespace hawser {

std::string_view to_string(Transport transport) noexcept {
  if (transport == Transport::shm) return "shm";
  return transport == Transport::rdma ? "rdma" : "tcp";
}

Result<Transports> Transports::parse(std::string_view text) {
  Transports chosen;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t comma = std::min(text.find(',', start), text.size());
    const std::string word = os::folded(text.substr(start, comma - start));
    start = comma + 1;
    Transports named = word == "auto" ? all() : Transports();
    for (const Transport transport : {Transport::shm, Transport::rdma, Transport::tcp}) {
      if (word == to_string(transport)) named = transport;
    }
    if (named == Transports()) {
      return Error(Errc::invalid_argument,
                   fmt::format("\"{}\" is not a transport; use auto, shm, rdma or tcp", printable(word)));
    }
    chosen = chosen | named;
  }
  return chosen;
}

std::string Path::to_string() const {
  std::string text(hawser::to_string(transport));
  if (!device.empty()) text += ", " + device;
  if (bits_per_second != 0) text += fmt::format(", {:g} Gb/s", static_cast<double>(bits_per_second) / 1e9);
  for (const PassedOver& other : passed_over) {
    text += fmt::format("; not {}: {}", hawser::to_string(other.transport), other.reason);
  }
  return text;
}

}  // namespace hawser
