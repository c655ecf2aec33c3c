// A peer that goes round its library's checks, with forged handles. It is given the very keys that it would
// have to guess, so only the owner's device stands in its way.

#include <dlfcn.h>

#include <set>

#include "connection/handles.hpp"
#include "link/rdma/end.hpp"
#include "link/rdma/range_key.hpp"
#include "rdma/ends.hpp"
#include "support/suite.hpp"

namespace {

std::atomic<std::vector<hawser::verbs::RemoteAddress>*> registrations;

}  // namespace

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned int access) {
  static const auto real =
      reinterpret_cast<decltype(&ibv_reg_mr_iova2)>(dlsym(RTLD_NEXT, "ibv_reg_mr_iova2"));
  ibv_mr* region = real(pd, addr, length, iova, access);
  if (auto* list = registrations.load(); list != nullptr && region != nullptr)
    list->push_back({iova, region->rkey});
  return region;
}

namespace hawser::rdma_test {
namespace {

using core::Handles;
using verbs::RemoteAddress;

constexpr std::size_t page = 4096;
constexpr Access all_rights = Access::read | Access::write | Access::device_atomic;
enum class Verb { get, put, fetch_add };

RemoteAddress key_in(const RemoteHandle& handle) {
  return link::rdma::RangeKey::decode(Handles::key_of(handle)).start;
}

/// A handle that the client's library takes for the server's, with every right to a page at `place`.
RemoteHandle forge(Ends& ends, RemoteAddress place) {
  const auto [grant, genuine] = share(ends.server, ends.client, numbered(page), Access::read);
  const auto exposure = std::make_shared<core::Exposure>();
  exposure->target = {Handles::word(genuine, Handles::grant), link::rdma::RangeKey{place, true}.encode()};
  exposure->range = {nullptr, page};
  exposure->access = all_rights;
  exposure->closed = true;
  return Handles::make_grant(Handles::word(genuine, Handles::connection), {.exposure = exposure}).handle();
}

/// The attempt reads nothing, and costs the client its connection.
void expect_refused(Ends& ends, RemoteAddress place, Verb verb) {
  SCOPED_TRACE(testing::Message() << "verb " << static_cast<int>(verb) << ", key " << place.key);
  const RemoteHandle forged = forge(ends, place);
  const Buffer local = numbered(64, 7000);
  if (verb == Verb::fetch_add) {
    EXPECT_TRUE(ends.client.fetch_add(forged, 0, 1, patience).is(Errc::connection_reset));
  } else {
    const auto outcome = verb == Verb::get ? ends.client.get(forged, 0, local, patience)
                                           : ends.client.put(forged, 0, local, patience);
    EXPECT_TRUE(outcome.is(Errc::connection_reset));
  }
  EXPECT_TRUE(same(local, numbered(64, 7000)));
  expect_reset(ends.server);
}

bool on_iwarp(const Ends& ends) { return ends.client.path().fabric == "iWARP"; }

/// Tries each verb that the device has, on a connection of its own.
void expect_closed_to_others(RemoteAddress place) {
  for (const Verb verb : {Verb::get, Verb::put, Verb::fetch_add}) {
    Ends other;
    if (verb != Verb::fetch_add || !on_iwarp(other)) expect_refused(other, place, verb);
  }
}

/// Shows that a key is the real one, and that forging works.
Buffer read_with_forgery(Ends& ends, RemoteAddress place) {
  Buffer copy = Buffer::allocate(page).value();
  ends.client.get(forge(ends, place), 0, copy, patience).value();
  return copy;
}

/// Connects the ends anew through a relay, and gives the server's rings as its hello named them.
RemoteAddress reconnect_overheard(Ends& ends) {
  const Options options = over_rdma({.allow_bypass = true});
  Listener listener = listen(":0", options).value();
  const auto relay = test::Socket::listening(Address::from_ip("127.0.0.1").value());
  Connecting connecting = start_connect(relay.address().to_string(), options).value();
  const auto client = relay.accept();
  const auto server =
      test::Socket::connected(Address::from_ip("127.0.0.1", listener.local_address().port()).value());
  std::string heard;
  auto made = connecting.finish(no_wait);
  for (; connecting.pending(); made = connecting.finish(no_wait)) {
    if (test::readable(client.get(), 1ms)) server.write(client.read());
    if (!test::readable(server.get())) continue;
    const std::string bytes = server.read();
    heard += bytes;
    client.write(bytes);
  }
  ends.client = std::move(made).value();
  ends.server = listener.accept(patience).value();
  for (; !heard.empty(); heard.erase(0, 1)) {
    if (const auto details = link::rdma::Details::decode(os::Fields(heard))) return details->inbound;
  }
  test::fail("the server named no rings");
}

TEST(Keys, AnotherConnectionsGrantIsOutOfReach) {
  Ends ends;
  const Buffer range = numbered(page);
  const auto [grant, handle] = share(ends.server, ends.client, range, all_rights);
  expect_closed_to_others(key_in(handle));
  EXPECT_TRUE(same(read_with_forgery(ends, key_in(handle)), numbered(page)));
}

TEST(Keys, AnotherConnectionsRingsAreOutOfReach) {
  constexpr std::string_view secret = "left unread";
  Ends ends;
  const RemoteAddress rings = reconnect_overheard(ends);
  ends.client.send(secret, patience).value();
  ends.client.flush(patience).value();
  expect_closed_to_others(rings);
  expect_closed_to_others(rings + 64);
  const Buffer copy = read_with_forgery(ends, rings);
  EXPECT_TRUE(mentions({reinterpret_cast<const char*>(copy.data()), copy.size()}, secret));
  test::expect_message(ends.server, secret);
  expect_traffic(ends);
}

// Where windows open the rings and grants, the regions beneath them have keys too.
TEST(Keys, NoRegistrationOfAnotherConnectionIsInReach) {
  std::vector<RemoteAddress> places;
  const Buffer range = numbered(page);
  registrations = &places;
  Ends ends;
  const auto shared = share(ends.server, ends.client, range, all_rights);
  registrations = nullptr;
  ASSERT_GE(places.size(), 5) << "two for the rings of each end, and the Buffer";
  for (const RemoteAddress place : places) {
    for (const Verb verb : {Verb::get, Verb::put}) {
      Ends other;
      expect_refused(other, place, verb);
    }
  }
  EXPECT_TRUE(same(range, numbered(page)));
  expect_traffic(ends);
}

TEST(Keys, AnOldKeyStaysDeadThoughTheRangeIsGrantedAgainAndAgain) {
  // More than the 8 bits of a key that a device changes.
  constexpr std::size_t grants = 300;
  const Buffer range = numbered(page);
  for (const Verb verb : {Verb::get, Verb::put}) {
    Ends ends;
    const RemoteAddress old = key_in(share(ends.server, ends.client, range, all_rights).second);
    std::set<std::uint32_t> keys{old.key};
    for (std::size_t count = 0; verb == Verb::put && count < grants; ++count)
      ASSERT_TRUE(keys.insert(key_in(ends.server.expose(range, all_rights).value().handle()).key).second);
    const auto current = share(ends.server, ends.client, range, all_rights);
    expect_refused(ends, old, verb);
  }
  EXPECT_TRUE(same(range, numbered(page)));
}

TEST(Keys, AKeyEndsWithItsConnectionThoughTheGrantIsKept) {
  const Buffer range = numbered(page);
  const auto [grant, handle] = [&] {
    Ends gone;
    return share(gone.server, gone.client, range, all_rights);
  }();
  expect_closed_to_others(key_in(handle));
  EXPECT_TRUE(same(range, numbered(page)));
}

TEST(Keys, AGrantCannotBeWidened) {
  struct Case {
    Access granted;
    Verb verb;
    std::int64_t offset;
  };
  constexpr std::int64_t size = page;
  const Buffer whole = numbered(3 * page);
  for (const Case& each : {Case{all_rights, Verb::get, -8}, Case{all_rights, Verb::get, size - 8},
                           Case{all_rights, Verb::put, -8}, Case{all_rights, Verb::put, size - 8},
                           Case{Access::read, Verb::put, 0}, Case{Access::write, Verb::get, 0},
                           Case{Access::read | Access::write, Verb::fetch_add, 0}}) {
    Ends ends;
    // Soft-iWARP has no atomics, and does not check the right to read.
    if (on_iwarp(ends) && (each.verb == Verb::fetch_add || each.granted == Access::write)) continue;
    const auto shared = share(ends.server, ends.client, whole.slice(page, page).value(), each.granted);
    expect_refused(ends, key_in(shared.second) + each.offset, each.verb);
    EXPECT_TRUE(same(whole, numbered(3 * page)));
  }
}

}  // namespace
}  // namespace hawser::rdma_test
