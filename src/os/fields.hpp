#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hawser::os {

static_assert(std::endian::native == std::endian::little, "the wire holds integers as this machine does");

/// Tagged, length-prefixed values: the encoding of everything said while connecting. A reader skips tags
/// that it does not know, so later releases can add them. Tags are enumerators below 65536.
class Fields {
 public:
  Fields() = default;
  explicit Fields(std::string encoded) : encoded_(std::move(encoded)) {}

  Fields& add_text(auto tag, std::string_view text) { return append(static_cast<std::uint16_t>(tag), text); }
  Fields& add_number(auto tag, std::uint64_t number) {
    return add_text(tag, {reinterpret_cast<const char*>(&number), sizeof number});
  }
  Fields& add_fields(auto tag, const Fields& inner) { return add_text(tag, inner.encoded()); }

  /// Every value with that tag, in order. A truncated field and whatever follows it count as absent.
  std::vector<std::string> all(auto tag) const { return find(static_cast<std::uint16_t>(tag)); }
  std::optional<std::string> text(auto tag) const {
    auto found = all(tag);
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
  }
  std::optional<std::uint64_t> number(auto tag) const { return as_number(text(tag)); }

  const std::string& encoded() const { return encoded_; }

 private:
  Fields& append(std::uint16_t tag, std::string_view value);
  std::vector<std::string> find(std::uint16_t tag) const;
  static std::optional<std::uint64_t> as_number(const std::optional<std::string>& value);

  std::string encoded_;
};

}  // namespace hawser::os
