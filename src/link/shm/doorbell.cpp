#include "link/shm/doorbell.hpp"

#include <sys/socket.h>

#include <cstring>

#include "os/futex.hpp"
#include "os/local_socket.hpp"
#include "os/memory_file.hpp"

namespace hawser::link::shm {
namespace {

// Well under the kernel's limit on mappings. Operations on further regions are emulated.
constexpr std::size_t most_regions = 16384;

}  // namespace

void end_nap(std::atomic<std::uint32_t>& word) {
  if ((word.load() & Signals::napping) != 0 && (word.fetch_and(~Signals::napping) & Signals::napping) != 0)
    os::futex_wake(word, os::Sharing::processes);
}

Doorbell::Doorbell(os::Descriptor socket, bool in_domain, Desk& ours, const Desk& theirs,
                   std::array<std::atomic<std::uint32_t>*, 2> peers_words, std::function<void()> arm_control)
    : socket_(std::make_shared<os::Descriptor>(std::move(socket))),
      ours_(ours),
      theirs_(theirs),
      peers_words_(peers_words),
      arm_control_(std::move(arm_control)),
      in_domain_(in_domain) {}

bool Doorbell::trusted() const { return in_domain_ || os::peer_is_same_user(*socket_); }

// A party is rung once for each arming, so only files can fill the socket, and they wake every party.
void Doorbell::ring(Party party) const {
  send(socket_->get(), &party, sizeof party, MSG_NOSIGNAL);
  if (party != Party::control) return;
  // Pairs with ShmLink::arm_for_nap: it sees that the doorbell is due, or we see that it naps.
  for (std::atomic<std::uint32_t>* word : peers_words_) end_nap(*word);
}

void Doorbell::wake(Party party, std::atomic<std::uint32_t>& word) const {
  if ((word.load() & Signals::asleep) != 0 && (word.fetch_and(~Signals::asleep) & Signals::asleep) != 0)
    ring(party);
  end_nap(word);
}

void Doorbell::answer(std::optional<Party> listener) {
  unsigned rung = 0;
  bool gone = false;
  {
    const std::lock_guard lock(mutex_);
    os::Parcels parcels;
    for (int rounds = 0; rounds < 64 && !gone; ++rounds) {
      for (const os::Parcel& parcel : parcels.receive(*socket_)) {
        gone |= parcel.bytes.empty();
        if (parcel.bytes.size() == sizeof(Party)) rung |= 1U << (parcel.bytes.front() & 3);
        if (parcel.bytes.size() != sizeof(std::uint64_t)) continue;
        keep_or_drop_region(parcel.bytes, parcel.file);
        rung = ~0U;
      }
      if (!parcels.filled()) break;
    }
  }
  // The service thread relies on the socket, so whoever takes its byte must ask for the next.
  arm_control_();
  for (const Party party : {Party::receiver, Party::sender, Party::control}) {
    if ((rung >> static_cast<unsigned>(party) & 1) != 0 && party != listener) host_->notify(party);
  }
  // Pairs with the release in `shut`: the peer's last records are visible before its end is.
  if (gone || theirs_.shut.load(std::memory_order_acquire) != 0) {
    host_->fail({Errc::connection_reset, "the peer aborted the connection, or its process ended"});
  }
}

void Doorbell::keep_or_drop_region(std::string_view id, const os::Descriptor& file) {
  std::uint64_t region = 0;
  std::memcpy(&region, id.data(), sizeof region);
  regions_.erase(region);
  if (!file || !takes_regions_ || regions_.size() >= most_regions || !trusted()) return;
  if (auto mapping = os::Mapping::shared_read_only(file.get(), os::sealed_size(file))) {
    regions_.emplace(region, new PeerRegion{std::move(*mapping)});
  }
}

std::shared_ptr<PeerRegion> Doorbell::find_region(std::uint64_t id) {
  const auto find = [&]() -> std::shared_ptr<PeerRegion> {
    const std::lock_guard lock(mutex_);
    const auto found = regions_.find(id);
    return found == regions_.end() ? nullptr : found->second;
  };
  if (auto mapping = find()) return mapping;
  answer(std::nullopt);
  return find();
}

void Doorbell::drop_regions() {
  const std::lock_guard lock(mutex_);
  takes_regions_ = false;
  regions_.clear();
}

// The socket stays open, since its end must mean that no thread of ours is writing to the peer's memory.
void Doorbell::shut() const {
  if (ours_.shut.exchange(1) == 0) ring(Party::control);
}

void Doorbell::report_violation(const char* what) const {
  host_->fail({Errc::protocol, std::string("the peer wrote ") + what + " into shared memory"});
}

}  // namespace hawser::link::shm
