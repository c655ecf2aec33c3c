#pragma once

#include <mutex>

#include "connection/attendant.hpp"
#include "connection/closing.hpp"
#include "connection/completions.hpp"
#include "connection/control.hpp"
#include "connection/receiver.hpp"
#include "connection/remote_memory.hpp"
#include "connection/sender.hpp"
#include "connection/status.hpp"
#include "handshake/established.hpp"

namespace hawser::core {

/// What a `Connection` owns: a link, and the parts that speak over it. It never moves.
class Session final : public link::Host {
  // Ahead of the parts, whose constructors read them.
  Status status_;
  handshake::Established established_;

 public:
  /// On the service thread.
  explicit Session(handshake::Established established);
  /// Does not wait: unless it was closed, the peer gets a reset.
  ~Session();

  Side& side(Direction direction);
  const Status& status() const { return status_; }
  bool inherited() const { return status_.inherited(); }
  link::Link& link() const { return *established_.link; }
  const link::Settings& settings() const { return established_.meeting.settings; }
  const link::Meeting& meeting() const { return established_.meeting; }
  const Path& path() const { return established_.path; }
  Statistics statistics() const;
  std::uint64_t signs_of_life() const;
  /// Changes whenever the program's own threads use the connection.
  std::uint64_t activity() const;

  void notify(link::Party party) override;
  void fail(const Error& error) override;
  /// Gives up at this end, from any thread that holds no lock of the link. Returns what calls now answer.
  Error halt(const Error& error);
  void note_peer_closed();
  void note_closing();
  void note_detached() { status_.set(Status::detached); }
  void note_parted() { status_.set(Status::parted); }
  /// The one teardown, after a close, a failure or neither.
  void release();

  /// Only once the status says `halted` or `closing`.
  Error why_halted() const;
  /// Only once it says anything at all. Not under `Control`'s lock.
  Error why_unusable();
  void wake_everyone();

  Control control;
  Sender sender;
  Receiver receiver;
  Completions completions;
  RemoteMemory remote_memory;
  Closing closing;
  Attendant attendant;

 private:
  mutable std::mutex link_mutex_;  // Keeps `release` from the calls that any thread may make at any time.
  link::Counts final_counts_;
};

Error peer_has_closed();

}  // namespace hawser::core
