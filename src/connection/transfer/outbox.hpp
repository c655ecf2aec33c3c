#pragma once

#include <deque>
#include <vector>

#include "connection/transfer/notice.hpp"
#include "link/link.hpp"

namespace hawser::core {

/// What waits for room in the control lane.
class Outbox {
 public:
  /// A request or a reply of the emulation. These keep their order.
  struct Job {
    Notice notice;
    ConstBytes payload;           ///< Follows the notice, in pieces.
    const void* owner = nullptr;  ///< Of the payload: a transfer or a grant.
    bool is_reply = false;
  };

  explicit Outbox(link::Outlet& outlet) : outlet_(outlet) {}

  /// Goes ahead of all jobs, even between the pieces of one.
  void post(const Notice& notice) { notices_.push_back(notice); }
  void queue(const Job& job);
  /// Sends what there is room for, up to about `budget` bytes of payload, and returns how many.
  std::uint64_t pump(std::int64_t budget);

  bool reads_from(const void* owner) const;
  /// Stops reading the owner's memory. Puts that have not begun shrink to nothing.
  void detach(const void* owner);
  void clear();

  bool empty() const { return notices_.empty() && jobs_.empty(); }
  std::size_t notices() const { return notices_.size(); }
  std::size_t replies() const { return replies_; }
  std::size_t requests() const { return jobs_.size() - replies_; }

 private:
  bool write(const Notice& notice, bool more);

  link::Outlet& outlet_;
  std::deque<Notice> notices_;
  std::deque<Job> jobs_;
  std::size_t replies_ = 0;
  bool begun_ = false;              // The first job's notice is out.
  std::vector<std::byte> rescued_;  // The rest of its payload, once detached.
};

}  // namespace hawser::core
