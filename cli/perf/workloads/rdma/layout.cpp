#include "perf/workloads/rdma/layout.hpp"

#include <hawser/verbs/queue_pair.hpp>

#include "common/failure.hpp"

namespace hawser::cli::perf::rdma {
namespace {

constexpr std::uint32_t deepest = 1024;
constexpr std::size_t largest_verified = 64 << 20;

/// How many messages make up `bytes`, within bounds.
std::uint32_t fitting(std::size_t bytes, std::size_t message, std::uint32_t least, std::uint32_t most) {
  return static_cast<std::uint32_t>(
      std::clamp<std::size_t>(bytes / std::max<std::size_t>(message, 1), least, most));
}

}  // namespace

Layout::Layout(const Session& session, Variant variant, bool iwarp)
    : message(session.message_bytes()),
      header(variant.service == Service::ud ? verbs::datagram_header_size : 0),
      stride(std::max<std::size_t>((header + message + 7) / 8 * 8, 8)),
      // Several times what the fastest link holds; more would only make the start and the end of a test lag.
      sends(session.test.kind == Kind::latency ? 32 : fitting(8 << 20, message, 8, deepest)),
      receives(session.test.flow == Flow::one_sided ? 0
               : session.test.kind == Kind::latency ? 8
                                                    : deepest),
      announce_by_send(iwarp && variant.operation == Operation::write),
      credits(iwarp && (session.test.flow == Flow::to_server || session.test.flow == Flow::both_ways)) {
  if (variant.operation == Operation::write_poll) receives = 0;
  if (credits && variant.operation == Operation::send && message == 0) {
    fail(Errc::not_supported, "on iWARP, {} needs a msg_size of at least 1", session.test.name);
  }
  if (variant.is_atomic()) {
    if (variant.is_counting()) sends = fitting(session.settings.msg_size, message, 1, deepest);
    slots = sends;
  } else if (session.settings.verify != 0) {
    if (message * session.settings.parallel > largest_verified)
      fail(Errc::invalid_argument, "with --verify, msg_size times parallel is limited to 64 MiB on RDMA");
    sends = fitting(1 << 20, message, 2, 32);
    receives = std::min(receives, sends);
    // One more, because a write lands before it looks for its receive.
    slots = variant.operation == Operation::write_poll ? 1 : sends + 1 + (credits ? most_credit_messages : 0);
    outgoing_start = slots * stride;
  }
}

}  // namespace hawser::cli::perf::rdma
