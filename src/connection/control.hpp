#pragma once

#include <atomic>
#include <mutex>

#include "connection/transfer/bulk_receives.hpp"
#include "connection/transfer/bulk_sends.hpp"
#include "connection/transfer/fences.hpp"
#include "connection/transfer/pings.hpp"
#include "connection/transfer/responder.hpp"

namespace hawser::core {

class Session;

/// The control lane and everything that runs over it, worked by whichever thread gets there first. The
/// public parts may be touched only within `with` or `locked`, unless they say otherwise.
class Control final : public Context {
 public:
  /// While one exists, its thread is waiting on this connection and does the work that it comes across, so
  /// the service thread need not be woken.
  class Helper {
   public:
    explicit Helper(Control& control);
    Helper(const Helper&) = delete;
    ~Helper();

    /// Does what is due. True if this thread has done any work since it last asked.
    bool help() {
      if (control_.due_.load(std::memory_order_relaxed) != 0) control_.serve();
      return std::exchange(worked_, false);
    }

   private:
    friend class Control;
    Control& control_;
    bool worked_ = false;
  };

  explicit Control(Session& session);

  /// Takes what has arrived and does what is due. Any thread.
  void serve();
  /// The service thread's turn, which it skips if another thread is at it.
  enum class Turn : std::uint8_t { skipped, idle, worked };
  Turn serve_unless_busy();
  /// Runs `change`, and then sends what it has made due.
  template <class Change>
  void with(Change change) {
    const std::lock_guard lock(mutex_);
    const Presence presence(*this);
    change();
    work(Effort::send);
  }
  /// The same for a step of a bulk message, and it also takes what has arrived. It leaves copying by this
  /// processor to the next turn, so that a run of such steps reaches the peer at once and keeps it busy.
  template <class Change>
  void briefly(Change change) {
    const std::lock_guard lock(mutex_);
    const Presence presence(*this);
    change();
    work(Effort::no_copying);
  }
  template <class Look>
  auto locked(Look look) {
    const std::lock_guard lock(mutex_);
    return look();
  }

  /// The link has something for us. False if no thread is about to see to it.
  bool prompt();
  /// Whether the last turn ran out of budget.
  bool has_backlog() const { return (due_.load(std::memory_order_relaxed) & backlog) != 0; }
  /// Rises when one of the program's threads does work here.
  std::uint64_t turns_by_program() const { return turns_by_program_.get(); }

  /// Only once the status says `peer_closed`.
  bool peer_read_everything(std::uint64_t tally) const {
    return goodbye_.id == tally && goodbye_.offset == 0;
  }
  std::uint64_t items_sent_by_peer() const { return goodbye_.size; }
  /// Ends whatever is left, after the link is gone.
  void dismantle();

  Grants grants{*this};
  Initiator initiator{*this};
  Fences fences;
  BulkSends sends{*this, grants, initiator};
  BulkReceives receives;
  Pings pings{*this};

 private:
  enum Due : unsigned { notified = 1, backlog = 2 };
  enum class Effort : std::uint8_t { send, no_copying, everything };
  /// Marks this thread as holding the lock.
  struct Presence {
    explicit Presence(const Control& control);
    ~Presence();
  };

  void fault(const Error& error) override;
  void wake() override;
  void complete(Completion completion) override;

  bool work(Effort effort);
  bool receive_all();
  void take_piece(link::Record record, Bytes destination);
  void handle(const Notice& notice);
  void end_everything(const Error& cause);

  Session& session_;
  link::Inlet& inlet_;
  Responder responder_{*this, grants};
  std::size_t most_notices_;
  std::mutex mutex_;
  std::atomic<unsigned> due_{0};
  os::Counter turns_by_program_;
  bool faulted_ = false;
  Notice goodbye_;
};

}  // namespace hawser::core
