#include "perf/settings.hpp"

#include <sched.h>

#include "common/failure.hpp"
#include "common/quantity.hpp"

namespace hawser::cli::perf {
namespace {

using enum Parameter;
using S = Settings;

constexpr std::uint64_t any = UINT32_MAX;
constexpr std::uint64_t gibibyte = 1 << 30;
constexpr std::uint64_t hour = Duration(std::chrono::hours(1)).count();
constexpr std::uint64_t longest_text = 63;

constexpr ParameterInfo table[] = {
    {access_recv, "access_recv", "access_recv", "ar", Syntax::toggle, false, &S::access_recv, {}, any},
    {affinity, "affinity", "cpu_affinity", "ca", Syntax::count, true, &S::affinity, {}, CPU_SETSIZE},
    {alt_port, "alt_port", "alt_port", "ap", Syntax::count, true, &S::alt_port, {}, UINT8_MAX},
    {flip, "flip", "flip", "f", Syntax::toggle, false, &S::flip, {}, any},
    {id, "id", "id", "i", Syntax::text, true, {}, &S::id, longest_text},
    {msg_size, "msg_size", "msg_size", "m", Syntax::size, false, &S::msg_size, {}, gibibyte},
    {mtu_size, "mtu_size", "mtu_size", "mt", Syntax::size, false, &S::mtu_size, {}, any},
    {no_msgs, "no_msgs", "no_msgs", "n", Syntax::count, false, &S::no_msgs, {}, any},
    {poll_mode, "poll_mode", "cq_poll", "cp", Syntax::toggle, true, &S::poll_mode, {}, any},
    {port, "port", "ip_port", "ip", Syntax::count, false, &S::port, {}, UINT16_MAX},
    {rd_atomic, "rd_atomic", "rd_atomic", "nr", Syntax::count, true, &S::rd_atomic, {}, UINT8_MAX},
    {service_level, "service_level", "service_level", "sl", Syntax::count, true, &S::service_level, {}, 15},
    {sock_buf_size,
     "sock_buf_size",
     "sock_buf_size",
     "sb",
     Syntax::size,
     true,
     &S::sock_buf_size,
     {},
     gibibyte},
    {src_path_bits, "src_path_bits", "src_path_bits", "sp", Syntax::size, true, &S::src_path_bits, {}, any},
    {static_rate, "static_rate", "static_rate", "sr", Syntax::text, true, {}, &S::static_rate, 31},
    {time, "time", "time", "t", Syntax::time, false, &S::time, {}, 24 * hour},
    {timeout, "timeout", "timeout", "to", Syntax::time, true, &S::timeout, {}, hour},
    {use_cm, "use_cm", "use_cm", "cm", Syntax::toggle, false, &S::use_cm, {}, any},
    {batch, "batch", "batch", "", Syntax::count, false, &S::batch, {}, 1 << 20},
    {gid_index, "gid_index", "gid_index", "gi", Syntax::count, true, &S::gid_index, {}, UINT8_MAX},
    {inject_error, "inject_error", "inject_error", "", Syntax::flag, true, &S::inject_error, {}, 1},
    {parallel, "parallel", "parallel", "", Syntax::count, false, &S::parallel, {}, 256},
    {transport, "transport", "transport", "", Syntax::text, false, {}, &S::transport, longest_text},
    {verify, "verify", "verify", "", Syntax::flag, false, &S::verify, {}, 1},
    {warmup, "warmup", "warmup", "", Syntax::time, false, &S::warmup, {}, hour},
};

std::string amount(Syntax syntax, std::uint64_t value) {
  if (syntax == Syntax::time) return to_text(static_cast<double>(value) / 1e9, Quantity::time);
  return syntax == Syntax::size ? to_text(static_cast<double>(value), Quantity::size, {.precision = 10})
                                : std::to_string(value);
}

}  // namespace

std::span<const ParameterInfo> all_parameters() noexcept { return table; }

const ParameterInfo& info(Parameter parameter) noexcept { return table[static_cast<std::size_t>(parameter)]; }

void check_limit(const ParameterInfo& parameter, const Settings& settings) {
  if (parameter.text != nullptr) {
    if ((settings.*parameter.text).size() <= parameter.most) return;
    fail(Errc::invalid_argument, "{} is limited to {} characters", parameter.long_option, parameter.most);
  }
  const std::uint64_t value = settings.*parameter.number;
  if (value <= parameter.most) return;
  fail(Errc::invalid_argument, "{} is limited to {}: {} given", parameter.long_option,
       amount(parameter.syntax, parameter.most), amount(parameter.syntax, value));
}

}  // namespace hawser::cli::perf
