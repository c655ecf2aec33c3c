#pragma once

#include <span>

#include <hawser/options.hpp>

namespace hawser::link {

/// The HAWSER_ variables that are set and mean nothing, each with the nearest of the `known` names.
std::vector<VariableFault> variables_other_than(std::span<const std::string_view> known);

}  // namespace hawser::link
