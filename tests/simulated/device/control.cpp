#include "simulated/device/control.hpp"

#include <algorithm>
#include <utility>

#include "simulated/device/fabric.hpp"

namespace hawser::simulated {

void set_model(std::string_view device, const Model& model) {
  const auto fabric = Fabric::get();
  fabric->adapter(device).model = model;
  fabric->adapter(device).transport_type = model.kind == Kind::iwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
}

void set_pace(std::uint32_t seed) { Fabric::get()->pace.emplace(seed); }

void doom_call(std::string_view call, std::size_t successes) {
  const auto fabric = Fabric::get();
  fabric->doomed_call = call;
  fabric->calls_before_doom = successes;
}

bool spare_call() { return !std::exchange(Fabric::get()->doomed_call, {}).empty(); }
void reject_as_stale(std::size_t count) { Fabric::get()->stale_rejects = count; }

void remove_device(std::string_view device) {
  {
    const auto fabric = Fabric::get();
    Adapter& adapter = fabric->adapter(device);
    adapter.removed = true;
    for (const auto& [number, pair] : fabric->pairs) {
      if (pair->context->device == &adapter) fabric->fail(*pair);
    }
    announce_removal(adapter);
  }
  raise_event(device, IBV_EVENT_DEVICE_FATAL);
}

void set_plugged(std::string_view device, bool plugged) {
  const auto fabric = Fabric::get();
  fabric->adapter(device).plugged = plugged;
  fabric->wake();
}

void set_paused(bool paused) {
  const auto fabric = Fabric::get();
  fabric->paused = paused;
  fabric->wake();
}

void set_binds_fail(bool fail) { Fabric::get()->binds_fail = fail; }

void set_lock_limit(std::size_t bytes) { Fabric::get()->lock_limit = bytes; }

void raise_event(std::string_view device, ibv_event_type type) {
  const auto fabric = Fabric::get();
  if (is_of_a_pair(type)) {
    for (const auto& [number, pair] : fabric->pairs) {
      if (pair->context->device->name != device) continue;
      if (type == IBV_EVENT_QP_FATAL) fabric->fail(*pair);
      report(pair->context, {{.qp = pair}, type});
    }
    return;
  }
  for (Context* context : fabric->contexts) {
    if (context->device->name == device) report(context, {{.port_num = 1}, type});
  }
}

Tally take_tally() { return std::exchange(Fabric::get()->tally, {}); }

void watch(std::span<const std::byte> memory) { Fabric::get()->watched.push_back(memory); }

bool idle() {
  const auto fabric = Fabric::get();
  return std::ranges::all_of(fabric->pairs, [](const auto& entry) {
    return entry.second->sends.empty() && entry.second->arrived.empty();
  });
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

std::size_t objects() {
  const auto fabric = Fabric::get();
  return fabric->pairs.size() + fabric->regions.size() + fabric->windows.size() + fabric->other_objects;
}

std::size_t lasting_descriptors() {
  const auto fabric = Fabric::get();
  return 2 * fabric->contexts.size() + fabric->manager_channels;
}

}  // namespace hawser::simulated
