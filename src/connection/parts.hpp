#pragma once

#include <algorithm>
#include <span>

#include <hawser/bytes.hpp>

#include "os/copy.hpp"

namespace hawser::core {

using os::copy_bytes;

/// A position in a gather or scatter list of `Bytes` or `ConstBytes`.
template <class Part>
class Parts {
 public:
  explicit Parts(std::span<const Part> parts) : parts_(parts) {
    for (const Part& part : parts) left_ += part.size();
    size_ = left_;
    advance(0);
  }

  std::uint64_t left() const { return left_; }
  bool at_start() const { return left_ == size_; }
  /// The contiguous bytes at the position; empty only at the end.
  Part front() const { return front_; }

  /// How far it is, up to `limit`, to the next later part that has `limit` bytes or more.
  std::size_t distance_to_long_part(std::size_t limit) const {
    std::size_t distance = front_.size();
    for (auto part = parts_.begin(); distance < limit && part != parts_.end() && part->size() < limit; ++part)
      distance += part->size();
    return std::min(distance, limit);
  }

  void advance(std::uint64_t count) {
    left_ -= count;
    while (count >= front_.size() && !parts_.empty()) {
      count -= front_.size();
      front_ = parts_.front();
      parts_ = parts_.subspan(1);
    }
    front_ = front_.after(count);
  }

  void gather(Bytes to) {
    while (!to.empty()) {
      const std::size_t size = std::min(to.size(), front_.size());
      copy_bytes(to.data(), front_.data(), size);
      to = to.after(size);
      advance(size);
    }
  }

  /// Bytes that a link has already put in their place are only stepped over. `from` begins the last
  /// `message_left` bytes of a message.
  void scatter(ConstBytes from, std::uint64_t message_left) {
    while (!from.empty()) {
      const std::size_t size = std::min(from.size(), front_.size());
      if (from.data() != front_.data())
        os::copy_to_front(front_, from.first(size), std::min(left_, message_left));
      from = from.after(size);
      advance(size);
    }
  }

 private:
  std::span<const Part> parts_;
  Part front_;
  std::uint64_t size_ = 0;
  std::uint64_t left_ = 0;
};

}  // namespace hawser::core
