#include "os/fields.hpp"

#include <cassert>
#include <cstring>

namespace hawser::os {
namespace {

struct Prefix {
  std::uint16_t tag;
  std::uint16_t length;
};

}  // namespace

Fields& Fields::append(std::uint16_t tag, std::string_view value) {
  assert(value.size() <= UINT16_MAX);
  const Prefix prefix{tag, static_cast<std::uint16_t>(value.size())};
  encoded_.append(reinterpret_cast<const char*>(&prefix), sizeof prefix).append(value);
  return *this;
}

std::vector<std::string> Fields::find(std::uint16_t tag) const {
  std::vector<std::string> found;
  for (std::string_view rest = encoded_; rest.size() >= sizeof(Prefix);) {
    Prefix prefix{};
    std::memcpy(&prefix, rest.data(), sizeof prefix);
    rest.remove_prefix(sizeof prefix);
    if (prefix.length > rest.size()) break;
    if (prefix.tag == tag) found.emplace_back(rest.substr(0, prefix.length));
    rest.remove_prefix(prefix.length);
  }
  return found;
}

std::optional<std::uint64_t> Fields::as_number(const std::optional<std::string>& value) {
  std::uint64_t number = 0;
  if (!value || value->size() != sizeof number) return std::nullopt;
  std::memcpy(&number, value->data(), sizeof number);
  return number;
}

}  // namespace hawser::os
