#include "link/shm/mapped_memory.hpp"

#include <poll.h>

#include <algorithm>

#include "link/atomics.hpp"
#include "link/shm/barrier.hpp"
#include "os/copy.hpp"

namespace hawser::link::shm {
namespace {

enum Word : std::size_t { region_word, offset_word, ticket_word };

[[gnu::always_inline]] inline void copy_for(std::byte* to, const std::byte* from,
                                            const Operation& operation) {
  if (operation.vast) return os::copy_past_cache(to, from, operation.local.size());
  if (operation.local.size() > 512 << 10) return os::copy_in_cache(to, from, operation.local.size());
  os::copy_bytes(to, from, operation.local.size());
}

}  // namespace

/// What the openings share with the link, and keep after it.
struct MappedMemory::Tickets {
  std::shared_ptr<Segment> segment;
  std::shared_ptr<const os::Descriptor> socket;
  Desk& ours;
  const Desk& theirs;
  std::mutex mutex;
  std::vector<std::size_t> free_slots;
  std::size_t slots_used = 0;
  std::uint64_t issued = 0;
};

class MappedMemory::Ticket final : public Opening {
 public:
  Ticket(std::shared_ptr<Tickets> tickets, Key key, bool writable)
      : tickets_(std::move(tickets)), key_(key), writable_(writable) {
    tickets_->ours.tickets[slot()].store(number(), std::memory_order_release);
  }
  ~Ticket() override {
    const std::lock_guard lock(tickets_->mutex);
    tickets_->free_slots.push_back(slot());
  }

  Key key() const override { return key_; }

  // Pairs with `apply`, all in sequential order: a writer sees the ticket gone, or we see it writing. A
  // reader need not be waited for, since it looks at the ticket again afterwards.
  bool close() override {
    const bool stood = tickets_->ours.tickets[slot()].exchange(0) != 0;
    const auto is_unfenced = [&](const Desk::Writing& writing) {
      return writing.unfenced.load() == number();
    };
    if (stood && writable_ && std::ranges::any_of(tickets_->theirs.writing, is_unfenced))
      fence_other_processes();
    const auto is_ours = [&](const Desk::Writing& writing) { return writing.ticket.load() == number(); };
    if (!writable_ || std::ranges::none_of(tickets_->theirs.writing, is_ours)) return true;
    pollfd socket{tickets_->socket->get(), POLLRDHUP, 0};
    return poll(&socket, 1, 0) > 0;
  }

 private:
  std::uint64_t number() const { return key_.words[ticket_word]; }
  std::size_t slot() const { return number() % Desk::slots; }

  std::shared_ptr<Tickets> tickets_;
  Key key_;
  bool writable_;
};

MappedMemory::MappedMemory(std::shared_ptr<Segment> segment, bool is_client, Doorbell& doorbell)
    : ours_(segment->desk(is_client)),
      theirs_(segment->desk(!is_client)),
      doorbell_(doorbell),
      tickets_(new Tickets{std::move(segment), doorbell.socket(), ours_, theirs_}),
      courier_(std::make_shared<Courier>(doorbell.socket())) {}

std::unique_ptr<Opening> MappedMemory::open(memory::Region& region, Bytes range, Access access) {
  // A mapping cannot be taken back, so trust matters only when the file is first sent.
  if (region.file() < 0 || (!courier_->has_shared(region) && !doorbell_.trusted())) return nullptr;
  Key key{{region.id(), static_cast<std::uint64_t>(range.data() - region.bytes().data())}};
  {
    const std::lock_guard lock(tickets_->mutex);
    std::vector<std::size_t>& free_slots = tickets_->free_slots;
    if (free_slots.empty() && tickets_->slots_used == Desk::slots) return nullptr;
    if (free_slots.empty()) free_slots.push_back(tickets_->slots_used++);
    key.words[ticket_word] = ++tickets_->issued * Desk::slots + free_slots.back();
    free_slots.pop_back();
  }
  courier_->share(region);
  return std::make_unique<Ticket>(tickets_, key, access != Access::read);
}

[[gnu::always_inline]] inline Start MappedMemory::apply(const Operation& operation, Caller caller) {
  const auto& [region, start, ticket, unused] = operation.key.words;
  if (ticket == 0 || region == 0) return Start::refused;
  const std::atomic<std::uint64_t>& standing = theirs_.tickets[ticket % Desk::slots];
  Recent& recent = recent_[caller];
  if (recent.region.load(std::memory_order_relaxed) != region && !recall(recent, region)) [[unlikely]] {
    return standing.load() == ticket ? Start::refused : refuse_dead_ticket();
  }
  const Bytes local = operation.local;
  const std::size_t size = recent.bytes.size();
  if (start > size || operation.offset > size - start || local.size() > size - start - operation.offset)
    return Start::refused;
  std::byte* remote = recent.bytes.data() + start + operation.offset;

  if (operation.verb == Verb::get) {
    if (standing.load(std::memory_order_acquire) != ticket) return refuse_dead_ticket();
    copy_for(local.data(), remote, operation);
    // As in a seqlock: the bytes count only if the ticket still stood after they were read.
    std::atomic_thread_fence(std::memory_order_acquire);
    return standing.load(std::memory_order_relaxed) == ticket ? Start::finished : refuse_dead_ticket();
  }
  if (is_atomic(operation.verb) && (start + operation.offset) % 8 != 0) return Start::refused;
  if (!recent.writable) [[unlikely]] {
    if (standing.load() != ticket) return refuse_dead_ticket();
    recent.writable = recent.mapped->allow_writing();
    if (!recent.writable) return Start::refused;
  }
  Desk::Writing& writing = ours_.writing[caller];
  announce_write(writing, recent, ticket);
  const bool stands = standing.load() == ticket;
  if (stands && operation.verb == Verb::put) {
    copy_for(remote, local.data(), operation);
  } else if (stands) {
    const std::uint64_t old = apply_atomic(operation.verb, remote, operation.operand, operation.desired);
    std::memcpy(local.data(), &old, sizeof old);
  }
  writing.ticket.store(0, std::memory_order_release);
  return stands ? Start::finished : refuse_dead_ticket();
}

Start MappedMemory::start(const Operation& operation, bool /*more*/) { return apply(operation, control); }

bool MappedMemory::do_at_once(Verb verb, const Key& key, std::uint64_t offset, Bytes local) {
  std::atomic<bool>& in_use = recent_[program].in_use;
  in_use.store(true, std::memory_order_relaxed);
  // The processor's half of this fence is run by `quiet`: it sees us here, or we see that the region is gone.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const auto* words = reinterpret_cast<const std::uint64_t*>(local.data());
  const Start start = is_atomic(verb)
                          ? apply({verb, key, offset, local.first(8), nullptr, words[0], words[1]}, program)
                          : apply({verb, key, offset, local}, program);
  in_use.store(false, std::memory_order_release);
  return start == Start::finished;
}

// A dead peer's memory lasts for as long as it is mapped here.
bool MappedMemory::quiet() {
  doorbell_.drop_regions();
  const std::lock_guard lock(recalling_);
  const bool first = !std::exchange(quieted_, true);
  for (Recent& recent : recent_) recent.region.store(0, std::memory_order_relaxed);
  recent_[control].mapped.reset();
  if (!recent_[program].mapped) return true;
  if (first) fence_other_threads();
  if (recent_[program].in_use.load(std::memory_order_acquire)) return false;
  recent_[program].mapped.reset();
  return true;
}

// The fence is most of the cost of a small write, so a ticket in heavy use moves it to the ticket's closing.
[[gnu::always_inline]] inline void MappedMemory::announce_write(Desk::Writing& writing, Recent& recent,
                                                                std::uint64_t ticket) {
  if (recent.unfenced_ticket == ticket) {
    writing.ticket.store(ticket, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return;
  }
  recent.writes = std::exchange(recent.last_ticket, ticket) == ticket ? recent.writes + 1 : 1;
  if (recent.writes % 1024 == 0 && enrolled_for_barriers())
    writing.unfenced.store(recent.unfenced_ticket = ticket);
  writing.ticket.store(ticket);
}

[[gnu::noinline]] bool MappedMemory::recall(Recent& recent, std::uint64_t region) {
  auto mapped = doorbell_.find_region(region);
  const std::lock_guard lock(recalling_);
  if (!mapped || quieted_) return false;
  recent.region.store(region, std::memory_order_relaxed);
  recent.writable = false;
  recent.bytes = mapped->mapping.bytes();
  recent.mapped = std::move(mapped);
  return true;
}

// A peer that has ended the connection has taken every ticket away, and that is the better explanation.
[[gnu::cold, gnu::noinline]] Start MappedMemory::refuse_dead_ticket() {
  doorbell_.answer(std::nullopt);
  return Start::revoked;
}

}  // namespace hawser::link::shm
