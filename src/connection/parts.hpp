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

/// Tells the repeat of a half-done call from another call: by the place and size of its memory, and by
/// samples of the first `extent` bytes, since programs reuse a buffer for the next message.
template <class Part>
std::uint64_t fingerprint(std::span<const Part> list, std::uint64_t extent) {
  std::uint64_t hash = 0;
  const auto mix = [&](std::uint64_t word) { hash = ((hash << 5 | hash >> 59) ^ word) * 0x9e3779b97f4a7c15; };
  for (const Part& part : list) {
    mix(reinterpret_cast<std::uintptr_t>(part.data()));
    mix(part.size());
  }
  Parts<Part> parts(list);
  extent = std::min(extent, parts.left());
  const std::uint64_t gap = extent / 128 * 8;
  for (unsigned sample = 0; extent > 0; ++sample) {
    std::uint64_t word = 0;
    const std::size_t size = std::min<std::uint64_t>(extent, sizeof word);
    parts.gather({&word, size});
    mix(word);
    extent -= size;
    // The first words, where headers differ, are all taken, and so is the last.
    const std::uint64_t skipped = sample < 8 ? 0 : std::min(gap, extent - std::min(extent, sizeof word));
    parts.advance(skipped);
    extent -= skipped;
  }
  return hash;
}

}  // namespace hawser::core
