#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "link/link.hpp"
#include "link/shm/segment.hpp"

namespace hawser::link::shm {

/// The Unix socket between the two processes. A byte wakes the party that it names, a longer message brings
/// or takes back the file of a region, and the socket's end says that the peer has gone.
class Doorbell {
 public:
  Doorbell(os::Descriptor socket, Desk& ours, const Desk& theirs, std::function<void()> arm_control);

  void start(Host& host) { host_ = &host; }
  const std::shared_ptr<const os::Descriptor>& socket() const { return socket_; }
  /// Whether the peer runs as our user, and so may be given our Buffers.
  bool trusted() const { return trusted_; }

  void ring(Party party) const;
  /// Takes in what has come, and passes on what is for others than `listener`.
  void answer(std::optional<Party> listener);
  /// Null if the peer has not sent it.
  std::shared_ptr<const os::Mapping> find_region(std::uint64_t id);
  void shut() const;
  void report_violation(const char* what) const;

 private:
  void keep_or_drop_region(std::string_view id, const os::Descriptor& file);

  std::shared_ptr<const os::Descriptor> socket_;
  Desk& ours_;
  const Desk& theirs_;
  std::function<void()> arm_control_;
  bool trusted_;
  Host* host_ = nullptr;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const os::Mapping>> regions_;
};

}  // namespace hawser::link::shm
