#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <hawser/result.hpp>

namespace hawser {

/// "65536", "64K", "1.5 MiB", "2GB". K, M, G and T, alone or with "iB", are powers of 1024; with "B" they
/// are powers of 1000. Case and spaces do not matter.
Result<std::uint64_t> parse_size(std::string_view text);

/// "15s", "250 ms", "1.5m"; also ns, us and h. A bare number is seconds.
Result<std::chrono::nanoseconds> parse_duration(std::string_view text);

/// `text` with everything but printable ASCII written as \xNN, so that a peer's words cannot steer a
/// terminal or forge a line of a log.
std::string printable(std::string_view text);

}  // namespace hawser
