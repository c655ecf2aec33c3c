#include "inet.hpp"

#include <netinet/in.h>

#include <array>
#include <cstring>
#include <optional>

namespace rdma_drv::inet {
namespace {

constexpr char success = 1;

enum class Option : std::uint8_t {
  keepalive = 1,
  sndbuf = 6,
  recbuf = 7,
  nodelay = 10,
  buffer = 20,
  active = 22,
  high_watermark = 27,
  low_watermark = 28,
  raw = 34,
  first_of_sctp = 100,
};

void append(std::string& answer, char name, std::uint64_t value, int size = 4) {
  answer += name;
  while (size-- > 0) answer += static_cast<char>(value >> (8 * size));
}

std::optional<std::uint64_t> value_of(Option option, const Tuning& tuning, const hawser::Path& path) {
  switch (option) {
    case Option::keepalive:
    case Option::active:
      return 1;
    case Option::sndbuf:
      return path.send_window;
    case Option::recbuf:
    case Option::buffer:
      return path.receive_window;
    case Option::nodelay:
      return tuning.nodelay;
    case Option::high_watermark:
      return tuning.watermarks.high;
    case Option::low_watermark:
      return tuning.watermarks.low;
    default:
      return std::nullopt;
  }
}

bool change(Option option, std::size_t value, Tuning& tuning) {
  auto& [high, low] = tuning.watermarks;
  switch (option) {
    case Option::nodelay:
      tuning.nodelay = value != 0;
      return true;
    case Option::high_watermark:
      tuning.watermarks = {value, std::min(low, value)};
      return true;
    case Option::low_watermark:
      tuning.watermarks = {std::max(high, value), value};
      return true;
    // The windows and the tick time settle these. A program that tunes all its links must not fail on ours.
    case Option::keepalive:
    case Option::sndbuf:
    case Option::recbuf:
    case Option::buffer:
      return true;
    default:
      return false;
  }
}

}  // namespace

std::string refusal(std::string_view reason) { return std::string(1, '\0').append(reason); }

std::string address(const hawser::Address& value) {
  std::string answer{success};
  append(answer, value.is_ipv6() ? 2 : 1, value.port(), 2);
  const auto* native = reinterpret_cast<const char*>(value.native());
  return value.is_ipv6() ? answer.append(native + offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr))
                         : answer.append(native + offsetof(sockaddr_in, sin_addr), sizeof(in_addr));
}

std::string getstat(std::string_view names, const Traffic& received, const Traffic& sent,
                    std::size_t pending) {
  const auto mean = [](const Traffic& traffic, auto sum) {
    return static_cast<std::uint64_t>(traffic.per_packet(sum));
  };
  // In the order of their numbers, from 1. The last two take 64 bits.
  const std::array<std::uint64_t, 10> figures{
      received.packets, received.largest, mean(received, received.bytes), mean(received, received.deviations),
      sent.packets,     sent.largest,     mean(sent, sent.bytes),         pending,
      received.bytes,   sent.bytes};
  std::string answer{success};
  for (const char name : names) {
    const std::size_t index = static_cast<std::uint8_t>(name) - 1U;
    if (index >= figures.size()) return refusal("einval");
    append(answer, name, figures[index], index < 8 ? 4 : 8);
  }
  return answer;
}

std::string getopts(std::string_view names, const Tuning& tuning, const hawser::Path& path) {
  std::string answer{success};
  for (const char name : names) {
    const auto option = static_cast<Option>(name);
    // These have arguments, which must not be read as names.
    if (option == Option::raw || option >= Option::first_of_sctp) return refusal("einval");
    if (const auto value = value_of(option, tuning, path)) append(answer, name, *value);
  }
  return answer;
}

std::string setopts(std::string_view options, Tuning& tuning) {
  Tuning changed = tuning;
  for (std::uint32_t value = 0; !options.empty(); options.remove_prefix(1 + sizeof value)) {
    if (options.size() <= sizeof value) return refusal("einval");
    std::memcpy(&value, &options[1], sizeof value);
    // A negative size counts as zero, as on a TCP port.
    const int number = std::max(0, static_cast<int>(ntohl(value)));
    if (!change(static_cast<Option>(options[0]), number, changed)) return refusal("enotsup");
  }
  tuning = changed;
  return {success};
}

}  // namespace rdma_drv::inet
