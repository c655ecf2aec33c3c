#pragma once

#include <string>

#include <hawser/address.hpp>

#include "doctor/chart.hpp"

namespace hawser::cli::doctor {

/// Returns whether data passed through some port.
bool examine_this_host(Chart& chart);

/// `port` is one that looks fit for use. Returns whether there is room for a connection.
bool examine_lock_limit(Chart& chart, const std::string& port);

void examine_path(Chart& chart, const Endpoint& server, bool rdma_works_here);

}  // namespace hawser::cli::doctor
