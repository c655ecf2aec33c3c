#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>

#include <hawser/hawser.hpp>

#include "simulated/machine/scheduler.hpp"
#include "simulated/seeded/marks.hpp"
#include "support/traffic.hpp"

namespace hawser::seeded {

using test::Random;
using test::Scratch;
using namespace std::chrono_literals;

void check(bool holds, std::string_view promise);
bool same(ConstBytes left, ConstBytes right);
void scribble(Bytes bytes);
inline bool one_in(Random& random, std::size_t count) { return random.below(count) == 0; }
inline bool unfinished(const auto& result) {
  return result.is(Errc::would_block) || result.is(Errc::timed_out);
}

/// A message or a write, and what became of it.
struct Item {
  ConstBytes bytes;
  ConstBytes header;
  bool may_withdraw =
      false;  ///< Then no other item has its size, so the receiver can tell that it is missing.
  /// Its sender may come back with other contents. `bytes` and `header` are then those of its latest call.
  bool careless = false;
  bool refills = false;  ///< It differs from the item before it in one byte, and goes from the same Buffer.
  Scratch taken;         ///< Of a careless item, which can be judged only once it is whole.
  Scratch header_taken;
  std::size_t puts_before = 0;
  bool sent = false;
  bool withdrawn = false;
  bool seen = false;  ///< Its receiver has begun to take it.
  bool delivered = false;
  bool discarded = false;
};

/// One direction of a connection.
struct Flow {
  bool is_stream = false;
  bool ends_by_close = false;
  std::vector<Item> items;
  std::size_t flushed = 0;  ///< Items that a successful flush or close has covered.
  std::size_t flushed_before_last_answer = 0;
  bool sender_ended = false;
  bool confirmed = false;            ///< By `close_together`.
  std::optional<Error> last_answer;  ///< What stopped the receiver.
};

struct Put {
  std::size_t offset;
  ConstBytes bytes;
};

/// One end of a connection, with a thread for each of its three directions.
struct Party {
  /// The exposed Buffer holds a counter, then bytes to get, then room for puts.
  static constexpr std::size_t counter_size = 8;
  static constexpr std::size_t readable_size = 48 << 10;
  static constexpr std::size_t exposed_size = 160 << 10;

  /// Whether a call succeeded. Only a connection that the story has harmed may fail.
  template <class T>
  bool sound(const Result<T>& result) const {
    if (!result) bear(result.error());
    return result.has_value();
  }
  void bear(const Error& error) const;
  /// The program is about to break a rule, for which the connection may fail.
  void misbehave() { harmed = peer->harmed = true; }
  /// Lasting bytes that differ from `original` in one place.
  ConstBytes altered(Random& random, ConstBytes original);
  /// Of any kind of memory. Its owner is watched, so that a leak shows.
  Buffer make_buffer(Random& random, std::size_t size);
  /// Runs `start` with a new tag. If it succeeds, `ended` must be called exactly once.
  bool start(const std::function<Result<void>(std::uint64_t tag)>& start,
             std::function<void(const Result<std::uint64_t>&)> ended);
  /// The library has handed this memory back, and must never touch it again.
  void retire(Scratch memory);

  std::string name;
  Connection connection;
  Party* peer = nullptr;
  bool harmed = false;
  Flow out;

  Buffer exposed;
  Grant grant;
  RemoteHandle handle;  ///< The peer's.
  std::vector<Put> puts;
  std::uint64_t sure_additions = 0;
  std::uint64_t possible_additions = 0;

  std::map<std::uint64_t, std::function<void(const Result<std::uint64_t>&)>> pending;
  std::uint64_t last_tag = 0;
  std::int64_t outstanding = 0;
  bool sending = true;
  bool receiving = true;
  bool reaching = true;
  bool left_an_operation = false;  ///< One that timed out may still take effect.
  bool leaves_early = false;
  bool closing = false;
  bool told_of_close = false;  ///< By `completions`.

  std::vector<Scratch> retired;
  std::vector<Scratch> alterations;
  std::vector<std::weak_ptr<const void>> owners;
};

/// A thread's way of waiting: without limit, by short deadlines, on a descriptor, in turns or in a Poller.
class Caller {
 public:
  Caller(Party& party, Direction direction, Random& random);

  /// Repeats `call`, which takes a deadline, until it has an answer.
  auto persist(std::string_view activity, auto call) {
    machine::note(activity);
    for (unsigned round = 0;; ++round) {
      auto result = call(deadline(round));
      if (!unfinished(result)) return result;
      mark(Mark::resumed);
      wait(result.call_again());
    }
  }

  /// One that may well pass.
  Deadline hasty() { return std::chrono::microseconds(random_.size(200)); }

 private:
  enum class Way : std::uint8_t { blocking, deadlines, descriptor, turns, poller };

  Deadline deadline(unsigned round);
  void wait(bool call_again);

  Party& party_;
  Direction direction_;
  Random& random_;
  Way way_;
  std::optional<Poller> poller_;
};

void send_all(Party& party, Random random);
void receive_all(Party& party, Random random);
/// Reaches the peer's memory, and takes the completions of all three threads.
void reach_and_complete(Party& party, Random random);

}  // namespace hawser::seeded
