#pragma once

#include "common/record.hpp"
#include "perf/job.hpp"

namespace hawser::cli::perf {

/// The parameters that the user set and the test used, which tell one run from another, apart from
/// `left_out`. Times are in seconds, and sides that differ have loc_ and rem_ before their names.
Record given_options(const Job& job, Parameters left_out);

std::string value_of(const Field& field);
/// As in "mtu_size=1024 loc_id=mlx5_0".
std::string to_words(const Record& options);

}  // namespace hawser::cli::perf
