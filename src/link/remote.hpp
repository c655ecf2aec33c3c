#pragma once

#include <array>
#include <memory>

#include <hawser/remote.hpp>

#include "memory/region.hpp"

// A link's own way to reach the peer's memory. Whatever it refuses is emulated over the control lane, so it
// may refuse anything. Ranges, rights and alignment are checked before it is asked.

namespace hawser::link {

/// What the peer's link needs to reach an opened range. It travels in handles and notices.
struct Key {
  std::array<std::uint64_t, 4> words{};  ///< All zero for none.

  explicit operator bool() const { return (words[0] | words[1] | words[2] | words[3]) != 0; }
};

/// A range that the peer can reach. It may outlive its link, and is destroyed only after `close` said true.
class Opening {
 public:
  virtual ~Opening() = default;

  /// Works for a peer that learns it from any record committed after `open` returned.
  virtual Key key() const = 0;
  /// Whether it works yet for one that learns it by any other road. Soon true, unless the link fails.
  virtual bool live() { return true; }
  /// True if the key is shared with other openings, so that `close` cannot stop its use. The peer's library
  /// is then asked to stop first.
  virtual bool shared() const { return false; }
  /// Withdraws the key, and says whether the peer can no longer touch the range. Repeated until it can't.
  /// The link notifies `Party::control` if it learns of that; it is asked again on a timer in any case.
  virtual bool close() = 0;
};

enum class Verb : std::uint8_t { get, put, fetch_add, compare_swap };

struct Operation {
  Verb verb = Verb::get;
  Key key;
  std::uint64_t offset = 0;  ///< In the opened range.
  /// For an atomic operation, 8 bytes of ordinary memory that get the old value, and last until it finishes.
  Bytes local;
  memory::Region* region = nullptr;  ///< That of `local`; null for ordinary memory.
  std::uint64_t operand = 0;         ///< The addend, or the expected value.
  std::uint64_t desired = 0;
  bool vast = false;  ///< Its transfer is larger than a processor's cache.
};

enum class Start : std::uint8_t {
  finished,
  posted,   ///< It will be counted by `finished`.
  full,     ///< Not now. The link notifies `Party::control` when there may be room.
  refused,  ///< Not this one, and nothing was done.
  revoked,  ///< The key is dead.
};

class Remote {
 public:
  /// Makes the region usable here, and remembers the outcome, so that asking again is cheap. Any thread
  /// calls it, with no lock held, before the region appears in a call below; it may take long.
  virtual Result<void> pin(memory::Region& region) = 0;

  /// For a link that is `mapped`: the program's own short cut, which runs beside the calls below. For an
  /// atomic operation `local` holds two words, the operand and the desired value, and the first gets the old
  /// value. False if nothing was done, for whatever reason.
  virtual bool do_at_once(Verb /*verb*/, const Key& /*key*/, std::uint64_t /*offset*/, Bytes /*local*/) {
    return false;
  }

  // The rest is called by one thread at a time.

  /// Null if the link cannot, and then the emulation serves. `range` is not empty. Atomics by a device are
  /// wanted only for `Access::device_atomic`.
  virtual std::unique_ptr<Opening> open(memory::Region& region, Bytes range, Access access) = 0;

  /// Whether the peer's memory is mapped, so that a processor does each operation within `start`. Only such
  /// a link is given ordinary memory to get or put.
  virtual bool mapped() const = 0;
  /// The most that one operation moves.
  virtual std::size_t max_operation() const = 0;

  /// `more` promises another start, or a `finished`, at once.
  virtual Start start(const Operation& operation, bool more) = 0;
  /// Posts what is held, and returns how many posted operations have finished, in order, since the link
  /// began. A put has finished when its bytes are in the peer's memory. The link notifies `Party::control`
  /// when the count rises. An operation that fails is never counted, and fails the link.
  virtual std::uint64_t finished() = 0;
  /// After `Link::shut`: lets go of the peer's memory, and says whether the device has let go of all of ours.
  /// Asked again on a timer.
  virtual bool quiet() = 0;

 protected:
  ~Remote() = default;
};

}  // namespace hawser::link
