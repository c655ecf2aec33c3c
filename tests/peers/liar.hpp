#pragma once

#include "connection/handles.hpp"
#include "peers/raw_peer.hpp"

namespace hawser::test {

/// Of a connection's first grant or bulk message.
inline constexpr std::uint64_t first_id = os::first_count + 1;

inline core::Target target_of(const Grant& grant) { return core::Handles::target(grant.handle()); }

/// A peer that is about to misbehave, and next to it an honest connection of the same process.
class Liar : public RawPeer {
 public:
  static constexpr std::size_t range_size = 512;

  /// The victim's connection fails for that reason, and nothing else is harmed.
  void expect_lost(Errc code, std::string_view reason, Where where = Where::current()) {
    Result<std::vector<std::byte>> received = victim.receive_vector();
    while (received) received = victim.receive_vector();
    require_mention(must_fail(received, code, where), reason, where);
    expect_no_harm(where);
  }
  void expect_caught(std::string_view reason, Where where = Where::current()) {
    expect_lost(Errc::protocol, reason, where);
  }
  void expect_no_harm(Where where = Where::current()) {
    expect_calm_service_thread(where);
    expect_working(neighbour.client, neighbour.server, where);
    memory.expect(payload(1, range_size), where);
  }
  /// Opens `memory` to the liar, and returns the grant's number.
  std::uint64_t expose(Access access) {
    grant = must(victim.expose(memory.inside(), access));
    return target_of(grant).grant;
  }

  Pair neighbour{{.window = smallest_window}};
  Guarded memory{payload(1, range_size)};
  Grant grant;
};

}  // namespace hawser::test
