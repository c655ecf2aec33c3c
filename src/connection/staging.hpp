#pragma once

#include <deque>

#include "connection/transfer/bulk_receives.hpp"

namespace hawser::core {

class Session;

/// Feeds a bulk message to a receiver that names no Buffer for it. The message lands, a window at a time,
/// in one of two Buffers of ours, while the receiver reads the other.
class Staging {
 public:
  explicit Staging(Session& session) : session_(session) {}

  void begin(std::shared_ptr<BulkReceive> message);
  /// The next bytes, which stay until the next call, or none yet. They may be at the start of `destination`.
  Result<ConstBytes> next(Bytes destination);
  /// Whether `next` would progress.
  bool ready() const { return landings_.empty() || landings_.front().landing->outcome.known(); }
  bool untouched() const { return requested_ == 0; }
  void end();
  void release() { buffers_ = {}; }

 private:
  struct Chunk {
    Buffer buffer;
    std::shared_ptr<Landing> landing;
  };

  Result<void> request();

  Session& session_;
  std::shared_ptr<BulkReceive> message_;
  std::uint64_t requested_ = 0;
  std::deque<Chunk> landings_;
  std::array<Buffer, 2> buffers_;
  std::size_t turn_ = 0;
};

}  // namespace hawser::core
