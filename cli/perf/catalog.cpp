#include <algorithm>

#include "common/failure.hpp"
#include "perf/test.hpp"
#include "perf/workloads/connection.hpp"
#include "perf/workloads/memory.hpp"
#include "perf/workloads/rdma/rdma.hpp"
#include "perf/workloads/sockets.hpp"

namespace hawser::cli::perf {
namespace {

using enum Flow;
using enum Kind;
using enum Parameter;
using enum rdma::Operation;
using enum rdma::Service;
using rdma::family;

constexpr std::uint64_t large = 65536;
constexpr std::uint64_t huge = 1 << 20;
constexpr std::nullopt_t no_index = std::nullopt;

constexpr Parameters on_connection{access_recv, id, msg_size, port, transport};
constexpr Family messages{open_messages, on_connection};
constexpr Family stream{.open = open_stream, .uses = on_connection, .smallest_message = 1};

constexpr Parameters on_memory{id, msg_size, port, transport};
constexpr Family bulk{.open = open_bulk, .uses = on_connection, .smallest_message = 1};
constexpr Family get{.open = open_get, .uses = on_memory, .smallest_message = 1};
constexpr Family put{.open = open_put, .uses = on_memory, .smallest_message = 1, .buffers = 2};
constexpr Family gets{.open = open_get, .uses = on_memory.with({batch}), .smallest_message = 1};
constexpr Family puts{.open = open_put, .uses = on_memory.with({batch}), .smallest_message = 1};
constexpr Family atomics{open_atomic, {id, port, transport}};

constexpr Parameters on_socket{access_recv, msg_size, port, sock_buf_size};
constexpr Family tcp{.open = open_tcp, .uses = on_socket, .smallest_message = 1};
constexpr Family sctp{.open = open_sctp, .uses = on_socket, .smallest_message = 1};
constexpr Family udp{.open = open_udp, .uses = on_socket, .reliable = false, .largest_message = 65507};

constexpr Test catalog[] = {
    {"conf", 0, conf, one_sided, 0, {}, "describe both hosts"},
    {"quit", 1, quit, one_sided, 0, {}, "stop the server"},

    {"msg_lat", no_index, latency, ping_pong, 8, messages, "Hawser messages: latency"},
    {"msg_bw", no_index, bandwidth, to_server, large, messages, "Hawser messages: bandwidth"},
    {"stream_lat", no_index, latency, ping_pong, 8, stream, "Hawser byte stream: latency"},
    {"stream_bw", no_index, bandwidth, to_server, large, stream, "Hawser byte stream: bandwidth"},
    {"bulk_bw", no_index, bandwidth, to_server, huge, bulk, "Buffer to Buffer: bandwidth"},
    {"get_lat", no_index, latency, one_sided, 8, get, "Hawser get: there and back"},
    {"get_bw", no_index, bandwidth, one_sided, huge, gets, "Hawser get: bandwidth"},
    {"put_lat", no_index, latency, ping_pong, 8, put, "Hawser put: until the peer sees it"},
    {"put_bw", no_index, bandwidth, one_sided, huge, puts, "Hawser put: bandwidth"},
    {"atomic_mr", no_index, rate, one_sided, 8, atomics, "Hawser fetch_add: rate"},

    {"sctp_bw", 4, bandwidth, to_server, 32768, sctp, "SCTP bandwidth"},
    {"sctp_lat", 5, latency, ping_pong, 1, sctp, "SCTP latency"},
    {"tcp_bw", 8, bandwidth, to_server, large, tcp, "TCP bandwidth"},
    {"tcp_lat", 9, latency, ping_pong, 1, tcp, "TCP latency"},
    {"udp_bw", 10, bandwidth, to_server, 32768, udp, "UDP bandwidth"},
    {"udp_lat", 11, latency, ping_pong, 1, udp, "UDP latency"},

    {"rc_bi_bw", 12, bandwidth, both_ways, large, family<rc, send>(), "RC sends both ways, summed"},
    {"rc_bw", 13, bandwidth, to_server, large, family<rc, send>({no_msgs}), "RC send bandwidth"},
    {"rc_compare_swap_mr", 14, rate, one_sided, 0, family<rc, compare_swap>(), "RC compare-and-swap rate"},
    {"rc_fetch_add_mr", 15, rate, one_sided, 0, family<rc, fetch_add>(), "RC fetch-and-add rate"},
    {"rc_lat", 16, latency, ping_pong, 1, family<rc, send>(), "RC send latency"},
    {"rc_rdma_read_bw", 17, bandwidth, one_sided, large, family<rc, read>({rd_atomic}), "RC read bandwidth"},
    {"rc_rdma_read_lat", 18, latency, one_sided, 1, family<rc, read>(), "RC read latency, there and back"},
    {"rc_rdma_write_bw", 19, bandwidth, to_server, large, family<rc, write>(), "RC write bandwidth"},
    {"rc_rdma_write_lat", 20, latency, ping_pong, 1, family<rc, write>(), "RC write latency"},
    {"rc_rdma_write_poll_lat", 21, latency, ping_pong, 1, family<rc, write_poll>(),
     "RC write latency, watching memory"},
    {"uc_bi_bw", 22, bandwidth, both_ways, large, family<uc, send>(), "UC sends both ways, summed"},
    {"uc_bw", 23, bandwidth, to_server, large, family<uc, send>({no_msgs}), "UC send bandwidth"},
    {"uc_lat", 24, latency, ping_pong, 1, family<uc, send>(), "UC send latency"},
    {"uc_rdma_write_bw", 25, bandwidth, to_server, large, family<uc, write>(), "UC write bandwidth"},
    {"uc_rdma_write_lat", 26, latency, ping_pong, 1, family<uc, write>(), "UC write latency"},
    {"uc_rdma_write_poll_lat", 27, latency, ping_pong, 1, family<uc, write_poll>(),
     "UC write latency, watching memory"},
    {"ud_bi_bw", 28, bandwidth, both_ways, 2048, family<ud, send>(), "UD sends both ways, summed"},
    {"ud_bw", 29, bandwidth, to_server, 2048, family<ud, send>({no_msgs}), "UD send bandwidth"},
    {"ud_lat", 30, latency, ping_pong, 1, family<ud, send>(), "UD send latency"},
    {"ver_rc_compare_swap", 31, rate, one_sided, large, family<rc, counting_compare_swap>(),
     "RC compare-and-swap, checked"},
    {"ver_rc_fetch_add", 32, rate, one_sided, large, family<rc, counting_fetch_add>(),
     "RC fetch-and-add, checked"},
};

struct Dropped {
  std::string_view prefix;
  std::uint16_t first_index;
  std::uint16_t last_index;
  std::string_view reason;
};

constexpr Dropped dropped[] = {
    {"rds", 2, 3, "most kernels leave RDS off; rc_bw and rc_lat measure the path below it"},
    {"sdp", 6, 7, "SDP is obsolete; stream_bw and stream_lat measure a byte stream over RDMA"},
    {"xrc", 33, 35, "between two processes XRC works like RC; use the rc_ tests"}};

[[noreturn]] void refuse(const Dropped& tests) {
  fail(Errc::not_supported, "the {}_ tests are not offered: {}", tests.prefix, tests.reason);
}

template <class Key, class Member>
const Test* find_by(const Key& key, Member member) {
  const auto* found = std::ranges::find(catalog, key, member);
  return found == std::end(catalog) ? nullptr : found;
}

}  // namespace

std::span<const Test> all_tests() noexcept { return catalog; }

const Test* find_test(std::string_view name) {
  for (const Dropped& tests : dropped) {
    if (name.substr(0, name.find('_')) == tests.prefix) refuse(tests);
  }
  return find_by(name, &Test::name);
}

const Test* find_test(std::uint16_t index) {
  for (const Dropped& tests : dropped) {
    if (index >= tests.first_index && index <= tests.last_index) refuse(tests);
  }
  return find_by(std::optional(index), &Test::index);
}

}  // namespace hawser::cli::perf
