// A peer that lies about lengths, credits or keys loses its own connection and nothing else.

#include <sys/socket.h>

#include "link/rdma/notice.hpp"
#include "link/tcp/frame.hpp"
#include "peers/liar.hpp"

namespace hawser::test {
namespace {

using core::Kind;
using core::Notice;
constexpr std::uint64_t range_size = Liar::range_size;
constexpr Access every_right = Access::read | Access::write | Access::atomic;

TEST(AnyLiar, AboutTheLengthOfAMessage) {
  struct Lie {
    std::vector<std::pair<Mark, Words>> records;
    std::string_view reason;
  };
  for (const Lie& lie :
       std::vector<Lie>{{{{Mark::opening, {UINT64_MAX, 0}}}, "larger than our max_message"},
                        {{{Mark::opening, {100, 9, 0}}}, "malformed opening"},
                        {{{Mark::opening, {100, UINT64_MAX}}}, "malformed opening"},
                        {{{Mark::opening, {7, 0, 0}}}, "malformed opening"},
                        {{{Mark::opening, {100}}}, "malformed opening"},
                        {{{Mark::opening, {7, 0}}, {Mark::piece, {0}}}, "does not continue"},
                        {{{Mark::opening, {9, 0}}, {Mark::end, {}}}, "does not continue"},
                        {{{Mark::offer, Words(8)}}, "malformed offer"},
                        {{{Mark::offer, {UINT64_MAX, 0, first_id, 0, 0, 0, 0, 0}}}, "max_message"},
                        {{{Mark::fence, {}}}, "malformed fence"},
                        {{{Mark::piece, {0}}}, "begins no message"},
                        {{{Mark{99}, {}}}, "begins no message"}}) {
    Liar liar;
    for (const auto& [mark, words] : lie.records) liar.put(Lane::data, mark, words);
    liar.expect_caught(lie.reason);
  }
}

TEST(AnyLiar, AboutTheRangeOrTheRightsOfAGrant) {
  for (auto [access, request] :
       std::vector<std::pair<Access, Notice>>{{every_right, {Kind::get, 0, 0, range_size + 1}},
                                              {every_right, {Kind::get, 0, UINT64_MAX, 2}},
                                              {every_right, {Kind::put, 0, range_size - 7, 8}},
                                              {every_right, {Kind::put, 0, 8, UINT64_MAX}},
                                              {every_right, {Kind::fetch_add, 0, range_size, 0, 1}},
                                              {Access::write, {Kind::get, 0, 0, 8}},
                                              {Access::read, {Kind::put, 0, 0, 8}},
                                              {Access::write, {Kind::fetch_add, 0, 0, 8, 1}}}) {
    Liar liar;
    request.id = liar.expose(access);
    liar.put(request);
    liar.put(Lane::control, Mark::piece, Words{0});
    liar.expect_caught("beyond the range or the rights");
    EXPECT_FALSE(liar.link().inlet(Lane::control).peek({}));
  }
}

TEST(AnyLiar, WhosePutIsLongerThanItSaid) {
  Liar liar;
  liar.put({Kind::put, liar.expose(Access::write), range_size - 8, 8});
  // A link may divide the piece, so the bytes that are allowed change nothing.
  liar.put(Lane::control, Mark::piece, payload(1, range_size + 64).after(range_size - 8));
  liar.expect_caught("belong to no transfer");
}

TEST(AnyLiar, WhoseAnswerIsLongerThanTheGet) {
  for (const std::uint64_t announced : {range_size, range_size + 8}) {
    Liar liar;
    must(liar.victim.start_get(liar.handle_for({1}, range_size), 0, liar.memory.inside(), 1));
    liar.take(Lane::control);
    liar.put({.kind = Kind::data, .size = announced});
    liar.put(Lane::control, Mark::piece, payload(1, range_size + 8));
    liar.expect_caught(announced == range_size ? "belong to no transfer" : "does not match its request");
  }
}

TEST(AnyLiar, WhoWantsMoreThanABulkMessage) {
  Liar liar;
  must(liar.victim.start_send(slice(blank(8192), 0, 4096), 1));
  liar.put({Kind::want, first_id, 1, 4096, 1, 1});
  liar.expect_caught("impossible wish");
  must_fail(completion_of(liar.victim, 1), Errc::protocol);
}

TEST(AnyLiar, WhoAnswersWhatNobodyAsked) {
  for (const Kind kind : {Kind::pong, Kind::data, Kind::answer, Kind::pushed, Kind{0}, Kind{99}}) {
    Liar liar;
    liar.put({kind, 1});
    liar.expect_caught("the peer sent");
  }
}

TEST(AnyLiar, WhoAsksWithoutEverReadingTheAnswers) {
  Liar liar;
  const std::uint64_t grant = liar.expose(Access::read);
  for (std::size_t count = 0; count < 2 * core::max_requests; ++count)
    liar.put({Kind::get, grant, 0, range_size});
  liar.expect_caught("too many requests");
}

/// The liar asks for the start of a range in that way, and is given and changes nothing.
void expect_out_of_reach(Liar& liar, Kind kind, const core::Target& target) {
  liar.put({kind, target.grant, 0, 8, 1, 0, target.key});
  if (kind == Kind::put) liar.put(Lane::control, Mark::piece, Words{0});
  liar.expect_lost(Errc::connection_reset, "revoked handle");
  EXPECT_FALSE(liar.link().inlet(Lane::control).peek({}));
}

TEST(AnyKeeper, OfARevokedGrantReachesNothingThoughTheMemoryIsOpenAgain) {
  for (const Kind kind : {Kind::get, Kind::put, Kind::fetch_add, Kind::compare_swap}) {
    Liar liar;
    liar.put({Kind::get, liar.expose(every_right), 0, 8});
    liar.take(Lane::control);
    require_same(liar.take(Lane::control).second, payload(1, 8));
    const core::Target old = target_of(liar.grant);
    must(liar.grant.revoke());
    liar.expose(every_right);
    expect_out_of_reach(liar, kind, old);
  }
}

TEST(AnyKeeper, OfAGrantThatIsRevokedAmidItsPutWritesNoMore) {
  Liar liar;
  liar.put({Kind::put, liar.expose(Access::write), 0, 8});
  liar.put({Kind::ping});
  liar.take(Lane::control);
  must(liar.grant.revoke());
  liar.put(Lane::control, Mark::piece, Words{0});
  liar.expect_lost(Errc::connection_reset, "revoked handle");
}

TEST(AnyGuesser, OfAnotherConnectionsGrantReachesNothing) {
  for (const Kind kind : {Kind::get, Kind::put, Kind::fetch_add, Kind::compare_swap}) {
    Liar liar;
    const Grant neighbours = must(liar.neighbour.server.expose(liar.memory.inside(), every_right));
    expect_out_of_reach(liar, kind, target_of(neighbours));
  }
}

TEST(ShmKeeper, OfARevokedKeyIsStoppedByItsTicket) {
  Liar liar;
  liar.expose(every_right);
  const link::Key key = target_of(liar.grant).key;
  Words word{0};
  link::Remote& remote = *liar.link().remote();
  EXPECT_EQ(remote.start({link::Verb::get, key, 0, word}, false), link::Start::finished);
  must(liar.grant.revoke());
  liar.expose(every_right);
  word = {0};
  for (const link::Verb verb : {link::Verb::get, link::Verb::put, link::Verb::fetch_add})
    EXPECT_EQ(remote.start({verb, key, 0, word, nullptr, 1}, false), link::Start::revoked);
  EXPECT_EQ(word[0], 0);
  liar.expect_no_harm();
}

// The victim has the neighbour's peer's memory mapped, and the liar names it as its own.
TEST(ShmGuesser, OfAnotherConnectionsKeyCannotMakeTheVictimUseIt) {
  for (const bool to_write : {true, false}) {
    Liar liar;
    const Exposed neighbours(liar.neighbour.client, liar.neighbour.server, payload(2, 8192), every_right);
    Words word{0};
    must(liar.neighbour.server.get(neighbours.handle, 0, word));
    const link::Key key = target_of(neighbours.grant).key;
    EXPECT_NE(liar.link().remote()->start({link::Verb::get, key, 0, word}, false), link::Start::finished);
    const Guarded destination(payload(3, 8192));
    if (to_write) {
      must(liar.victim.start_send(blank(8192), 1));
      liar.put({Kind::want, first_id, 0, 8192, 1, 1, key});
      liar.expect_lost(Errc::connection_reset, "revoked");
    } else {
      const core::Offer offer{{8192}, first_id, 1, key};
      liar.put(Lane::data, Mark::offer, bytes_of(offer));
      must_fail(liar.victim.receive(destination.inside(), 20ms), Errc::timed_out);
    }
    neighbours.expect(payload(2, 8192));
    destination.expect(payload(3, 8192));
  }
}

TEST(TcpLiar, AboutLengthsCreditOrReceipts) {
  using link::tcp::Frame;
  using enum link::tcp::Kind;
  constexpr auto whole = static_cast<std::uint16_t>(Mark::whole);
  constexpr auto stream = static_cast<std::uint16_t>(Mark::stream);
  for (const auto& [frame, reason] : std::vector<std::pair<Frame, std::string_view>>{
           {{1025, record, Lane::data, whole}, "too long"},
           {{UINT32_MAX, record, Lane::data, stream}, "more than the window"},
           {{UINT32_MAX, record, Lane::control, stream}, "more than the window"},
           {{UINT32_MAX, credit, Lane::data}, "more credit"},
           {{UINT32_MAX, credit, Lane::control}, "more credit"},
           {{1000, receipt}, "never sent"}}) {
    Liar liar;
    send(liar.link().descriptor(), &frame, sizeof frame, MSG_NOSIGNAL);
    liar.expect_caught(reason);
  }
}

TEST(RdmaLiar, AboutLengthsCreditOrReceives) {
  using link::rdma::Notice;
  for (const Lane lane : {Lane::data, Lane::control}) {
    for (const auto& [lie, reason] : std::vector<std::pair<Notice, std::string_view>>{
             {{.lane = lane, .receives = Notice::max_receives}, "returns more than it had"},
             {{.lane = lane, .credit = 1}, "returns more than it had"},
             {{.lane = lane, .length = Notice::max_length}, "more than the RDMA ring holds"},
             {{.lane = lane, .length = 64}, "does not fit the ring"}}) {
      Liar liar;
      const std::uint32_t word = lie.encode();
      std::optional<NoticeTap> tap(std::in_place, [&](std::uint32_t& notice) { notice = word; });
      liar.put(lane, lane == Lane::data ? Mark::whole : Mark::notice, Words{std::uint64_t(Kind::settled)});
      tap.reset();
      liar.expect_caught(reason);
    }
  }
}

}  // namespace
}  // namespace hawser::test
