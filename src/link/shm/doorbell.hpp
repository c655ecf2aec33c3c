#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "link/link.hpp"
#include "link/shm/segment.hpp"

namespace hawser::link::shm {

void end_nap(std::atomic<std::uint32_t>& word);

/// One of the peer's regions, as it is mapped here: read-only, against accidents, until a write needs more.
struct PeerRegion {
  bool allow_writing() { return writable || (writable = mapping.allow_writing()); }

  os::Mapping mapping;
  std::atomic<bool> writable{false};
};

/// The Unix socket between the two processes. A byte wakes the party that it names, a longer message brings
/// or takes back the file of a region, and the socket's end says that the peer has gone.
class Doorbell {
 public:
  /// `peers_words` are those on which the peer's receiver and sender nap.
  Doorbell(os::Descriptor socket, bool in_domain, Desk& ours, const Desk& theirs,
           std::array<std::atomic<std::uint32_t>*, 2> peers_words, std::function<void()> arm_control);

  void start(Host& host) { host_ = &host; }
  const std::shared_ptr<const os::Descriptor>& socket() const { return socket_; }
  /// Whether the two processes may map each other's Buffers just now. It takes some system calls.
  bool trusted() const;

  /// Wakes the party, if its word says that it sleeps or naps.
  void wake(Party party, std::atomic<std::uint32_t>& word) const;
  /// Takes in what has come, and passes on what is for others than `listener`.
  void answer(std::optional<Party> listener);
  /// Null if the peer has not sent it.
  std::shared_ptr<PeerRegion> find_region(std::uint64_t id);
  /// Unmaps the peer's regions, and takes no more.
  void drop_regions();
  void shut() const;
  bool peer_has_shut() const { return theirs_.shut.load() != 0; }
  void report_violation(const char* what) const;

 private:
  void ring(Party party) const;
  void keep_or_drop_region(std::string_view id, const os::Descriptor& file);

  std::shared_ptr<const os::Descriptor> socket_;
  Desk& ours_;
  const Desk& theirs_;
  std::array<std::atomic<std::uint32_t>*, 2> peers_words_;
  std::function<void()> arm_control_;
  bool in_domain_;
  Host* host_ = nullptr;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::shared_ptr<PeerRegion>> regions_;
  bool takes_regions_ = true;
};

}  // namespace hawser::link::shm
