#include "simulated/seeded/party.hpp"

#include <cstring>

#include "os/readiness.hpp"

namespace hawser::seeded {

void check(bool holds, std::string_view promise) {
  if (!holds) machine::fail(fmt::format("it is not so that {}", promise));
}

bool same(ConstBytes left, ConstBytes right) {
  return left.size() == right.size() &&
         (left.empty() || std::memcmp(left.data(), right.data(), left.size()) == 0);
}

void scribble(Bytes bytes) {
  if (!bytes.empty()) std::memset(bytes.data(), 0xdd, bytes.size());
}

void Party::bear(const Error& error) const {
  const bool is_an_end =
      error == Errc::connection_reset || error == Errc::aborted || error == Errc::broken_pipe;
  if (!harmed || !is_an_end) machine::fail("a call failed without cause: " + error.message());
}

Buffer Party::make_buffer(Random& random, std::size_t size) {
  if (size == 0) return {};
  if (one_in(random, connection.path().transport == Transport::shm ? 2 : 16))
    return Buffer::allocate(size).value();
  const auto memory = std::make_shared<std::string>(size, 0);
  owners.push_back(memory);
  return Buffer::wrap(*memory, memory).value();
}

ConstBytes Party::altered(Random& random, ConstBytes original) {
  Scratch& copy = alterations.emplace_back(original.data(), original.data() + original.size());
  if (!copy.empty()) copy[random.below(copy.size())] ^= std::byte{1};
  return copy;
}

bool Party::start(const std::function<Result<void>(std::uint64_t)>& start,
                  std::function<void(const Result<std::uint64_t>&)> ended) {
  const std::uint64_t tag = ++last_tag;
  pending.emplace(tag, std::move(ended));
  const Result<void> outcome = start(tag);
  if (outcome) return ++outstanding, true;
  check(pending.erase(tag) == 1, "an error starts nothing");
  if (!outcome.is(Errc::withdrawn)) bear(outcome.error());
  return outcome.is(Errc::withdrawn);
}

void Party::retire(Scratch memory) { scribble(retired.emplace_back(std::move(memory))); }

Caller::Caller(Party& party, Direction direction, Random& random)
    : party_(party), direction_(direction), random_(random), way_(static_cast<Way>(random.below(5))) {
  if (way_ != Way::poller) return;
  poller_ = Poller::create(std::chrono::microseconds(random.below(2) * 5)).value();
  poller_->add(party.connection, direction, 0).value();
}

Deadline Caller::deadline(unsigned round) {
  if (way_ == Way::blocking || (way_ == Way::deadlines && round > 5)) return forever;
  if (way_ == Way::turns) return one_turn;
  return way_ == Way::deadlines ? hasty() : no_wait;
}

void Caller::wait(bool call_again) {
  if (way_ == Way::turns && call_again) return machine::pass();
  Event event;
  if (way_ == Way::poller) poller_->wait({&event, 1}).value();
  if (way_ == Way::descriptor || way_ == Way::turns)
    os::await_readable(party_.connection.descriptor(direction_).value(), -1, machine::Time::max());
}

}  // namespace hawser::seeded
