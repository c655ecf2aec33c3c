#include "perf/test.hpp"

#include <algorithm>

#include "common/failure.hpp"
#include "common/quantity.hpp"

namespace hawser::cli::perf {

using enum Parameter;

Parameters Test::uses(const Settings& settings) const noexcept {
  Parameters used = family.uses.with({affinity, time, timeout});
  if (measures()) used.add({parallel, verify, warmup});
  if (settings.verify != 0) used.add({inject_error});
  if (kind == Kind::latency) used.remove({access_recv});
  if (settings.use_cm != 0 && used.has(use_cm)) {
    used.remove({alt_port, gid_index, id, mtu_size, service_level, src_path_bits, static_rate});
  }
  return used;
}

std::uint64_t Test::footprint(const Settings& settings) const noexcept {
  // One message is checked while the next lands. The least size stands for the description of a block.
  const std::uint64_t buffers = settings.verify != 0 ? 2 : family.buffers;
  return std::max<std::uint64_t>(settings.msg_size, 128) * settings.batch * settings.parallel * buffers;
}

Settings without_unused(const Test& test, Settings settings) {
  const Parameters used = test.uses(settings);
  if (!used.has(msg_size)) settings.msg_size = test.default_size;
  if (!used.has(no_msgs)) settings.no_msgs = 0;
  if (!used.has(use_cm)) settings.use_cm = 0;
  if (!used.has(batch)) settings.batch = 1;
  if (!used.has(inject_error)) settings.inject_error = 0;
  return settings;
}

Settings with_defaults(const Test& test, Settings settings) {
  settings = without_unused(test, std::move(settings));
  if (!settings.given.has(msg_size)) settings.msg_size = test.default_size;
  if (settings.no_msgs != 0) {
    if (!settings.given.has(time)) settings.time = 0;
    settings.warmup = 0;
  } else if (!settings.given.has(warmup)) {
    settings.warmup = std::min<std::uint64_t>(settings.time / 10, 100'000'000);
  }
  return settings;
}

void check_settings(const Test& test, const Settings& settings) {
  for (const ParameterInfo& parameter : all_parameters()) check_limit(parameter, settings);
  if (settings.timeout == 0) fail(Errc::invalid_argument, "timeout must be more than 0");
  if (!test.measures()) return;

  if (settings.time == 0 && settings.no_msgs == 0) {
    fail(Errc::invalid_argument, "with a time of 0, {} would never end; give a time such as -t 1", test.name);
  }
  if (test.footprint(settings) == 0) fail(Errc::invalid_argument, "parallel and batch must be at least 1");
  if (settings.msg_size < test.family.smallest_message) {
    fail(Errc::invalid_argument, "{} needs a msg_size of at least {}", test.name,
         test.family.smallest_message);
  }
  if (settings.msg_size > test.family.largest_message) {
    fail(Errc::message_too_large, "{} carries at most {} bytes in a message: {} given", test.name,
         test.family.largest_message, settings.msg_size);
  }
  if (test.footprint(settings) > std::uint64_t{4} << 30) {
    fail(Errc::invalid_argument,
         "memory is limited to 4 GiB, and {} would need {}; lower msg_size, batch or parallel", test.name,
         to_text(static_cast<double>(test.footprint(settings)), Quantity::size));
  }
}

}  // namespace hawser::cli::perf
