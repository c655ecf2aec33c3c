#pragma once

#include "link/remote.hpp"
#include "link/shm/courier.hpp"

namespace hawser::link::shm {

/// Remote access between two processes that trust each other, and map each other's Buffers. An opening is a
/// ticket on its owner's desk: the peer checks it around each operation, and closing takes it away.
class MappedMemory final : public Remote {
 public:
  MappedMemory(std::shared_ptr<Segment> segment, bool is_client, Doorbell& doorbell);

  Result<void> pin(memory::Region& /*region*/) override { return {}; }
  std::unique_ptr<Opening> open(memory::Region& region, Bytes range, Access access) override;
  bool mapped() const override { return true; }
  std::size_t max_operation() const override { return 1 << 20; }
  Start start(const Operation& operation, bool more) override;
  bool do_at_once(Verb verb, const Key& key, std::uint64_t offset, Bytes local) override;
  std::uint64_t finished() override { return 0; }
  bool quiet() override;

 private:
  enum Caller : std::uint8_t { control, program };
  struct Tickets;
  class Ticket;
  /// What a caller used last.
  struct alignas(64) Recent {
    std::atomic<std::uint64_t> region{0};  // `quiet` clears it, from any thread.
    std::atomic<bool> in_use{false};
    bool writable = false;
    Bytes bytes;
    std::shared_ptr<PeerRegion> mapped;
    std::uint64_t unfenced_ticket = 0;
    std::uint64_t last_ticket = 0;
    unsigned writes = 0;  // In a row under it.
  };

  Start apply(const Operation& operation, Caller caller);
  bool recall(Recent& recent, std::uint64_t region);
  static void announce_write(Desk::Writing& writing, Recent& recent, std::uint64_t ticket);
  Start refuse_dead_ticket();

  Desk& ours_;
  const Desk& theirs_;
  Doorbell& doorbell_;
  std::shared_ptr<Tickets> tickets_;
  std::shared_ptr<Courier> courier_;
  std::array<Recent, 2> recent_;
  std::mutex recalling_;  // Guards each `Recent::mapped`, and this flag.
  bool quieted_ = false;
};

}  // namespace hawser::link::shm
