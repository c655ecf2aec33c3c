#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include <hawser/hawser.hpp>

#include "os/counter.hpp"
#include "os/descriptor.hpp"

namespace hawser::fuzz {

/// What libFuzzer has made up, taken a part at a time. Past its end everything is zero or empty.
class Input {
 public:
  /// A number's first byte picks its form. Most are small or near the first id, as plausible ones are.
  static constexpr std::uint8_t near_first_count = 0xa0;
  static constexpr std::uint8_t two_bytes = 0xe0;
  static constexpr std::uint8_t near_the_top = 0xf0;
  static constexpr std::uint8_t eight_bytes = 0xf8;

  explicit Input(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view take(std::size_t size = SIZE_MAX) {
    const std::string_view part = rest_.substr(0, size);
    rest_.remove_prefix(part.size());
    return part;
  }
  template <class Number = std::uint8_t>
  Number fixed() {
    Number value = 0;
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::uint64_t number() {
    const std::uint8_t first = fixed();
    if (first < near_first_count) return first;
    if (first < two_bytes) return os::first_count + (first - near_first_count) % 8;
    if (first < near_the_top) return fixed<std::uint16_t>();
    return first < eight_bytes ? UINT64_MAX - fixed() : fixed<std::uint64_t>();
  }
  std::string_view text() { return take(number()); }

 private:
  std::string_view rest_;
};

/// Writes what `Input` reads.
struct Seed {
  template <class... Numbers>
  Seed& numbers(Numbers... values) {
    (number(static_cast<std::uint64_t>(values)), ...);
    return *this;
  }
  Seed& text(std::string_view value) {
    numbers(value.size()).bytes += value;
    return *this;
  }
  void number(std::uint64_t value) {
    if (value < Input::near_first_count) return bytes.push_back(static_cast<char>(value));
    if (const std::uint64_t count = value - os::first_count; count < 8)
      return bytes.push_back(static_cast<char>(Input::near_first_count + count));
    bytes.push_back(static_cast<char>(value <= UINT16_MAX ? Input::two_bytes : Input::eight_bytes));
    bytes.append(reinterpret_cast<const char*>(&value), value <= UINT16_MAX ? 2 : 8);
  }

  std::string bytes;
};

struct Target {
  std::string_view name;
  void (*run)(Input& input);
  std::vector<Seed> (*seeds)();
};

extern const Target hello_server, hello_client, records, frames, rings, handles, text, perf_control;

/// Ends the run as a finding unless it holds.
void insist(bool holds, const char* what);
/// Whatever a peer sent, an error's sentence is safe to show.
void insist_printable(std::string_view sentence);
template <class T>
bool succeeded(const Result<T>& result) {
  if (!result) insist_printable(result.error().message());
  return result.has_value();
}

/// Two joined, non-blocking Unix sockets.
std::array<os::Descriptor, 2> socket_pair(int type);
void write_what_fits(int socket, std::string_view bytes);

}  // namespace hawser::fuzz
