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

/// Owns a mapping, which is zeroed, page-aligned, committed as it is touched, and absent in a forked child.
class Mapping {
 public:
  Mapping() noexcept = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})), birth_(other.birth_) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(birth_, other.birth_);
    return *this;
  }
  ~Mapping();

  static Result<Mapping> anonymous(std::size_t size);
  /// The first `size` bytes of `file`, shared with whoever else maps it.
  static Result<Mapping> shared(int file, std::size_t size);

  std::span<std::byte> bytes() const noexcept { return bytes_; }
  std::byte* data() const noexcept { return bytes_.data(); }
  std::size_t size() const noexcept { return bytes_.size(); }

 private:
  static Result<Mapping> map(std::size_t size, int flags, int file);

  std::span<std::byte> bytes_;
  Birth birth_;
};

}  // namespace hawser::os
