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

/// The length of the option's name in "-m64K", "-t=5" or "-imlx5_0"; that of the word if it holds no value.
std::size_t short_name_length(std::string_view word);

/// Today's name for an option of an old qperf.
std::optional<std::string> modern_name(std::string_view option);

}  // namespace hawser::cli::perf
