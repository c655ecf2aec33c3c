#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <hawser/deadline.hpp>
#include <hawser/result.hpp>
#include <hawser/verbs/handle.hpp>
#include <hawser/verbs/port.hpp>

namespace hawser::verbs {

/// Something that happened outside any work request. It has already been acknowledged.
struct DeviceEvent {
  ibv_event_type type{};
  std::uint8_t port = 0;                     ///< For an event of a port.
  std::uint32_t queue_pair = 0;              ///< The number, for an event of a queue pair.
  const ibv_cq* completion_queue = nullptr;  ///< For an overrun. Only to compare: it may be gone.

  std::string_view text() const noexcept;
};

/// An open device. Each `open` makes a context of its own, with its own events.
class Device : public Handle<ibv_context> {
 public:
  /// The devices that have a provider library, sorted. Empty on a machine without RDMA.
  static Result<std::vector<std::string>> names();
  static Result<Device> open(std::string_view name);

  const std::string& name() const noexcept;
  /// The device's limits, abilities and firmware version.
  const ibv_device_attr& attributes() const noexcept;
  /// In host byte order.
  std::uint64_t guid() const noexcept;
  /// -1 if unknown.
  int numa_node() const;
  bool is_iwarp() const noexcept;
  /// Soft-RoCE or Soft-iWARP, whose work the kernel does.
  bool is_software() const noexcept;
  bool has_atomics() const noexcept { return attributes().atomic_cap != IBV_ATOMIC_NONE; }
  /// Whether `MemoryWindow` works.
  bool has_windows() const noexcept;
  /// False for Soft-RoCE, where the key of a window reaches the whole region beneath it.
  bool enforces_window_bounds() const noexcept;

  /// Ports count from 1.
  Result<Port> port(std::uint8_t number) const;
  Result<std::vector<Port>> ports() const;

  /// Readable while `next_event` has something.
  int event_descriptor() const noexcept { return native()->async_fd; }
  Result<DeviceEvent> next_event(Deadline deadline = no_wait) const;
  /// Whether the kernel has begun to remove the device. Some drivers raise no event for that, and wait until
  /// every handle on the device is gone. Fails where sysfs does not show the device.
  Result<bool> removed() const;
};

}  // namespace hawser::verbs
