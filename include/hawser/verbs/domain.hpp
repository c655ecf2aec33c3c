#pragma once

#include <infiniband/verbs.h>

#include <hawser/result.hpp>
#include <hawser/verbs/device.hpp>
#include <hawser/verbs/handle.hpp>

namespace hawser::verbs {

/// The peer of any queue pair in a domain can use the key of any region in it, and keys can be guessed. Give
/// peers that do not trust each other a domain each.
class ProtectionDomain : public Handle<ibv_pd> {
 public:
  static Result<ProtectionDomain> create(const Device& device);
  const Device& device() const noexcept;
};

}  // namespace hawser::verbs
