#pragma once

#include <memory>

namespace hawser {

/// Connections whose peers trust each other. Those that are given one `Domain` in their options share the
/// registrations of Buffers even on an RDMA device without memory windows, where a peer can then reach
/// whatever is open to the others. In shared memory, two ends that each have a `Domain` map each other's
/// allocated Buffers whatever their users and namespaces. Copies name the same domain.
class Domain {
 public:
  Domain() : identity_(std::make_shared<char>()) {}

  const std::shared_ptr<const void>& identity() const noexcept { return identity_; }

 private:
  std::shared_ptr<const void> identity_;
};

}  // namespace hawser
