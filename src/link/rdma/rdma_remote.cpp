#include "link/rdma/rdma_remote.hpp"

#include <algorithm>
#include <cstring>

#include "link/atomics.hpp"
#include "link/rdma/pinning.hpp"

namespace hawser::link::rdma {
namespace {

using verbs::SendRequest;

constexpr std::size_t most_tables = 1024;
// A request that a device refused, or that was posted as it failed, is never flushed.
constexpr std::chrono::milliseconds longest_drain(250);

/// Holds a registration whose key is open to the peer.
class RegisteredOpening final : public Opening {
 public:
  RegisteredOpening(verbs::MemoryRegion region, Bytes range, bool atomics, bool shared)
      : region_(std::move(region)),
        key_{region_.remote() + (range.data() - region_.bytes().data()), atomics},
        shared_(shared) {}

  Key key() const override { return key_.encode(); }
  bool shared() const override { return shared_; }
  bool close() override {
    region_ = {};
    return true;
  }

 private:
  verbs::MemoryRegion region_;
  RangeKey key_;
  bool shared_;
};

verbs::Slice slice_of(const verbs::MemoryRegion& region, Bytes bytes) {
  return region.slice(bytes.data() - region.bytes().data(), bytes.size());
}

}  // namespace

RdmaRemote::RdmaRemote(const End& end, Traffic& traffic)
    : end_(end),
      registrar_(*end.registrar),
      traffic_(traffic),
      windows_(std::make_shared<WindowPool>(registrar_.domain(), traffic)) {}

std::unique_ptr<Opening> RdmaRemote::open(memory::Region& region, Bytes range, Access access) {
  const bool atomics = allows(access, Access::device_atomic) && registrar_.has_atomics();
  const auto right_if = [](bool wanted, verbs::Access right) { return wanted ? right : verbs::Access{}; };
  const verbs::Access rights = right_if(allows(access, Access::read), verbs::Access::remote_read) |
                               right_if(allows(access, Access::write), verbs::Access::remote_write) |
                               right_if(atomics, verbs::Access::remote_atomic);
  const verbs::MemoryRegion* whole = registrar_.registration(region);
  if (rights == verbs::Access{} || whole == nullptr) return nullptr;
  if (registrar_.isolation() == Isolation::windows) {
    // The rest of a Buffer may be a pool that serves other peers.
    const bool confined =
        range.size() == whole->bytes().size() || registrar_.domain().device().enforces_window_bounds();
    const auto beneath =
        confined ? *whole : pin_sparingly(registrar_.domain(), range, registrar_.rights_for(region));
    return beneath ? windows_->open(*beneath, range, rights, atomics) : nullptr;
  }
  const bool shared = registrar_.isolation() == Isolation::trust;
  const auto opened = shared ? *whole : pin_sparingly(registrar_.domain(), range, rights);
  return opened ? std::make_unique<RegisteredOpening>(*opened, range, atomics, shared) : nullptr;
}

std::size_t RdmaRemote::max_operation() const {
  return std::min<std::size_t>({longest_operation, end_.port.attributes.max_msg_sz, end_.peer.max_message});
}

Start RdmaRemote::start(const Operation& operation, bool more) {
  const RangeKey key = RangeKey::decode(operation.key);
  const bool atomic = is_atomic(operation.verb);
  if (atomic && !(key.atomics && registrar_.has_atomics())) return Start::refused;
  verbs::RemoteAddress target = key.start + operation.offset;
  Start outcome = key.windows == 0 ? Start::finished : find_window(key, operation.offset, target);
  if (outcome == Start::finished)
    outcome = atomic ? start_atomic(operation, target) : start_copy(operation, target);
  if (!more || outcome == Start::full) traffic_.push();
  return outcome;
}

template <class Add>
Start RdmaRemote::post(Add add) {
  return traffic_.with_one_sided([&](OneSided& queue) {
    if (!queue.has_room()) return Start::full;
    add(queue);
    ++requests_;
    return Start::posted;
  });
}

Start RdmaRemote::start_atomic(const Operation& operation, verbs::RemoteAddress target) {
  return post([&](OneSided& queue) {
    const verbs::Slice word = queue.result_word();
    queue.add(operation.verb == Verb::fetch_add
                  ? SendRequest::fetch_add(word, target, operation.operand)
                  : SendRequest::compare_swap(word, target, operation.operand, operation.desired),
              word, operation.local.data());
  });
}

Start RdmaRemote::start_copy(const Operation& operation, verbs::RemoteAddress target) {
  const verbs::MemoryRegion* region = registrar_.registration(*operation.region);
  if (region == nullptr) return Start::refused;
  const bool gets = operation.verb == Verb::get;
  if (gets && !end_.has_immediates() && registrar_.isolation() != Isolation::trust)
    return start_read_into_own_registration(operation.local, target);
  const verbs::Slice local = slice_of(*region, operation.local);
  return post([&](OneSided& queue) {
    queue.add(gets ? SendRequest::read(local, target) : SendRequest::write(local, target), local);
  });
}

// iWARP tells the peer the key of a read's destination, and lets it write there. So that key covers only
// these bytes, and only until they have come.
Start RdmaRemote::start_read_into_own_registration(Bytes local, verbs::RemoteAddress target) {
  if (!traffic_.with_one_sided([](OneSided& queue) { return queue.has_room(); })) return Start::full;
  const auto region = pin_sparingly(registrar_.domain(), local, verbs::Access::remote_write);
  if (!region) return destinations_.empty() ? Start::refused : Start::full;
  const verbs::Slice bytes = slice_of(*region, local);
  const Start outcome = post([&](OneSided& queue) { queue.add(SendRequest::read(bytes, target), bytes); });
  if (outcome == Start::posted) destinations_.push_back({requests_, *region});
  return outcome;
}

/// `Start::finished` once `target` has the key of the window at `offset`.
Start RdmaRemote::find_window(const RangeKey& key, std::uint64_t offset, verbs::RemoteAddress& target) {
  if (arriving_table_) finished();
  const auto table = tables_.find(key.serial);
  if (table == tables_.end()) return arriving_table_ ? Start::full : fetch_table(key);
  if (offset / window_stride >= table->second.size()) return Start::refused;
  target.key = table->second[offset / window_stride];
  return Start::finished;
}

Start RdmaRemote::fetch_table(const RangeKey& key) {
  if (key.windows > most_windows_of_a_range) return Start::refused;
  const auto room = verbs::MemoryRegion::allocate(registrar_.domain(), key.windows * sizeof(std::uint32_t),
                                                  verbs::Access::local_write);
  if (!room) return Start::refused;
  const verbs::Slice bytes = slice_of(*room, room->bytes());
  const auto read = SendRequest::read(bytes, {key.table, key.start.key});
  if (post([&](OneSided& queue) { queue.add(read, bytes); }) == Start::posted) {
    arriving_table_ = {requests_, *room};
    arriving_serial_ = key.serial;
  }
  return Start::full;
}

std::uint64_t RdmaRemote::finished() {
  const std::uint64_t count = traffic_.finished_operations();
  while (!destinations_.empty() && destinations_.front().requests <= count) destinations_.pop_front();
  if (arriving_table_ && arriving_table_->requests <= count) {
    if (tables_.size() == most_tables) tables_.clear();
    const auto bytes = arriving_table_->region.bytes();
    auto& keys = tables_[arriving_serial_] = std::vector<std::uint32_t>(bytes.size() / sizeof(std::uint32_t));
    std::memcpy(keys.data(), bytes.data(), bytes.size());
    arriving_table_.reset();
    ++tables_read_;
  }
  return count - tables_read_;
}

bool RdmaRemote::quiet() {
  if (!drain_expiry_) drain_expiry_ = service::Clock::now() + longest_drain;
  traffic_.look();
  if (!traffic_.with_one_sided([](OneSided& queue) { return queue.quiet(); }) &&
      service::Clock::now() < *drain_expiry_)
    return false;
  destinations_.clear();
  return true;
}

}  // namespace hawser::link::rdma
