#pragma once

#include <string_view>
#include <utility>

#include <hawser/result.hpp>

#include "os/fork.hpp"
#include "os/standard_descriptors.hpp"

namespace hawser::os {

/// Owns a file descriptor, which is never 0, 1 or 2 and which a forked child does not keep.
class Descriptor {
 public:
  Descriptor() noexcept = default;
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)), birth_(other.birth_) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    std::swap(birth_, other.birth_);
    return *this;
  }
  ~Descriptor();

  /// Owns what `system_call` returns. A negative answer becomes an error that begins with `action`.
  template <class SystemCall>
  static Result<Descriptor> open(std::string_view action, SystemCall system_call) {
    const auto no_fork = delay_fork();
    const StandardDescriptorGuard guard;
    Descriptor opened = own(system_call(), no_fork);
    if (!opened) return failure_to_open(action, errno);
    return opened;
  }
  /// For one that was opened under `delay_fork`, which is still held. Empty, with errno set, if `number` is
  /// negative or cannot be moved off 0 to 2.
  static Descriptor own(int number, const std::shared_lock<std::shared_mutex>& no_fork);

  int get() const noexcept { return number_; }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  explicit Descriptor(int number) noexcept : number_(number) {}
  static Error failure_to_open(std::string_view action, int number);

  int number_ = -1;
  Birth birth_;
};

}  // namespace hawser::os
