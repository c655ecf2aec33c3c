#include "devices/command.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <optional>

#include <hawser/text.hpp>

#include "common/print.hpp"
#include "common/quantity.hpp"
#include "devices/inventory.hpp"

namespace hawser::cli::devices {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view help_text = R"(Usage: hawser devices [--json]

Lists each port of each RDMA device, with its state, addresses and limits. hawser doctor says whether
they work.

Options:
      --json  one JSON object a line
  -h, --help  show this text

Examples:
  hawser devices                                for people
  hawser devices --json | jq -r '.addresses[]'  the IP addresses at which RDMA can reach this host
)";

std::string guid_of(const verbs::Device& device) {
  const auto group = [&](int shift) { return device.guid() >> shift & 0xffff; };
  return fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", group(48), group(32), group(16), group(0));
}

std::string_view kind_of(const verbs::GidEntry& entry, verbs::Fabric fabric) {
  if (fabric != verbs::Fabric::roce) return to_string(fabric);
  return entry.type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "RoCE v1";
}

std::vector<std::string> ips_of(const verbs::Port& port) {
  std::vector<std::string> ips(port.addresses.size());
  std::ranges::transform(port.addresses, ips.begin(), &Address::ip);
  return ips;
}

std::string line_of(const Json& object) {
  return object.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

std::string as_json(const verbs::Device& device, const verbs::Port& port) {
  const ibv_device_attr& limits = device.attributes();
  Json gids = Json::array();
  for (const verbs::GidEntry& entry : port.gids) {
    gids.push_back({{"index", entry.index},
                    {"gid", entry.gid.to_string()},
                    {"type", kind_of(entry, port.fabric)},
                    {"interface", entry.interface}});
  }
  return line_of({{"device", port.device},
                  {"port", port.number},
                  {"state", port.state()},
                  {"link_layer", to_string(port.fabric)},
                  {"bits_per_sec", port.bits_per_second()},
                  {"mtu", port.mtu()},
                  {"guid", guid_of(device)},
                  {"lid", port.attributes.lid},
                  {"gids", gids},
                  {"interfaces", port.interfaces},
                  {"addresses", ips_of(port)},
                  {"numa_node", device.numa_node() < 0 ? Json() : Json(device.numa_node())},
                  {"firmware", std::string(limits.fw_ver)},
                  {"max_message", port.attributes.max_msg_sz},
                  {"max_queue_pairs", limits.max_qp},
                  {"max_queue_depth", limits.max_qp_wr},
                  {"max_completions", limits.max_cqe},
                  {"max_slices", limits.max_sge},
                  {"max_regions", limits.max_mr},
                  {"max_region_size", limits.max_mr_size},
                  {"max_reads", limits.max_qp_rd_atom},
                  {"atomics", device.has_atomics()},
                  {"memory_windows", device.has_windows()}});
}

std::string as_text(const verbs::Device& device, const verbs::Port& port) {
  const ibv_device_attr& limits = device.attributes();
  const auto rate = static_cast<double>(port.bits_per_second());
  std::string text =
      fmt::format("{}  {}, {}, {}, MTU {}\n", printable(port.name()), port.state(), to_string(port.fabric),
                  rate == 0 ? "rate unknown" : fmt::format("{:g} Gb/s", rate / 1e9), port.mtu());
  const auto row = [&](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<12}{}\n", label, value.empty() ? "none" : printable(value));
  };
  const auto size = [](std::uint64_t bytes) {
    return bytes >= std::uint64_t{1} << 60 ? "any size" : to_text(static_cast<double>(bytes), Quantity::size);
  };
  row("interfaces", fmt::format("{}", fmt::join(port.interfaces, ", ")));
  row("addresses", fmt::format("{}", fmt::join(ips_of(port), ", ")));
  row("GUID", guid_of(device));
  if (port.fabric == verbs::Fabric::infiniband) row("LID", std::to_string(port.attributes.lid));
  for (const verbs::GidEntry& entry : port.gids) {
    row(fmt::format("GID {}", entry.index),
        fmt::format("{} ({}{}{})", entry.gid.to_string(), kind_of(entry, port.fabric),
                    entry.interface.empty() ? "" : ", ", entry.interface));
  }
  row("NUMA node", device.numa_node() < 0 ? "" : std::to_string(device.numa_node()));
  row("firmware", limits.fw_ver);
  row("queues",
      fmt::format("{} pairs, {} deep; {} completions; {} slices a request; {} reads in flight", limits.max_qp,
                  limits.max_qp_wr, limits.max_cqe, limits.max_sge, limits.max_qp_rd_atom));
  row("memory", fmt::format("{} regions of {}; messages of {}", limits.max_mr, size(limits.max_mr_size),
                            size(port.attributes.max_msg_sz)));
  row("abilities", fmt::format("{}atomics, {}memory windows", device.has_atomics() ? "" : "no ",
                               device.has_windows() ? "" : "no "));
  return text;
}

struct Request {
  bool json = false;
};

std::optional<Request> parse(Arguments words) {
  Request request;
  for (const std::string_view word : words.subspan(1)) {
    if (word == "-h" || word == "--help") return std::nullopt;
    if (word != "--json") reject_option(word);
    request.json = true;
  }
  return request;
}

int run(const Request& request) {
  warn_of_unknown_variables();
  const bool json = request.json;
  const std::vector<Adapter> adapters = take_inventory();
  if (adapters.empty()) note("This host has no RDMA device; hawser doctor says what to try.");
  std::vector<std::string> entries;
  for (const Adapter& adapter : adapters) {
    if (!adapter.usable()) {
      entries.push_back(json
                            ? line_of({{"device", adapter.name}, {"error", adapter.obstacle.cause}})
                            : printable(adapter.name + "  cannot be used: " + adapter.obstacle.cause) + '\n');
    }
    for (const verbs::Port& port : adapter.ports)
      entries.push_back((json ? as_json : as_text)(adapter.device, port));
  }
  print(fmt::format("{}", fmt::join(entries, json ? "" : "\n")));
  return 0;
}

}  // namespace

int command(Arguments words) { return parse_and_run(words, help_text, parse, run); }

std::string help() { return std::string(help_text); }

}  // namespace hawser::cli::devices
