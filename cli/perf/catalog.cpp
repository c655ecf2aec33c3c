#include <algorithm>

#include "common/failure.hpp"
#include "perf/test.hpp"
#include "perf/workloads/connection.hpp"

namespace hawser::cli::perf {
namespace {

using enum Flow;
using enum Kind;
using enum Parameter;

constexpr std::uint64_t large = 65536;
constexpr std::nullopt_t ours = std::nullopt;

constexpr Parameters on_connection{access_recv, id, msg_size, port, transport};
constexpr Family messages{open_messages, on_connection};
constexpr Family stream{.open = open_stream, .uses = on_connection, .smallest_message = 1};

// clang-format off
constexpr Test catalog[] = {
    {"conf",       0,    conf,      one_sided, 0,     {},       "describe both hosts"},
    {"quit",       1,    quit,      one_sided, 0,     {},       "stop the server"},
    {"msg_lat",    ours, latency,   ping_pong, 8,     messages, "Hawser messages: one-way latency"},
    {"msg_bw",     ours, bandwidth, to_server, large, messages, "Hawser messages: bandwidth and rate"},
    {"stream_lat", ours, latency,   ping_pong, 8,     stream,   "Hawser byte stream: one-way latency"},
    {"stream_bw",  ours, bandwidth, to_server, large, stream,   "Hawser byte stream: bandwidth"},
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
