#pragma once

#include <infiniband/verbs.h>

#include "connection/transfer/notice.hpp"
#include "link/shm/segment.hpp"
#include "support/suite.hpp"

// The program is pointed at a transport as the conformance suite is. A suite whose name begins with Shm, Tcp
// or Rdma is for that one alone.

namespace hawser::test {

using link::Lane;
using link::Mark;
using Words = std::vector<std::uint64_t>;

/// A real connection, the victim, whose peer is a bare link in the test's hands. Both have the smallest
/// window.
class RawPeer : link::Host {
 public:
  explicit RawPeer(Options of_victim = {});
  RawPeer(const RawPeer&) = delete;
  ~RawPeer();

  link::Link& link() const { return *link_; }
  /// Waits for room. Does nothing once the victim has ended the link.
  void put(Lane lane, Mark mark, ConstBytes payload);
  void put(const core::Notice& notice) { put(Lane::control, Mark::notice, bytes_of(notice)); }
  /// Waits for the next record.
  std::pair<Mark, std::string> take(Lane lane, Where where = Where::current());
  /// The victim's handle for a range that the test pretends to have opened.
  RemoteHandle handle_for(const core::Target& target, std::size_t size);

  /// On shared memory, before anything is sent: all of it, and a ring that leads to or from the victim.
  Bytes shared_memory() const;
  link::shm::Ring ring(bool to_victim, Lane lane) const;

  Connection victim;

 private:
  void notify(link::Party /*party*/) override {}
  void fail(const Error& /*error*/) override { failed_ = true; }

  std::atomic<bool> failed_{false};
  std::unique_ptr<link::Link> link_;
  std::byte* first_ring_ = nullptr;
};

/// While it lives, it is shown each RDMA notice that this thread posts, and may change it.
class NoticeTap {
 public:
  explicit NoticeTap(std::function<void(std::uint32_t& notice)> look);
  NoticeTap(const NoticeTap&) = delete;
  ~NoticeTap();

  /// Due before the first connection.
  static void install();
};

/// Waits until the service thread stays asleep.
void expect_calm_service_thread(Where where = Where::current());

}  // namespace hawser::test
