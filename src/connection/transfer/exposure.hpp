#pragma once

#include <atomic>
#include <functional>

#include "connection/transfer/notice.hpp"
#include "memory/lease.hpp"

namespace hawser::core {

/// A range of ours that is open to the peer, for the user or for one bulk message.
struct Exposure {
  /// Lets go of the memory if the peer can no longer touch it, and says whether it has.
  bool try_to_close();

  Target target;
  Bytes range;
  Access access{};
  memory::Hold hold;
  std::unique_ptr<link::Opening> opening;
  std::function<void()> when_closed;
  std::atomic<bool> closed{false};  ///< Any thread may read this one.
};

/// Takes over an exposure whose connection has ended while the peer was in the middle of writing to it, and
/// keeps its Buffer busy until that peer has finished or died.
void close_in_background(std::shared_ptr<Exposure> exposure);

}  // namespace hawser::core
