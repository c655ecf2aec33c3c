#pragma once

#include <cstring>
#include <optional>

#include "connection/completions.hpp"
#include "connection/handles.hpp"
#include "connection/status.hpp"
#include "connection/transfer/transfer.hpp"
#include "link/atomics.hpp"

namespace hawser::core {

Result<void> check_buffer(const Buffer& buffer, bool will_write);

/// The calls that expose memory and reach the peer's: checks them, does at once what a mapping allows, and
/// hands the rest to the initiator.
class RemoteMemory {
 public:
  /// One get, put or atomic operation, as the user asked for it.
  struct Call {
    link::Verb verb;
    const RemoteHandle& handle;
    std::uint64_t offset;
    Bytes local;
    const Buffer* buffer = nullptr;  ///< That `local` is all of.
    std::uint64_t operand = 0;
    std::uint64_t desired = 0;
  };

  explicit RemoteMemory(Session& session);

  /// Checks a Buffer that a transfer is about to use, and registers it. Any thread.
  Result<void> prepare(const Buffer& buffer, bool will_write);
  Result<void> pin(const Buffer& buffer);
  Result<Grant> expose(const Buffer& range, Access access);
  /// From here on grants do not touch the connection.
  void close_gate();

  /// The common case in shared memory. False leaves the call, and the naming of its faults, to those below.
  [[gnu::always_inline]] bool do_at_once(const Call& call) {
    if (mapped_ == nullptr || status_.has(Status::any) || call.local.size() > step_budget || !is_sound(call))
      return false;
    std::array<std::uint64_t, 2> words{call.operand, call.desired};
    const bool atomic = link::is_atomic(call.verb);
    if (!mapped_->do_at_once(call.verb, Handles::key_of(call.handle), call.offset,
                             atomic ? Bytes(words) : call.local))
      return false;
    if (atomic) std::memcpy(call.local.data(), words.data(), sizeof words[0]);
    operations_at_once_.add();
    bytes_at_once_.add(call.local.size());
    return true;
  }
  Result<std::uint64_t> perform(const Call& call, Deadline deadline);
  Result<void> perform(link::Verb verb, std::span<const Block> batch, Deadline deadline);
  Result<void> start(const Call& call, std::uint64_t tag);
  Result<void> start(link::Verb verb, std::span<const Block> batch, std::uint64_t tag);

  std::uint64_t operations() const { return operations_at_once_.get() + operations_.get(); }
  std::uint64_t bytes() const { return bytes_at_once_.get() + bytes_.get(); }
  std::uint64_t bytes_bounced() const { return bytes_bounced_.get(); }
  std::uint64_t pin_failures() const { return pin_failures_.load(std::memory_order_relaxed); }

 private:
  static constexpr Access needed_for(link::Verb verb) {
    return verb == link::Verb::get ? Access::read : verb == link::Verb::put ? Access::write : Access::atomic;
  }
  [[gnu::always_inline]] bool is_sound(const Call& call) const {
    const std::uint64_t size = Handles::word(call.handle, Handles::size);
    const memory::Region* region = call.buffer == nullptr ? nullptr : memory::Inside::region(*call.buffer);
    return Handles::word(call.handle, Handles::connection) == (our_mark_ ^ 1) &&
           allows(Handles::access(call.handle), needed_for(call.verb)) && call.offset <= size &&
           call.local.size() <= size - call.offset && (!link::is_atomic(call.verb) || call.offset % 8 == 0) &&
           (region == nullptr ||
            (!region->inherited() && (call.verb != link::Verb::get || region->writable())));
  }
  Error diagnose(const Call& call) const;

  Result<std::shared_ptr<Transfer>> plan(const Call& call);
  Result<std::shared_ptr<Transfer>> plan(link::Verb verb, std::span<const Block> batch);
  const Buffer* bounce_for(const Call& call);
  void launch(const std::shared_ptr<Transfer>& transfer, std::optional<std::uint64_t> tag);
  Result<std::uint64_t> see_through(const std::shared_ptr<Transfer>& transfer, Deadline deadline);

  Session& session_;
  const Status& status_;
  link::Remote* remote_;
  link::Remote* mapped_;
  std::uint64_t our_mark_;  // In every handle that we give out. The peer's differs in the lowest bit.
  os::Counter operations_at_once_;
  os::Counter bytes_at_once_;
  os::Counter operations_;
  os::Counter bytes_;
  os::Counter bytes_bounced_;
  std::atomic<std::uint64_t> pin_failures_{0};
  Buffer bounce_;
  std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
};

}  // namespace hawser::core
