#include "os/hash.hpp"

// Compiled in, so that programs need no further library to link with.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace hawser::os {

struct Hash::State : XXH3_state_t {};

Hash::Hash(std::uint64_t seed) : state_(std::make_unique<State>()) {
  XXH3_128bits_reset_withSeed(state_.get(), seed);
}
Hash::Hash(Hash&& other) noexcept = default;
Hash& Hash::operator=(Hash&& other) noexcept = default;
Hash::~Hash() = default;

Hash& Hash::add(ConstBytes bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Digest Hash::digest() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return {hash.low64, hash.high64};
}

}  // namespace hawser::os
