#pragma once

#include "connection/handles.hpp"

namespace hawser::test {

/// A well-formed handle that no `expose` has made.
inline RemoteHandle forged_handle(std::uint64_t connection_mark, const core::Target& target, std::size_t size,
                                  Access access) {
  const auto exposure = std::make_shared<core::Exposure>();
  exposure->target = target;
  exposure->range = {nullptr, size};
  exposure->access = access;
  exposure->closed = true;
  return core::Handles::make_grant(connection_mark, {nullptr, exposure}).handle();
}

}  // namespace hawser::test
