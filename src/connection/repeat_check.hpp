#pragma once

#include <optional>

#include "connection/parts.hpp"
#include "os/hash.hpp"

namespace hawser::core {

/// Tells the repeat of a half-done call from another call, by a hash of every byte that earlier calls moved.
/// Each byte is hashed once as its call stops, and once more by the call that finishes.
class RepeatCheck {
 public:
  /// The first `moved` bytes of `list` have moved, and the memory now goes back to the program.
  template <class Part>
  void note(std::span<const Part> list, std::uint64_t moved, std::uint64_t seed) {
    seed_ = seed;
    place_ = Parts(list).front().data();
    if (moved <= size_) return;
    if (!hash_) hash_.emplace(seed);
    add(*hash_, list, std::exchange(size_, moved), moved);
  }

  /// Whether a call with `list` may carry on after `moved` bytes. It still has to pass `matches` at its end.
  /// Memory at another address is seldom a repeat, so that is checked now, before more bytes move.
  template <class Part>
  bool admits(std::span<const Part> list, std::uint64_t moved) const {
    return size_ == moved && (Parts(list).front().data() == place_ || matches(list));
  }

  /// Whether `list` begins with the bytes that were noted.
  template <class Part>
  bool matches(std::span<const Part> list) const {
    if (!hash_) return true;
    os::Hash again(seed_);
    add(again, list, 0, size_);
    return again.digest() == hash_->digest();
  }

  bool empty() const { return size_ == 0; }

 private:
  template <class Part>
  static void add(os::Hash& hash, std::span<const Part> list, std::uint64_t from, std::uint64_t to) {
    Parts parts(list);
    parts.advance(std::min(from, parts.left()));
    for (std::uint64_t left = std::min(to - from, parts.left()); left > 0;) {
      const std::size_t size = std::min<std::uint64_t>(left, parts.front().size());
      hash.add(parts.front().first(size));
      parts.advance(size);
      left -= size;
    }
  }

  std::optional<os::Hash> hash_;
  std::uint64_t size_ = 0;
  std::uint64_t seed_ = 0;
  const std::byte* place_ = nullptr;
};

}  // namespace hawser::core
