#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <hawser/verbs/device.hpp>

namespace hawser::cli::devices {

/// Why a device cannot be used.
struct Obstacle {
  std::string_view code;
  std::string cause;
  std::string remedy;
};

/// A device that the kernel has. Unless there is an obstacle, it is open.
struct Adapter {
  std::string name;
  Obstacle obstacle;
  verbs::Device device;
  std::vector<verbs::Port> ports;

  bool usable() const { return obstacle.code.empty(); }
};

/// Sorted by name. It includes the devices that libibverbs leaves out of its own list without a word.
std::vector<Adapter> take_inventory();

}  // namespace hawser::cli::devices
