#pragma once

#include <string>
#include <vector>

#include "perf/settings.hpp"

namespace hawser::cli::perf {

/// A count, a size or a time in nanoseconds. `option` is for errors.
std::uint64_t parse_number(Syntax syntax, std::string_view option, std::string_view text);

/// Lower case, without spaces round it, and with "_" for "-" inside it.
std::string canonical(std::string_view word);

/// The most tests that one command may run, loops included.
inline constexpr std::size_t most_jobs = 100'000;

/// The values of "FIRST:LAST:STEP", where a missing field repeats the one before it.
std::vector<std::uint64_t> parse_range(Syntax syntax, std::string_view option, std::string_view text);

}  // namespace hawser::cli::perf
