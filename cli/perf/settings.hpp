#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include <hawser/deadline.hpp>

namespace hawser::cli::perf {

using Clock = Deadline::Clock;
using Duration = std::chrono::nanoseconds;

enum class Side : std::uint8_t { client, server };

/// qperf's parameters in the order in which it prints them, then ours.
enum class Parameter : std::uint8_t {
  access_recv,
  affinity,
  alt_port,
  flip,
  id,
  msg_size,
  mtu_size,
  no_msgs,
  poll_mode,
  port,
  rd_atomic,
  service_level,
  sock_buf_size,
  src_path_bits,
  static_rate,
  time,
  timeout,
  use_cm,
  batch,
  gid_index,
  inject_error,
  parallel,
  transport,
  verify,
  warmup,
};

class Parameters {
 public:
  constexpr Parameters() noexcept = default;
  constexpr Parameters(std::initializer_list<Parameter> members) noexcept {
    for (const Parameter member : members) bits_ |= 1U << static_cast<unsigned>(member);
  }
  constexpr bool has(Parameter member) const noexcept { return (bits_ & Parameters{member}.bits_) != 0; }
  constexpr void add(Parameters others) noexcept { bits_ |= others.bits_; }
  constexpr void remove(Parameters others) noexcept { bits_ &= ~others.bits_; }
  constexpr Parameters with(Parameters others) const noexcept {
    others.add(*this);
    return others;
  }

 private:
  std::uint32_t bits_ = 0;
};

/// What one side of a test runs with. Times are in nanoseconds.
struct Settings {
  std::uint64_t access_recv = 0;
  std::uint64_t affinity = 0;  ///< A CPU's number plus one.
  std::uint64_t alt_port = 0;
  std::uint64_t flip = 0;
  std::string id;
  std::uint64_t msg_size = 0;
  std::uint64_t mtu_size = 0;
  std::uint64_t no_msgs = 0;
  std::uint64_t poll_mode = 0;
  std::uint64_t port = 0;
  std::uint64_t rd_atomic = 0;
  std::uint64_t service_level = 0;
  std::uint64_t sock_buf_size = 0;
  std::uint64_t src_path_bits = 0;
  std::string static_rate;
  std::uint64_t time = 2'000'000'000;
  std::uint64_t timeout = 5'000'000'000;
  std::uint64_t use_cm = 0;
  std::uint64_t batch = 1;
  std::uint64_t gid_index = 0;
  std::uint64_t inject_error = 0;
  std::uint64_t parallel = 1;
  std::string transport;
  std::uint64_t verify = 0;
  std::uint64_t warmup = 0;

  /// Those that the user set. The others may be fitted to the path.
  Parameters given;
};

/// `toggle` takes a number, and has a short form that ends in 1 and takes none; `flag` never takes one.
enum class Syntax : std::uint8_t { count, size, time, text, toggle, flag };

struct ParameterInfo {
  Parameter parameter;
  std::string_view name;  ///< In the output and on the wire.
  std::string_view long_option;
  std::string_view short_option;
  Syntax syntax;
  bool per_side;  ///< Whether it has loc_ and rem_ forms.
  std::uint64_t Settings::*number;
  std::string Settings::*text;
  std::uint64_t most;  ///< The largest value, or the longest text.

  bool is_qperfs() const noexcept { return parameter <= Parameter::use_cm; }
};

std::span<const ParameterInfo> all_parameters() noexcept;
const ParameterInfo& info(Parameter parameter) noexcept;

/// Throws if a value is past its limit.
void check_limit(const ParameterInfo& parameter, const Settings& settings);

}  // namespace hawser::cli::perf
