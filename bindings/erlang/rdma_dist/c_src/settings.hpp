#pragma once

#include <chrono>

#include <hawser/options.hpp>

#include "port.hpp"
#include "terms.hpp"

namespace rdma_drv {

/// How packets reach Erlang: the options that can change while a socket is open.
struct Mode {
  enum class Active : std::uint8_t { no, yes, once, counted };

  bool binary = false;
  Active active = Active::no;
  std::int64_t count = 0;

  /// Applies a map of `mode` and `active`. Returns whether a count has run out by it.
  bool update(Request& request);
  /// Notes that a packet went to the owner. Returns the same.
  bool spend();
};

/// The options that are fixed when a socket is made.
struct Settings {
  hawser::Options options;
  std::string port_name = driver_name;

  /// From a map of names to texts, as `hawser::Options::set` takes them.
  static hawser::Result<Settings> read(Request& request);
};

}  // namespace rdma_drv
