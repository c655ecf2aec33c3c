#include "connection/handles.hpp"

#include <fmt/format.h>

#include <thread>

#include "connection/session.hpp"

namespace hawser {
namespace {

using core::Handles;
using Words = std::array<std::uint64_t, RemoteHandle::max_size / 8>;

/// Catches a handle that was cut, shifted or mistaken for other bytes. A forged one is caught by its owner.
std::uint64_t with_checksum(Words words) {
  words[Handles::rights] &= UINT32_MAX;
  std::uint64_t hash = 1;
  for (const std::uint64_t word : words) hash = ((hash ^ hash >> 32) + word) * 0x9e3779b97f4a7c15;
  return words[Handles::rights] | (hash >> 32 << 32);
}

}  // namespace

Result<RemoteHandle> RemoteHandle::parse(ConstBytes encoded) {
  RemoteHandle handle;
  if (encoded.size() >= 8 * Handles::key && encoded.size() <= max_size) {
    handle.length_ = encoded.size();
    std::memcpy(handle.words_.data(), encoded.data(), encoded.size());
    const bool whole = encoded.size() == 8 * Handles::key + (Handles::key_of(handle) ? sizeof(link::Key) : 0);
    if (whole && handle.words_[Handles::rights] == with_checksum(handle.words_)) return handle;
  }
  return Error(Errc::invalid_argument, fmt::format("these {} bytes are not a remote handle", encoded.size()));
}

std::uint64_t RemoteHandle::size() const noexcept { return words_[Handles::size]; }

Access RemoteHandle::access() const noexcept { return Handles::access(*this); }

Grant Handles::make_grant(std::uint64_t connection_mark, core::Anchor anchor) {
  const core::Exposure& exposure = *anchor.exposure;
  Grant made;
  Words& words = made.handle_.words_;
  words = {connection_mark, exposure.target.grant, exposure.range.size(),
           static_cast<std::uint64_t>(exposure.access) | (exposure.target.needs_permit ? needs_permit : 0)};
  std::ranges::copy(exposure.target.key.words, words.begin() + key);
  words[rights] = with_checksum(words);
  made.handle_.length_ = 8 * key + (exposure.target.key ? sizeof(link::Key) : 0);
  made.anchor_ = std::make_shared<core::Anchor>(std::move(anchor));
  return made;
}

Grant& Grant::operator=(Grant&& other) noexcept {
  Grant taken(std::move(other));
  std::swap(handle_, taken.handle_);
  anchor_.swap(taken.anchor_);
  return *this;
}

Grant::~Grant() {
  const os::Uninterruptible uninterruptible;
  if (!anchor_ || !revoke(anchor_->linger).is(Errc::timed_out)) return;
  const std::lock_guard lock(anchor_->gate->mutex);
  if (core::Session* session = anchor_->gate->session) {
    session->halt({Errc::aborted, "a grant could not be revoked within linger, which fails the connection"});
  }
}

// It polls, since it takes microseconds unless the peer is stopped, and belongs to no direction.
Result<void> Grant::revoke(Deadline deadline) {
  using namespace std::chrono_literals;
  if (!anchor_) return {};
  if (anchor_->birth.inherited())
    return Error(Errc::closed, "the grant was made before fork and belongs to the parent process");
  const core::Exposure& exposure = *anchor_->exposure;
  const auto expiry = deadline.expiry();
  const auto is_closed = [&] { return exposure.closed.load(std::memory_order_acquire); };
  Waiter waiter;
  for (std::chrono::nanoseconds pause = 20us; !is_closed();) {
    if (const std::lock_guard lock(anchor_->gate->mutex); core::Session* session = anchor_->gate->session) {
      core::Control& control = session->control;
      control.with([&] { control.grants.close(exposure.target.grant); });
      if (!is_closed()) control.serve();
    }
    if (is_closed()) break;
    if (!deadline.waits()) return Error::would_block();
    if (os::take_interrupt()) return Error::interrupted();
    if (waiter.spin(expiry)) continue;
    const auto now = Deadline::Clock::now();
    if (now >= expiry) return Error::timed_out();
    std::this_thread::sleep_for(std::min(pause, expiry - now));
    pause = std::min<std::chrono::nanoseconds>(2 * pause, 10ms);
  }
  return {};
}

}  // namespace hawser
