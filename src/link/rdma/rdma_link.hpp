#pragma once

#include <memory>

#include "link/link.hpp"
#include "link/rdma/end.hpp"
#include "os/descriptor.hpp"

namespace hawser::link::rdma {

/// `end` is connected, with its receives posted and nothing outstanding. `socket` carried the hello.
std::unique_ptr<Link> make_link(std::unique_ptr<End> end, os::Descriptor socket);

}  // namespace hawser::link::rdma
