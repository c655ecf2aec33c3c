#pragma once

#include <optional>

#include "perf/settings.hpp"

namespace hawser::cli::perf {

/// An option that sets a parameter.
struct Spelling {
  const ParameterInfo* parameter = nullptr;
  bool local = true;
  bool remote = true;
  bool takes_value = true;  ///< If not, it sets 1.
};

/// Takes "--time", "-t", "--loc_id", "-rcp1" and so on.
std::optional<Spelling> find_parameter(std::string_view option);

/// Today's name for an option of an old qperf.
std::optional<std::string> modern_name(std::string_view option);

}  // namespace hawser::cli::perf
