#include <algorithm>

#include "common/failure.hpp"
#include "perf/test.hpp"
#include "perf/workloads/connection.hpp"
#include "perf/workloads/memory.hpp"

namespace hawser::cli::perf {
namespace {

using enum Flow;
using enum Kind;
using enum Parameter;

constexpr std::uint64_t large = 65536;
constexpr std::uint64_t huge = 1 << 20;
constexpr std::nullopt_t ours = std::nullopt;

constexpr Parameters on_connection{access_recv, id, msg_size, port, transport};
constexpr Family messages{open_messages, on_connection};
constexpr Family stream{.open = open_stream, .uses = on_connection, .smallest_message = 1};

constexpr Parameters on_memory{id, msg_size, port, transport};
constexpr Family bulk{.open = open_bulk, .uses = on_connection, .smallest_message = 1};
constexpr Family get{.open = open_get, .uses = on_memory, .smallest_message = 1};
constexpr Family put{.open = open_put, .uses = on_memory, .smallest_message = 1};
constexpr Family gets{.open = open_get, .uses = on_memory.with({batch}), .smallest_message = 1};
constexpr Family puts{.open = open_put, .uses = on_memory.with({batch}), .smallest_message = 1};
constexpr Family atomics{open_atomic, {id, port, transport}};

// clang-format off
constexpr Test catalog[] = {
    {"conf",       0,    conf,      one_sided, 0,     {},       "describe both hosts"},
    {"quit",       1,    quit,      one_sided, 0,     {},       "stop the server"},
    {"msg_lat",    ours, latency,   ping_pong, 8,     messages, "Hawser messages: one-way latency"},
    {"msg_bw",     ours, bandwidth, to_server, large, messages, "Hawser messages: bandwidth and rate"},
    {"stream_lat", ours, latency,   ping_pong, 8,     stream,   "Hawser byte stream: one-way latency"},
    {"stream_bw",  ours, bandwidth, to_server, large, stream,   "Hawser byte stream: bandwidth"},
    {"bulk_bw",    ours, bandwidth, to_server, huge,  bulk,     "Hawser messages from Buffer to Buffer: bandwidth"},
    {"get_lat",    ours, latency,   one_sided, 8,     get,      "Hawser remote memory: one get, there and back"},
    {"get_bw",     ours, bandwidth, one_sided, huge,  gets,     "Hawser remote memory: get bandwidth"},
    {"put_lat",    ours, latency,   ping_pong, 8,     put,      "Hawser remote memory: until the peer sees a put"},
    {"put_bw",     ours, bandwidth, one_sided, huge,  puts,     "Hawser remote memory: put bandwidth"},
    {"atomic_mr",  ours, rate,      one_sided, 8,     atomics,  "Hawser remote memory: fetch_add rate"},
};
// clang-format on

template <class Key, class Member>
const Test* find_by(const Key& key, Member member) {
  const auto* found = std::ranges::find(catalog, key, member);
  return found == std::end(catalog) ? nullptr : found;
}

}  // namespace

std::span<const Test> all_tests() noexcept { return catalog; }

const Test* find_test(std::string_view name) { return find_by(name, &Test::name); }

const Test* find_test(std::uint16_t index) { return find_by(std::optional(index), &Test::index); }

}  // namespace hawser::cli::perf
