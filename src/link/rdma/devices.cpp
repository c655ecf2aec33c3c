#include "link/rdma/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "os/log.hpp"
#include "os/readiness.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

// Short of descriptors, libibverbs and librdmacm report that there is no device, or no permission.
Result<void> check_descriptors() {
  std::array<os::Descriptor, 8> spares;
  for (os::Descriptor& spare : spares) {
    auto opened = os::open_event();
    if (!opened) return Error::from_errno("cannot open RDMA devices", opened.error().code().value());
    spare = std::move(*opened);
  }
  return {};
}

}  // namespace

class Hub {
 public:
  static Hub& get() { return os::per_process<Hub>(); }

  Result<std::vector<verbs::Port>> ports() {
    retire_removed();
    if (service::Clock::now() >= ports_expiry_) {
      ports_ = query_ports();
      if (ports_ || !is_shortage(ports_.error()))
        ports_expiry_ = service::Clock::now() + std::chrono::seconds(1);
    }
    return ports_;
  }

  Result<verbs::Device> device(const std::string& name) {
    if (const auto known = devices_.find(name); known != devices_.end()) return known->second->device;
    HAWSER_LET(opened, verbs::Device::open(name));
    auto& entry = devices_[name] = std::make_unique<OpenDevice>(opened);
    entry->reader.run_when_readable(opened.event_descriptor());
    if (entry->shows_removal) removal_watch_.run_after(removal_pace);
    return opened;
  }

  Result<std::shared_ptr<Registrar>> registrar(const std::string& name, const Settings& settings) {
    HAWSER_TRY(device(name));
    return devices_[name]->registrars.for_connection(settings);
  }

  Result<verbs::CmChannel> cm_channel() {
    if (!cm_channel_) {
      HAWSER_TRY(check_descriptors());
      HAWSER_LET(channel, verbs::CmChannel::create());
      cm_channel_ = channel;
      cm_reader_.run_when_readable(channel.descriptor());
    }
    return cm_channel_;
  }

  // A failure costs no connection, only the prompt removal of the device.
  void note_cm_use(const std::string& name) {
    const auto known = devices_.find(name);
    if (known == devices_.end() || known->second->cm_context || !known->second->shows_removal) return;
    known->second->cm_context = verbs::CmContext::of(known->second->device).value_or({});
  }

  static void push(Inbox& inbox, Inbox::Event event) {
    inbox.events_.push_back(std::move(event));
    if (inbox.reader_ != nullptr) inbox.reader_->run_soon();
  }

  std::mutex mutex;  // Guards these two and the inboxes. The rest belongs to the service thread.
  std::map<std::uint64_t, Inbox*> inboxes;
  std::uint64_t last_tag = 0;

 private:
  static constexpr std::chrono::seconds removal_pace{1};

  struct OpenDevice {
    explicit OpenDevice(verbs::Device opened) : device(std::move(opened)) {}
    verbs::Device device;
    bool shows_removal = device.removed().has_value();
    verbs::CmContext cm_context;
    Registrars registrars{device};
    service::Task reader{[this] { get().read_events(*this); }};
  };

  // The software devices and some adapters say nothing of their removal, and wait for their users to leave.
  void retire_removed() {
    for (auto entry = devices_.begin(); entry != devices_.end();) {
      const OpenDevice& open = *entry++->second;
      if (open.device.removed().value_or(false)) {
        retire(open.device, "was removed");
      } else if (open.shows_removal) {
        removal_watch_.run_after(removal_pace);
      }
    }
  }

  /// Ends every link on the device, which closes when the last of them has been destroyed.
  void retire(const verbs::Device& source, std::string_view fate) {
    const Error failure(Errc::connection_reset, fmt::format("the RDMA device {} {}", source.name(), fate));
    os::log(failure.message());
    ports_expiry_ = {};
    std::unique_lock lock(mutex);
    for (const auto& [tag, inbox] : inboxes) {
      if (inbox->device_ == source.native()) push(*inbox, failure);
    }
    lock.unlock();
    devices_.erase(std::string(source.name()));
  }

  bool has_links(const verbs::Device& source) {
    const std::lock_guard lock(mutex);
    return std::ranges::any_of(inboxes,
                               [&](const auto& entry) { return entry.second->device_ == source.native(); });
  }

  Result<std::vector<verbs::Port>> query_ports() {
    HAWSER_TRY(check_descriptors());
    HAWSER_LET(names, verbs::Device::names());
    std::vector<verbs::Port> all;
    Error absence(Errc::no_device, "this host has no RDMA device");
    for (const std::string& name : names) {
      const auto opened = device(name);
      const auto found = opened ? opened->ports() : opened.error();
      if (!found && is_shortage(found.error())) return found;
      if (found) {
        all.insert(all.end(), found->begin(), found->end());
      } else {
        absence = found.error();
        // Opening it anew may help, but its links need this entry to read their events.
        if (opened && !has_links(*opened)) devices_.erase(name);
      }
    }
    if (all.empty()) return absence;
    return all;
  }

  void read_events(OpenDevice& open) {
    const verbs::Device source = open.device;
    for (;;) {
      const auto taken = source.next_event();
      if (taken.is(Errc::would_block)) return open.reader.run_when_readable(source.event_descriptor());
      const verbs::DeviceEvent event = taken.value_or({IBV_EVENT_DEVICE_FATAL});
      if (event.type == IBV_EVENT_DEVICE_FATAL)
        return retire(source, source.removed().value_or(false) ? "was removed" : "has failed");
      if (event.port != 0) {
        os::log(fmt::format("{}: {}", source.name(), event.text()));
        ports_expiry_ = {};
      }
      distribute(source, event);
    }
  }

  // A port that goes down ends no link: it may be back before the retries run out.
  void distribute(const verbs::Device& source, const verbs::DeviceEvent& event) {
    const std::lock_guard lock(mutex);
    for (const auto& [tag, inbox] : inboxes) {
      const bool concerned =
          event.queue_pair == inbox->queue_pair_ || event.completion_queue == inbox->completions_;
      if (concerned && inbox->device_ == source.native()) push(*inbox, event);
    }
  }

  // Bounded, so that a flood of requests cannot keep the service thread.
  void read_cm_events() {
    for (int count = 0; count < 64; ++count) {
      auto event = cm_channel_.next();
      if (!event) break;
      const std::uint64_t tag = event->tag;
      Inbox::deliver(tag, std::move(*event));
    }
    cm_reader_.run_when_readable(cm_channel_.descriptor());
  }

  std::map<std::string, std::unique_ptr<OpenDevice>> devices_;
  Result<std::vector<verbs::Port>> ports_ = std::vector<verbs::Port>();
  service::Clock::time_point ports_expiry_;
  verbs::CmChannel cm_channel_;
  service::Task removal_watch_{[this] { retire_removed(); }};
  service::Task cm_reader_{[this] { read_cm_events(); }};
};

bool is_shortage(const Error& error) {
  return error == std::errc::too_many_files_open || error == std::errc::too_many_files_open_in_system;
}

Result<std::vector<verbs::Port>> local_ports() { return Hub::get().ports(); }

Result<std::shared_ptr<Registrar>> registrar_for(const std::string& device, const Settings& settings) {
  return Hub::get().registrar(device, settings);
}

Result<verbs::CmChannel> shared_cm_channel() { return Hub::get().cm_channel(); }

void note_cm_use(const std::string& device) { Hub::get().note_cm_use(device); }

Inbox::Inbox(const verbs::Device& device, const verbs::QueuePair& queue_pair)
    : device_(device.native()), completions_(queue_pair.native()->send_cq), queue_pair_(queue_pair.number()) {
  Hub& hub = Hub::get();
  const std::lock_guard lock(hub.mutex);
  tag_ = ++hub.last_tag;
  hub.inboxes[tag_] = this;
}

Inbox::~Inbox() {
  if (birth_.inherited()) return;
  const std::lock_guard lock(Hub::get().mutex);
  Hub::get().inboxes.erase(tag_);
}

void Inbox::set_reader(service::Task* reader) {
  const std::lock_guard lock(Hub::get().mutex);
  reader_ = reader;
  if (reader != nullptr && !events_.empty()) reader->run_soon();
}

std::optional<Inbox::Event> Inbox::take() {
  const std::lock_guard lock(Hub::get().mutex);
  if (events_.empty()) return std::nullopt;
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

void Inbox::deliver(std::uint64_t tag, Event event) {
  Hub& hub = Hub::get();
  const std::lock_guard lock(hub.mutex);
  if (const auto found = hub.inboxes.find(tag); found != hub.inboxes.end())
    Hub::push(*found->second, std::move(event));
}

}  // namespace hawser::link::rdma
