#include "perf/protocol/wire.hpp"

#include <charconv>

#include "common/failure.hpp"

namespace hawser::cli::perf {

Note Note::decode(std::string_view bytes) {
  Note note;
  while (!bytes.empty()) {
    const std::size_t end = bytes.find('\0');
    const std::size_t equals = bytes.find('=');
    if (end == std::string_view::npos || equals > end) fail(Errc::protocol, "the peer sent a malformed note");
    note.set(bytes.substr(0, equals), bytes.substr(equals + 1, end - equals - 1));
    bytes.remove_prefix(end + 1);
  }
  return note;
}

std::string Note::encode() const {
  std::string bytes;
  for (const auto& [name, value] : values_) bytes.append(name).append("=").append(value).push_back('\0');
  return bytes;
}

Note& Note::set(std::string_view name, std::string_view text) {
  values_[std::string(name)] = text;
  return *this;
}

std::string Note::text(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? "" : found->second;
}

std::uint64_t Note::number(std::string_view name) const {
  const std::string digits = text(name);
  std::uint64_t value = 0;
  const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (!digits.empty() && (failure != std::errc() || *end != '\0')) {
    fail(Errc::protocol, "the peer's {} is not a number", name);
  }
  return value;
}

}  // namespace hawser::cli::perf
