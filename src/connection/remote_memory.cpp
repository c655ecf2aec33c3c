#include "connection/remote_memory.hpp"

#include <fmt/format.h>

#include <thread>

#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {
namespace {

using link::Verb;

constexpr std::size_t bounce_size = 16 << 10;

std::uint64_t mark_of(const link::Meeting& meeting) {
  std::array<std::uint64_t, 2> halves{};
  static_assert(sizeof halves == link::token_size);
  std::memcpy(halves.data(), meeting.token.data(), sizeof halves);
  // Never 0, which is what an empty handle holds.
  return (halves[0] ^ halves[1]) << 2 | 2 | (meeting.is_client ? 1 : 0);
}

Result<void> check_waits(Deadline deadline) {
  if (deadline.waits()) return {};
  return Error(Errc::invalid_argument, "to reach remote memory without waiting, use start_get and its kin");
}

}  // namespace

Result<void> check_buffer(const Buffer& buffer, bool will_write) {
  const memory::Region* region = memory::Inside::region(buffer);
  if (region != nullptr && region->inherited()) {
    return Error(Errc::closed, "the Buffer was made before fork and belongs to the parent process");
  }
  if (will_write && !buffer.writable()) return Error(Errc::invalid_argument, "the Buffer is read-only");
  return {};
}

RemoteMemory::RemoteMemory(Session& session)
    : session_(session),
      status_(session.status()),
      remote_(session.link().remote()),
      mapped_(remote_ != nullptr && remote_->mapped() ? remote_ : nullptr),
      our_mark_(mark_of(session.meeting())) {
  gate_->session = &session;
}

Result<void> RemoteMemory::pin(const Buffer& buffer) {
  HAWSER_TRY(check_buffer(buffer, false));
  if (remote_ == nullptr || buffer.empty()) return {};
  auto pinned = remote_->pin(*memory::Inside::region(buffer));
  if (!pinned) pin_failures_.fetch_add(1, std::memory_order_relaxed);
  return pinned;
}

Result<void> RemoteMemory::prepare(const Buffer& buffer, bool will_write) {
  HAWSER_TRY(check_buffer(buffer, will_write));
  const auto pinned = pin(buffer);
  return session_.settings().must_pin ? pinned : Result<void>();
}

Result<Grant> RemoteMemory::expose(const Buffer& range, Access access) {
  if (status_.has(Status::any)) return session_.why_unusable();
  const bool atomic = allows(access, Access::atomic);
  if (access == Access{} ||
      !allows(Access::read | Access::write | (atomic ? Access::device_atomic : Access{}), access)) {
    return Error(Errc::invalid_argument, "expose needs some of read, write, atomic and device_atomic");
  }
  if (atomic && reinterpret_cast<std::uintptr_t>(range.data()) % 8 != 0) {
    return Error(Errc::invalid_argument, "a range for atomic operations must be aligned to 8 bytes");
  }
  HAWSER_TRY(prepare(range, access != Access::read));
  Anchor anchor{gate_, nullptr, session_.settings().linger};
  Control& control = session_.control;
  control.with([&] { anchor.exposure = control.grants.open(range, access, Grants::Purpose::user); });
  // The handle may reach the peer by another road, and must not outrun the device.
  const auto is_live = [&exposure = *anchor.exposure] {
    return !exposure.opening || exposure.opening->live();
  };
  for (Waiter waiter; !control.locked(is_live) && !status_.has(Status::failed);) {
    if (!waiter.spin()) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return Handles::make_grant(our_mark_, std::move(anchor));
}

void RemoteMemory::close_gate() {
  const std::lock_guard lock(gate_->mutex);
  gate_->session = nullptr;
}

Error RemoteMemory::diagnose(const Call& call) const {
  const RemoteHandle& handle = call.handle;
  const std::uint64_t mark = Handles::word(handle, Handles::connection);
  if (mark != (our_mark_ ^ 1)) {
    return {Errc::invalid_argument, mark == 0           ? "the handle is empty"
                                    : mark == our_mark_ ? "the handle names this end's own memory"
                                                        : "the handle belongs to another connection"};
  }
  if (!allows(handle.access(), needed_for(call.verb))) {
    const char* right = call.verb == Verb::get   ? "reading"
                        : call.verb == Verb::put ? "writing"
                                                 : "atomic operations";
    return {Errc::access_denied, fmt::format("the handle does not allow {}", right)};
  }
  if (call.offset > handle.size() || call.local.size() > handle.size() - call.offset) {
    return {Errc::out_of_range, fmt::format("{} bytes at offset {} are not within the handle's {}",
                                            call.local.size(), call.offset, handle.size())};
  }
  if (call.buffer != nullptr) return check_buffer(*call.buffer, true).error();
  return {Errc::invalid_argument,
          fmt::format("an atomic operation needs an offset that is a multiple of 8, not {}", call.offset)};
}

Result<std::shared_ptr<Transfer>> RemoteMemory::plan(const Call& call) {
  if (status_.has(Status::any)) return session_.why_unusable();
  if (!is_sound(call)) return diagnose(call);
  auto transfer = std::make_shared<Transfer>();
  transfer->verb = call.verb;
  transfer->operand = call.operand;
  transfer->desired = call.desired;
  Target target = Handles::target(call.handle);
  if (call.buffer != nullptr) {
    HAWSER_TRY(prepare(*call.buffer, false));
    transfer->add(target, call.offset, *call.buffer);
  } else if (link::is_atomic(call.verb)) {
    if (mapped_ == nullptr && !allows(call.handle.access(), Access::device_atomic)) target.key = {};
    transfer->spans.push_back({target, call.offset, bytes_of(transfer->old_value)});
  } else {
    transfer->spans.push_back({target, call.offset, call.local});
    transfer->size = call.local.size();
  }
  return transfer;
}

Result<std::shared_ptr<Transfer>> RemoteMemory::plan(Verb verb, std::span<const Block> batch) {
  if (status_.has(Status::any)) return session_.why_unusable();
  auto transfer = std::make_shared<Transfer>();
  transfer->verb = verb;
  transfer->spans.reserve(batch.size());
  const RemoteHandle none;
  const memory::Region* prepared = nullptr;
  for (const Block& block : batch) {
    const Call call{verb, block.handle != nullptr ? *block.handle : none, block.offset, block.local.bytes(),
                    &block.local};
    if (!is_sound(call))
      return diagnose(call).within(fmt::format("block {} of the batch", transfer->spans.size()));
    const memory::Region* region = memory::Inside::region(block.local);
    if (std::exchange(prepared, region) != region) HAWSER_TRY(prepare(block.local, false));
    transfer->add(Handles::target(call.handle), block.offset, block.local);
  }
  return transfer;
}

/// A little ordinary memory passes through a Buffer of ours, so that the device can still do the work.
const Buffer* RemoteMemory::bounce_for(const Call& call) {
  if (remote_ == nullptr || mapped_ != nullptr || call.buffer != nullptr || link::is_atomic(call.verb) ||
      call.local.empty() || call.local.size() > bounce_size || !Handles::key_of(call.handle)) {
    return nullptr;
  }
  if (bounce_.empty()) {
    // Pages of its own, as an old kernel hides whatever is registered from a forked child.
    auto pages = os::Mapping::anonymous(bounce_size);
    if (!pages) return nullptr;
    const auto memory = std::make_shared<os::Mapping>(std::move(*pages));
    bounce_ = *Buffer::wrap(memory->bytes(), memory);
  }
  return !bounce_.busy() && remote_->pin(*memory::Inside::region(bounce_)) ? &bounce_ : nullptr;
}

Result<std::uint64_t> RemoteMemory::perform(const Call& call, Deadline deadline) {
  HAWSER_TRY(check_waits(deadline));
  if (const Buffer* bounce = bounce_for(call)) {
    const Buffer part = *bounce->slice(0, call.local.size());
    if (call.verb == Verb::put) std::memcpy(part.data(), call.local.data(), part.size());
    HAWSER_LET(size, perform({call.verb, call.handle, call.offset, part.bytes(), &part}, deadline));
    if (call.verb == Verb::get) std::memcpy(call.local.data(), part.data(), part.size());
    bytes_bounced_.add(size);
    return size;
  }
  HAWSER_LET(transfer, plan(call));
  return see_through(transfer, deadline);
}

Result<void> RemoteMemory::perform(Verb verb, std::span<const Block> batch, Deadline deadline) {
  HAWSER_TRY(check_waits(deadline));
  HAWSER_LET(transfer, plan(verb, batch));
  HAWSER_TRY(see_through(transfer, deadline));
  return {};
}

Result<void> RemoteMemory::start(const Call& call, std::uint64_t tag) {
  if (!session_.completions.has_room_at_hand()) return too_many_outstanding();
  HAWSER_LET(transfer, plan(call));
  launch(transfer, tag);
  return {};
}

Result<void> RemoteMemory::start(Verb verb, std::span<const Block> batch, std::uint64_t tag) {
  if (!session_.completions.has_room_at_hand()) return too_many_outstanding();
  HAWSER_LET(transfer, plan(verb, batch));
  launch(transfer, tag);
  return {};
}

void RemoteMemory::launch(const std::shared_ptr<Transfer>& transfer, std::optional<std::uint64_t> tag) {
  transfer->when_ended = [this, tag, count = transfer->spans.size()](const Transfer& ended) {
    if (ended.outcome.result()) {
      operations_.add(count);
      bytes_.add(ended.bytes_issued);
    }
    session_.control.fences.note_ended(ended);
    if (tag) session_.completions.add({*tag, ended.outcome.result()});
    session_.wake_everyone();
  };
  if (tag) session_.completions.expect();
  Control& control = session_.control;
  control.with([&] {
    control.fences.note_started(*transfer);
    control.initiator.start(transfer);
  });
}

Result<std::uint64_t> RemoteMemory::see_through(const std::shared_ptr<Transfer>& transfer,
                                                Deadline deadline) {
  Control& control = session_.control;
  const Deadline shared = Deadline::after(deadline);
  launch(transfer, std::nullopt);
  const auto waited = session_.completions.run(shared, [&]() -> Result<Step> {
    if (!transfer->outcome.known()) control.serve();
    return transfer->outcome.known() ? Step::done : Step::stuck;
  });
  if (waited) return transfer->outcome.result();
  control.with([&] { control.initiator.abandon(*transfer); });
  if (transfer->outcome.known() && !transfer->abandoned) return transfer->outcome.result();
  return waited.error();
}

}  // namespace hawser::core
