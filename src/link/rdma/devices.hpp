#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <hawser/verbs.hpp>

#include "link/rdma/registrar.hpp"
#include "os/fork.hpp"
#include "service/task.hpp"

// What all RDMA links of a process share: the open devices and one channel to the connection manager. The
// functions here are for the service thread, which also reads their events.

namespace hawser::link::rdma {

/// Whether descriptors ran out, which says nothing about the devices and may be over at the next try.
bool is_shortage(const Error& error);

/// As of at most a second ago, or the latest event of a port.
Result<std::vector<verbs::Port>> local_ports();
Result<std::shared_ptr<Registrar>> registrar_for(const std::string& device, const Settings& settings);
Result<verbs::CmChannel> shared_cm_channel();
/// Due before an id is given that device, so that the id's context goes when the device does.
void note_cm_use(const std::string& device);

/// Collects the events that concern one end of a link. Any thread may destroy it.
class Inbox {
 public:
  using Event = std::variant<verbs::CmEvent, verbs::DeviceEvent, Error>;

  /// Whether the other host remembers our queue-pair number from before we restarted.
  static bool is_stale_reject(const Event& event) {
    const auto* managed = std::get_if<verbs::CmEvent>(&event);
    return managed != nullptr && managed->is_stale_reject();
  }

  Inbox(const verbs::Device& device, const verbs::QueuePair& queue_pair);
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox();

  /// Events of connection-manager ids with this tag come here.
  std::uint64_t tag() const { return tag_; }
  /// `reader` runs after each event, until it is replaced. It may be null.
  void set_reader(service::Task* reader);
  std::optional<Event> take();
  /// From any thread. An event for an inbox that is gone is dropped.
  static void deliver(std::uint64_t tag, Event event);

 private:
  friend class Hub;

  std::uint64_t tag_;
  const ibv_context* device_;
  const ibv_cq* completions_;
  std::uint32_t queue_pair_;
  service::Task* reader_ = nullptr;
  std::deque<Event> events_;
  os::Birth birth_;
};

}  // namespace hawser::link::rdma
