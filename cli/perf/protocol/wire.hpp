#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace hawser::cli::perf {

/// Builds one of qperf's fixed-size messages: little-endian integers and zero-padded text.
class Packer {
 public:
  template <std::unsigned_integral Number>
  void put(Number value) {
    for (std::size_t i = 0; i < sizeof value; ++i) bytes_ += static_cast<char>(value >> (8 * i));
  }
  void put(std::string_view text, std::size_t width) {
    text = text.substr(0, width - 1);
    bytes_.append(text).append(width - text.size(), '\0');
  }
  std::string padded_to(std::size_t size) && {
    bytes_.resize(size);
    return std::move(bytes_);
  }

 private:
  std::string bytes_;
};

/// Takes such a message apart. Past its end everything is zero.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) noexcept : rest_(bytes) {}

  template <std::unsigned_integral Number>
  Number take() noexcept {
    std::uint64_t value = 0;
    const std::string_view field = next(sizeof(Number));
    for (auto byte = field.rbegin(); byte != field.rend(); ++byte) {
      value = value << 8 | static_cast<unsigned char>(*byte);
    }
    return static_cast<Number>(value);
  }
  std::string take_text(std::size_t width) {
    const std::string_view field = next(width).substr(0, width - 1);
    return std::string(field.substr(0, field.find('\0')));
  }

 private:
  std::string_view next(std::size_t width) noexcept {
    const std::string_view field = rest_.substr(0, width);
    rest_.remove_prefix(field.size());
    return field;
  }

  std::string_view rest_;
};

/// A message of our extension: named values, of which a reader skips those that it does not know.
class Note {
 public:
  static constexpr std::size_t largest = 16384;

  static Note decode(std::string_view bytes);
  std::string encode() const;

  Note& set(std::string_view name, std::string_view text);
  Note& set(std::string_view name, std::uint64_t number) { return set(name, std::to_string(number)); }
  bool has(std::string_view name) const { return values_.contains(name); }
  /// Empty, and 0, for a name that is absent.
  std::string text(std::string_view name) const;
  std::uint64_t number(std::string_view name) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace hawser::cli::perf
