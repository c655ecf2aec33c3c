#include <endian.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <span>

#include <hawser/text.hpp>
#include <hawser/verbs/device.hpp>

#include "os/descriptor.hpp"
#include "os/try.hpp"
#include "verbs/fork.hpp"
#include "verbs/ownership.hpp"

namespace hawser::verbs {
namespace {

using detail::Ownership;

struct DeviceState : detail::State {
  std::string name;
  ibv_device_attr attributes{};
  ibv_cq* cover = nullptr;
  // Kept open, since its path may come to name another device or, after a chroot, none.
  Result<os::Descriptor> sysfs_file = os::Descriptor();
};

/// Holds up fork() while it lives, because listing and opening take the library's locks.
class DeviceList {
 public:
  DeviceList() : list_(ibv_get_device_list(&count_), ibv_free_device_list), failure_(list_ ? 0 : errno) {}

  Result<std::span<ibv_device*>> devices() const {
    // ENOSYS: the kernel's RDMA support is not loaded.
    if (!list_ && failure_ != ENOSYS) return detail::allocation_failure("cannot list RDMA devices", failure_);
    return std::span(list_.get(), list_ ? count_ : 0);
  }

 private:
  std::shared_lock<std::shared_mutex> no_fork_ = os::delay_fork();
  os::StandardDescriptorGuard guard_;
  int count_ = 0;
  std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> list_;
  int failure_;
};

std::vector<std::string> sorted_names(std::span<ibv_device*> devices) {
  std::vector<std::string> names;
  for (const ibv_device* device : devices) names.emplace_back(device->name);
  std::ranges::sort(names);
  return names;
}

Result<ibv_context*> open_context(std::string_view name) {
  const DeviceList list;
  HAWSER_LET(devices, list.devices());
  const auto found =
      std::ranges::find_if(devices, [name](ibv_device* device) { return device->name == name; });
  if (found == devices.end()) {
    const std::string known = fmt::format("{}", fmt::join(sorted_names(devices), ", "));
    return Error(Errc::no_device, fmt::format("there is no RDMA device \"{}\"; this machine has {}",
                                              printable(name), known.empty() ? "none" : known));
  }
  ibv_context* context = ibv_open_device(*found);
  if (context == nullptr) {
    const int number = errno;
    return detail::allocation_failure(
        fmt::format("cannot open {} through /dev/infiniband/{}", name, (*found)->dev_name), number);
  }
  os::close_in_children(context->cmd_fd);
  detail::adopt_descriptor(context->async_fd);
  return context;
}

void close_context(ibv_context* context) {
  os::forget_in_children(context->cmd_fd);
  os::forget_in_children(context->async_fd);
  ibv_close_device(context);
}

constexpr std::uint32_t soft_iwarp_vendor = 0x626d74;
constexpr std::uint32_t soft_roce_vendor = 0xffffff;

// The Soft-iWARP library takes a queue that the kernel maps at page 144 of the context for a failure, and
// every later queue would be put there too. This gives an unused queue that covers pages 129 to 145.
ibv_cq* cover_unusable_page(ibv_context* context, const ibv_device_attr& attributes) {
  if (attributes.vendor_id != soft_iwarp_vendor) return nullptr;
  ibv_cq* before = ibv_create_cq(context, 16384, nullptr, nullptr, 0);
  ibv_cq* cover = ibv_create_cq(context, 2048, nullptr, nullptr, 0);
  if (before != nullptr) ibv_destroy_cq(before);
  return cover;
}

DeviceEvent copy_of(const ibv_async_event& native) {
  DeviceEvent event{native.event_type};
  switch (native.event_type) {
    case IBV_EVENT_CQ_ERR:
      event.completion_queue = native.element.cq;
      break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      event.queue_pair = native.element.qp->qp_num;
      break;
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
    case IBV_EVENT_SM_CHANGE:
    case IBV_EVENT_CLIENT_REREGISTER:
    case IBV_EVENT_GID_CHANGE:
      event.port = static_cast<std::uint8_t>(native.element.port_num);
      break;
    default:
      break;
  }
  return event;
}

}  // namespace

std::string_view DeviceEvent::text() const noexcept { return ibv_event_type_str(type); }

Result<std::vector<std::string>> Device::names() {
  const DeviceList list;
  HAWSER_LET(devices, list.devices());
  return sorted_names(devices);
}

Result<Device> Device::open(std::string_view name) {
  detail::prepare_for_forks();
  HAWSER_LET(context, open_context(name));
  auto* state = new DeviceState{{}, std::string(name)};
  auto device = Ownership::make<Device>(context, state, [state](ibv_context* last) {
    if (state->cover != nullptr) ibv_destroy_cq(state->cover);
    close_context(last);
  });
  if (const int failure = ibv_query_device(context, &state->attributes); failure != 0) {
    return Error::from_errno(fmt::format("cannot query {}", name), failure);
  }
  const std::string path = fmt::format("{}/abi_version", context->device->dev_path);
  state->sysfs_file =
      os::Descriptor::open("cannot open " + path, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); });
  if (state->sysfs_file.is(Errc{EMFILE})) return state->sysfs_file.error();
  state->cover = cover_unusable_page(context, state->attributes);
  return device;
}

const std::string& Device::name() const noexcept { return Ownership::state<DeviceState>(*this).name; }

const ibv_device_attr& Device::attributes() const noexcept {
  return Ownership::state<DeviceState>(*this).attributes;
}

std::uint64_t Device::guid() const noexcept { return be64toh(attributes().node_guid); }

int Device::numa_node() const {
  std::ifstream file(fmt::format("{}/device/numa_node", native()->device->ibdev_path));
  int node = 0;
  return file >> node ? node : -1;
}

bool Device::is_iwarp() const noexcept { return native()->device->transport_type == IBV_TRANSPORT_IWARP; }

bool Device::has_windows() const noexcept {
  constexpr unsigned type_2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  return (attributes().device_cap_flags & type_2) != 0 && native()->ops.alloc_mw != nullptr;
}

bool Device::is_software() const noexcept {
  return attributes().vendor_id == soft_roce_vendor || attributes().vendor_id == soft_iwarp_vendor;
}

bool Device::enforces_window_bounds() const noexcept { return attributes().vendor_id != soft_roce_vendor; }

Result<DeviceEvent> Device::next_event(Deadline deadline) const {
  HAWSER_TRY(detail::usable(*this));
  ibv_async_event event{};
  HAWSER_TRY(detail::read_event(event_descriptor(), deadline,
                                [&] { return ibv_get_async_event(native(), &event); }));
  // Whatever the event points to cannot be destroyed before this acknowledgement.
  const DeviceEvent copy = copy_of(event);
  ibv_ack_async_event(&event);
  return copy;
}

Result<bool> Device::removed() const {
  HAWSER_TRY(detail::usable(*this));
  const auto& file = Ownership::state<DeviceState>(*this).sysfs_file;
  HAWSER_TRY(file);
  char first = 0;
  return pread(file->get(), &first, 1, 0) < 0 && errno == ENODEV;
}

}  // namespace hawser::verbs
