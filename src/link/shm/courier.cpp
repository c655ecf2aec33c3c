#include "link/shm/courier.hpp"

#include "os/local_socket.hpp"

namespace hawser::link::shm {

void Courier::share(memory::Region& region) {
  const std::lock_guard lock(mutex_);
  if (!shared_.insert(region.id()).second) return;
  region.follow(weak_from_this());
  errands_.push_back({region.id(), region.file()});
  run_errands();
}

bool Courier::has_shared(const memory::Region& region) {
  const std::lock_guard lock(mutex_);
  return shared_.contains(region.id());
}

void Courier::forget(std::uint64_t region) {
  const std::lock_guard lock(mutex_);
  shared_.erase(region);
  if (std::erase_if(errands_, [&](const Errand& errand) { return errand.region == region; }) > 0) return;
  errands_.push_back({region, -1});
  run_errands();
}

void Courier::run_errands() {
  for (; !errands_.empty(); errands_.pop_front()) {
    const Errand& errand = errands_.front();
    const auto sent = os::send_parcel(
        *socket_, {reinterpret_cast<const char*>(&errand.region), sizeof errand.region}, errand.file);
    if (sent.is(Errc::would_block)) return retry_.run_when_writable(socket_->get());
    // The kernel limits the descriptors that one user has in flight.
    if (sent.is(static_cast<Errc>(ETOOMANYREFS))) return retry_.run_after(std::chrono::milliseconds(20));
  }
}

}  // namespace hawser::link::shm
