#pragma once

#include <cstddef>

#include <hawser/bytes.hpp>
#include <hawser/verbs/memory.hpp>

namespace hawser::link::rdma {

/// What this process may still pin; `SIZE_MAX` if it has no limit.
std::size_t lockable_bytes();

/// Registers the program's memory, unless that would leave too little for the rings of new connections.
Result<verbs::MemoryRegion> pin_sparingly(const verbs::ProtectionDomain& domain, Bytes bytes,
                                          verbs::Access access);

}  // namespace hawser::link::rdma
