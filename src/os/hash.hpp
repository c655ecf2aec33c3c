#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <hawser/bytes.hpp>

namespace hawser::os {

using Digest = std::array<std::uint64_t, 2>;

/// A running 128-bit hash (XXH3). It tells bytes that differ by accident apart, not by design.
class Hash {
 public:
  explicit Hash(std::uint64_t seed);
  Hash(Hash&& other) noexcept;
  Hash& operator=(Hash&& other) noexcept;
  ~Hash();

  Hash& add(ConstBytes bytes);
  Digest digest() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hawser::os
