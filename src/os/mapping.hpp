#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <hawser/result.hpp>

#include "os/fork.hpp"

namespace hawser::os {

std::size_t page_size();

/// Refuses `size` bytes more if they would take the last of a limited address space. Small allocations have
/// no way to fail, so they need some left, or a new connection could end the process and all the others with
/// it.
Result<void> check_address_space(std::size_t size);

/// What a forked child finds of a mapping. One that it can read shows the parent's later writes too.
enum class InChild : std::uint8_t { absent, readable };

/// Owns a mapping, which is zeroed, page-aligned and committed as it is touched.
class Mapping {
 public:
  Mapping() noexcept = default;
  Mapping(Mapping&& other) noexcept
      : bytes_(std::exchange(other.bytes_, {})), birth_(other.birth_), in_child_(other.in_child_) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(birth_, other.birth_);
    std::swap(in_child_, other.in_child_);
    return *this;
  }
  ~Mapping();

  static Result<Mapping> anonymous(std::size_t size, InChild in_child = InChild::absent);
  /// The first `size` bytes of `file`, shared with whoever else maps it.
  static Result<Mapping> shared(int file, std::size_t size, InChild in_child = InChild::absent);
  /// The same, but read-only until `allow_writing` has succeeded.
  static Result<Mapping> shared_read_only(int file, std::size_t size);
  [[nodiscard]] bool allow_writing() const;

  std::span<std::byte> bytes() const noexcept { return bytes_; }
  std::byte* data() const noexcept { return bytes_.data(); }
  std::size_t size() const noexcept { return bytes_.size(); }

 private:
  static Result<Mapping> map(std::size_t size, int protection, int flags, int file, InChild in_child);

  std::span<std::byte> bytes_;
  Birth birth_;
  InChild in_child_ = InChild::absent;
};

}  // namespace hawser::os
