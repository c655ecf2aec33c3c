#pragma once

#include <hawser/connection.hpp>
#include <hawser/options.hpp>

namespace hawser::cli::cat {

struct RelayOptions {
  Options connection;
  bool read_input = true;
  bool announce = false;  ///< The path at the start and the totals at the end.
  bool progress = false;
};

/// Copies standard input to the connection and the connection to standard output, and returns once both
/// ends have everything. If it throws, its threads may live on, and the process must end.
void relay(Connection connection, const RelayOptions& options);

}  // namespace hawser::cli::cat
