#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <hawser/bytes.hpp>
#include <hawser/result.hpp>
#include <hawser/transport.hpp>

#include "link/record.hpp"

// The seam between connections and transports. Nothing here blocks, and nothing on the data path allocates.

namespace hawser::link {

/// A link has two lanes each way, with separate windows, so unread data never holds up control records.
enum class Lane : std::uint8_t { data, control };

/// Who may be waiting: for a data record, for room in the data lane (or `delivered`), or for either in the
/// control lane.
enum class Party : std::uint8_t { receiver, sender, control };

/// The sending end of a lane. One thread at a time uses it, while others use the rest of the link.
class Outlet {
 public:
  /// The longest record that `reserve` takes.
  std::size_t max_record() const { return max_record_; }

  /// Room for one record, aligned to 8 bytes, or null. Before it refuses, it looks for returned credit and
  /// sends whatever is held. A reservation that is never committed costs nothing.
  virtual std::byte* reserve(std::size_t size) = 0;
  /// Sends the first `used` bytes of the last reservation. Unless `more`, they and all before them go out
  /// with no further call. On a link that has failed they are dropped. `Mark::end` and `Mark::withdrawal` are
  /// empty and need no reservation: the window keeps room for one of each.
  virtual void commit(std::size_t used, Mark mark, bool more) = 0;
  /// Where the next record goes. One reservation can serve two records, if it covers both and the second's
  /// header; it may then exceed `max_record`, though neither record may.
  virtual std::byte* next_room() = 0;
  /// Both of those, for a `Mark::whole` record. False for no room. A link may have a short cut.
  virtual bool send_whole(ConstBytes message, bool more);

  /// Sends some first part of `bytes` under a divisible mark, and returns its length: 0 for no room.
  /// `more` applies to the last byte of `bytes`.
  virtual std::size_t pour(ConstBytes bytes, Mark mark, bool more);

 protected:
  explicit Outlet(std::size_t max_record) : max_record_(max_record) {}
  ~Outlet() = default;

 private:
  std::size_t max_record_;
};

/// The receiving end of a lane. One thread at a time uses it, while others use the rest of the link.
class Inlet {
 public:
  /// The oldest record, which stays where it is until `release`. With none in hand it looks for more, for
  /// all parties, and sends what the link was merging. Called again before `release`, it gives the same.
  /// A link that has to copy anyway may put a divisible record at the start of `destination`.
  virtual Record peek(Bytes destination) = 0;
  /// As `peek`, but it may overlook what makes the link's descriptor readable.
  virtual Record peek_in_hand() { return peek({}); }
  virtual void release() = 0;
  /// What `take_whole` answers in place of a size.
  static constexpr std::ptrdiff_t no_record = -1;
  static constexpr std::ptrdiff_t other_record = -2;
  /// Both of those, if the oldest record is `Mark::whole` and fits. A link may have a short cut.
  virtual std::ptrdiff_t take_whole(Bytes room);

  /// False if `peek` would have to ask the kernel or the device.
  virtual bool more_in_hand() { return true; }
  /// The mark of the oldest record that is in hand and not released. Unlike the rest, any thread may ask.
  virtual Mark oldest_mark() = 0;

 protected:
  ~Inlet() = default;
};

/// What a link tells its connection, from any thread and under any lock of its own. Neither call comes
/// back into the link.
class Host {
 public:
  /// That party may be able to progress. Due whenever one thread finds something for another.
  virtual void notify(Party party) = 0;
  /// The link is dead; whatever arrived before can still be peeked. The code is `connection_reset`
  /// (whichever way the peer, its host or the device went) or `protocol`. Only the first call counts.
  virtual void fail(const Error& error) = 0;

 protected:
  ~Host() = default;
};

class Remote;

struct Counts {
  std::uint64_t work_requests = 0;
  std::uint64_t bytes_sent_without_copy = 0;
};

/// Carries records to one peer. Any thread may call it. Destroying it ends it as `shut` does.
class Link {
 public:
  virtual ~Link() = default;

  virtual Outlet& outlet(Lane lane) = 0;
  virtual Inlet& inlet(Lane lane) = 0;
  /// Called once, on the service thread, before any record is sent or sought. `host` outlives the link.
  virtual void start(Host& host) = 0;

  /// The same for the link's whole life. Sleepers of all parties share it.
  virtual int descriptor() const = 0;
  /// Prepares for `party` to sleep; the caller looks once more before it does. Takes in what made
  /// `descriptor` readable and sends what the link was merging. From here on, anything new for that party
  /// or for `Party::control` makes `descriptor` readable or, where another thread takes it in, is notified.
  ///
  /// The service thread arms `Party::control` within milliseconds of `descriptor` turning readable, so
  /// that is also where a link does what must happen while the program is elsewhere.
  virtual void arm(Party party) = 0;

  /// A quicker way than `arm` and `descriptor` for a thread that waits for this link alone. False if there is
  /// none just now. After its last look the caller naps, which ends with anything new for that party or for
  /// `Party::control`, with `rouse` from any thread, or after `longest`. A peer can prevent all but the last.
  virtual bool arm_for_nap(Party /*party*/) { return false; }
  virtual void nap(Party /*party*/, std::chrono::nanoseconds /*longest*/) {}
  virtual void rouse(Party /*party*/) {}

  /// Whether kernel threads do the work that an adapter would.
  virtual bool needs_our_cores() const { return false; }

  /// Sends whatever is held, and says whether the peer's host holds every record of the lane. A link
  /// may notify `Party::sender` when that changes; it is asked again on a timer in any case.
  virtual bool delivered(Lane lane) = 0;
  /// Asks the peer's host, not its program, for a sign of life. True if one came since the last call.
  virtual bool probe() = 0;
  /// A count that rises whenever the peer's host acknowledges or sends something.
  virtual std::uint64_t signs_of_life() { return 0; }
  /// The option `keepalive` has changed, and with it the pace of `probe`. On the service thread.
  virtual void set_keepalive(std::chrono::nanoseconds /*keepalive*/) {}
  /// Stops all traffic, so that the peer's link fails promptly. What it holds already it keeps, and records
  /// that have arrived here can still be peeked. Other threads may be in calls. May be repeated.
  virtual void shut() = 0;

  /// Null: the emulation serves everything.
  virtual Remote* remote() { return nullptr; }

  /// All but `passed_over`.
  virtual Path path() const = 0;
  virtual Counts counts() const = 0;
};

}  // namespace hawser::link
