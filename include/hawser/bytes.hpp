#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>

namespace hawser {

/// A string, vector, array or span of bytes or numbers.
template <class Range>
concept PlainRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                     (std::is_arithmetic_v<std::ranges::range_value_t<Range>> ||
                      std::same_as<std::ranges::range_value_t<Range>, std::byte>);

/// Borrowed memory that a call may write.
class Bytes {
 public:
  constexpr Bytes() noexcept = default;
  constexpr Bytes(void* data, std::size_t size) noexcept : data_(data), size_(size) {}
  template <PlainRange Range>
    requires std::ranges::borrowed_range<Range> &&
             std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): Bytes is no range.
  constexpr Bytes(Range&& range) noexcept : Bytes(std::ranges::data(range), std::span(range).size_bytes()) {}

  std::byte* data() const noexcept { return static_cast<std::byte*>(data_); }
  constexpr std::size_t size() const noexcept { return size_; }
  constexpr bool empty() const noexcept { return size_ == 0; }
  std::span<std::byte> span() const noexcept { return {data(), size_}; }
  /// The first `count` bytes, and what follows them. `count` must not exceed `size()`.
  Bytes first(std::size_t count) const noexcept { return {data_, count}; }
  Bytes after(std::size_t count) const noexcept { return {data() + count, size_ - count}; }

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// Borrowed memory that a call only reads.
class ConstBytes {
 public:
  constexpr ConstBytes() noexcept = default;
  constexpr ConstBytes(const void* data, std::size_t size) noexcept : data_(data), size_(size) {}
  ConstBytes(Bytes bytes) noexcept : ConstBytes(bytes.data(), bytes.size()) {}
  template <PlainRange Range>
    requires(!std::same_as<std::remove_extent_t<Range>, char>)
  constexpr ConstBytes(const Range& range) noexcept
      : ConstBytes(std::ranges::data(range), std::span(range).size_bytes()) {}
  /// A string literal, without its NUL. Any other char array does not compile, as it is unclear how much
  /// of it is meant: give a size, or a `std::span` or `std::string_view` of it.
  template <std::size_t size>
  consteval ConstBytes(const char (&text)[size]) noexcept
      : data_(text), size_(size - (text[size - 1] == 0 ? 1 : 0)) {}

  const std::byte* data() const noexcept { return static_cast<const std::byte*>(data_); }
  constexpr std::size_t size() const noexcept { return size_; }
  constexpr bool empty() const noexcept { return size_ == 0; }
  std::span<const std::byte> span() const noexcept { return {data(), size_}; }
  ConstBytes first(std::size_t count) const noexcept { return {data_, count}; }
  ConstBytes after(std::size_t count) const noexcept { return {data() + count, size_ - count}; }

 private:
  const void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// The bytes of one plain object, such as a number or a header.
template <class T>
  requires std::is_trivially_copyable_v<T> && (!std::is_pointer_v<T>)
constexpr auto bytes_of(T& object) noexcept {
  return std::conditional_t<std::is_const_v<T>, ConstBytes, Bytes>(&object, sizeof object);
}

}  // namespace hawser
