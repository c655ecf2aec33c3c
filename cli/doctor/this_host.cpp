#include <algorithm>
#include <numeric>

#include <hawser/verbs/connection_manager.hpp>

#include "common/failure.hpp"
#include "devices/inventory.hpp"
#include "doctor/checks.hpp"
#include "doctor/loop.hpp"

namespace hawser::cli::doctor {
namespace {

using verbs::Fabric;

std::string interface_of(const verbs::Port& port) {
  return port.interfaces.empty() ? "INTERFACE" : port.interfaces.front();
}

const Address* routable_address(const verbs::Port& port) {
  const auto found = std::ranges::find_if_not(port.addresses, &Address::is_link_local);
  return found == port.addresses.end() ? nullptr : &*found;
}

bool looks_fit(const verbs::Port& port) {
  return port.active() && (port.fabric == Fabric::infiniband || routable_address(port) != nullptr);
}

std::string remedy_for_inactive(const verbs::Port& port) {
  if (port.fabric != Fabric::infiniband) {
    return fmt::format("ip link set {} up; then check the cable and the switch port", interface_of(port));
  }
  return port.attributes.state == IBV_PORT_DOWN
             ? "check the cable and the switch port"
             : "the link is up but not configured: start a subnet manager (opensm)";
}

void examine_port(Chart& chart, const verbs::Port& port, Verdict of_a_fault) {
  if (!port.active()) {
    return chart.add(
        {of_a_fault, "port", port.name(), "port_down", std::string(port.state()), remedy_for_inactive(port)});
  }
  chart.pass("port", port.name(),
             fmt::format("active, {}, {:g} Gb/s, MTU {}", to_string(port.fabric),
                         static_cast<double>(port.bits_per_second()) / 1e9, port.mtu()));
  if (const Address* address = routable_address(port))
    return chart.pass("address", port.name(), address->ip());
  if (port.fabric == Fabric::infiniband) {
    return chart.pass("address", port.name(),
                      fmt::format("LID {}; InfiniBand needs no IP address", port.attributes.lid));
  }
  chart.add({of_a_fault, "address", port.name(), "no_address",
             port.addresses.empty() ? "no IP address" : "no IP address but a link-local one",
             "ip address add ADDRESS/PREFIX dev " + interface_of(port)});
}

void examine_connection_manager(Chart& chart) {
  const auto channel = verbs::CmChannel::create();
  if (channel) return;
  chart.add(
      {Verdict::warning, "manager", "", "no_connection_manager", channel.error().message(),
       "modprobe rdma_ucm, and let this user open /dev/infiniband/rdma_cm; iWARP cannot connect without it"});
}

/// Returns the bytes that passed, both ways together.
std::size_t move_data(const std::string& port) {
  constexpr std::size_t least = 1 << 20;
  Loop loop(port);
  // One thread can send as much as the window holds before it has to receive.
  const std::size_t size = std::min({loop.near.path().send_window, loop.far.path().send_window, least});
  std::vector<std::uint64_t> sent(size / sizeof(std::uint64_t));
  std::vector<std::uint64_t> received(sent.size());
  std::size_t moved = 0;
  for (; moved < 2 * least; moved += size, std::swap(loop.near, loop.far)) {
    std::iota(sent.begin(), sent.end(), 0x0123456789abcdef + moved);
    loop.near.write(sent, Loop::patience).value();
    for (Bytes rest = received; !rest.empty();)
      rest = rest.after(loop.far.read(rest, Loop::patience).value());
    if (sent != received) fail(Errc::protocol, "data arrived changed");
  }
  return moved;
}

bool examine_data(Chart& chart, const verbs::Port& port) {
  try {
    chart.pass(
        "data", port.name(),
        fmt::format("{} MiB went through it, back to this host, unchanged", move_data(port.name()) >> 20));
    return true;
  } catch (const Exception& failure) {
    chart.add({Verdict::failed, "data", port.name(), "no_data", failure.what(),
               "see dmesg and the firewall's rules; HAWSER_LOG=1 hawser doctor shows each step"});
    return false;
  }
}

}  // namespace

bool examine_this_host(Chart& chart) {
  const std::vector<devices::Adapter> adapters = devices::take_inventory();
  if (adapters.empty()) {
    chart.add({Verdict::failed, "device", "", "no_device",
               "this host has no RDMA device, so Hawser uses shared memory and TCP",
               "load the adapter's driver (such as modprobe mlx5_ib); without an adapter, try Soft-RoCE: "
               "rdma link add rxe0 type rxe netdev INTERFACE"});
  }
  std::vector<verbs::Port> fit;
  for (const devices::Adapter& adapter : adapters)
    std::ranges::copy_if(adapter.ports, std::back_inserter(fit), looks_fit);

  // Many hosts have a spare port with no cable, which is no failure.
  const Verdict of_a_fault = fit.empty() ? Verdict::failed : Verdict::warning;
  for (const auto& [name, obstacle, device, ports] : adapters) {
    if (obstacle.code.empty()) {
      chart.pass("device", name, "opens");
    } else {
      chart.add({of_a_fault, "device", name, obstacle.code, obstacle.cause, obstacle.remedy});
    }
    for (const verbs::Port& port : ports) examine_port(chart, port, of_a_fault);
  }
  if (fit.empty()) return false;
  examine_connection_manager(chart);
  if (!examine_lock_limit(chart, fit.front().name())) return false;
  return std::ranges::count_if(fit, [&](const verbs::Port& port) { return examine_data(chart, port); }) > 0;
}

}  // namespace hawser::cli::doctor
