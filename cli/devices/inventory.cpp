#include "devices/inventory.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "common/descriptor.hpp"

namespace hawser::cli::devices {
namespace {

namespace files = std::filesystem;

files::directory_iterator entries(const char* folder) {
  std::error_code absent;
  return files::directory_iterator(folder, absent);
}

std::optional<std::string> node_of(const std::string& device) {
  for (const files::path& entry : entries("/sys/class/infiniband_verbs")) {
    std::string owner;
    std::ifstream(entry / "ibdev") >> owner;
    if (owner == device) return "/dev/infiniband" / entry.filename();
  }
  return std::nullopt;
}

/// Looks from the kernel upwards, as each layer hides the device from those above it.
Obstacle find_obstacle(const std::string& name, bool has_provider, const Error& failure) {
  const auto node = node_of(name);
  if (!node) return {"no_node", "the kernel offers it to no program", "modprobe ib_uverbs"};
  if (const Descriptor opened(open(node->c_str(), O_RDWR | O_CLOEXEC)); opened.get() < 0) {
    const int number = errno;
    const std::string cause = Error::from_errno("cannot open " + *node, number).message();
    if (number == EACCES) {
      return {"node_denied", cause,
              fmt::format("chmod 666 {}, or install rdma-core, whose udev rules do that at boot", *node)};
    }
    return {number == ENOENT ? "no_node" : "node_denied", cause,
            "in a container, pass the nodes in (docker run --device /dev/infiniband); on a host, udevadm "
            "trigger"};
  }
  if (has_provider)
    return {"open_failed", failure.message(), "see dmesg; the driver and rdma-core may not match"};
  return {
      "no_provider", "libibverbs has no provider library for it",
      "install ibverbs-providers (Debian, Ubuntu) or the vendor's rdma-core, and check /etc/libibverbs.d"};
}

}  // namespace

std::vector<Adapter> take_inventory() {
  const std::vector<std::string> listed = verbs::Device::names().value_or({});
  std::set<std::string> names(listed.begin(), listed.end());
  for (const files::path& entry : entries("/sys/class/infiniband")) names.insert(entry.filename());

  std::vector<Adapter> adapters;
  for (const std::string& name : names) {
    const auto device = verbs::Device::open(name);
    const auto ports = device ? device->ports() : device.error();
    if (ports) {
      adapters.push_back({name, {}, *device, *ports});
    } else {
      adapters.push_back({name, find_obstacle(name, std::ranges::count(listed, name) != 0, ports.error())});
    }
  }
  return adapters;
}

}  // namespace hawser::cli::devices
