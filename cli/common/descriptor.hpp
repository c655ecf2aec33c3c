#pragma once

#include <poll.h>
#include <unistd.h>

#include <span>
#include <utility>

#include <hawser/bytes.hpp>
#include <hawser/deadline.hpp>

namespace hawser::cli {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) noexcept : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const noexcept { return number_; }

 private:
  int number_;
};

/// False if the deadline passes before any of the events.
bool wait_for(std::span<pollfd> events, Deadline deadline = forever);
bool wait_for(int descriptor, short events, Deadline deadline = forever);

/// Writes everything, also to a non-blocking descriptor, or throws "`action`: why not".
void write_all(int descriptor, ConstBytes bytes, std::string_view action);

}  // namespace hawser::cli
