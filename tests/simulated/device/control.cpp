#include "simulated/device/control.hpp"

#include <algorithm>

#include "simulated/device/fabric.hpp"

namespace hawser::simulated {

void set_plugged(std::string_view device, bool plugged) { Fabric::get()->adapter(device).plugged = plugged; }

void set_paused(bool paused) { Fabric::get()->paused = paused; }

void set_binds_fail(bool fail) { Fabric::get()->binds_fail = fail; }

void set_lock_limit(std::size_t bytes) { Fabric::get()->lock_limit = bytes; }

void raise_event(std::string_view device, ibv_event_type type) {
  const auto fabric = Fabric::get();
  if (is_of_a_pair(type)) {
    for (const auto& [number, pair] : fabric->pairs) {
      if (pair->context->device->name == device) report(pair->context, {{.qp = pair}, type});
    }
    return;
  }
  for (Context* context : fabric->contexts) {
    if (context->device->name == device) report(context, {{.port_num = 1}, type});
  }
}

std::vector<ibv_qp_attr> queue_pairs() {
  const auto fabric = Fabric::get();
  std::vector<ibv_qp_attr> all;
  for (const auto& [number, pair] : fabric->pairs) {
    all.push_back(pair->attributes);
    all.back().cap = pair->limits;
  }
  return all;
}

std::size_t regions_open_to_peers() {
  constexpr unsigned remote = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  const auto fabric = Fabric::get();
  return std::ranges::count_if(fabric->regions,
                               [](const auto& entry) { return (entry.second->access & remote) != 0; });
}

std::size_t pinned_bytes() { return Fabric::get()->pinned; }

}  // namespace hawser::simulated
