#pragma once

#include "link/shm/copier.hpp"
#include "link/shm/doorbell.hpp"
#include "link/shm/segment.hpp"

// The reader polls the header of the next record itself, so a small message moves one cache line. The
// writer empties the header that follows a record before it publishes that record.

namespace hawser::link::shm {

class alignas(64) RingOutlet final : public Outlet {
 public:
  RingOutlet(const Ring& ring, const Doorbell& doorbell, Party reader);

  std::byte* reserve(std::size_t size) override;
  void commit(std::size_t used, Mark mark, bool more) override;
  std::byte* next_room() override { return bytes_ + writer_.offset() + sizeof(ring::Header); }
  bool send_whole(ConstBytes message, bool more) override;
  std::size_t pour(ConstBytes bytes, Mark mark, bool more) override;

  /// Wakes a reader that sleeps. Any thread.
  void announce() const;
  /// Asks for the doorbell when room is made. Any thread.
  void arm(std::uint32_t way = Signals::asleep) const;
  std::atomic<std::uint32_t>& word() const { return signals_.writer; }
  /// Asks for the lines that the next record will take if it has that size. Any thread.
  void claim_next(std::size_t size) const;
  /// Any thread.
  std::size_t offset_hint() const { return writer_.offset_hint(); }

 private:
  std::byte* reserve_after_credit(std::size_t size);
  bool send_any_whole(ConstBytes message, bool more);
  void claim_ahead(std::size_t size) const;

  ring::Writer writer_;
  std::byte* bytes_;
  Signals& signals_;
  const Doorbell& doorbell_;
  Party reader_;
  Copier copier_;
};

class alignas(64) RingInlet final : public Inlet {
 public:
  /// Only a ring that one thread both reads and arms can spare its writer the fences.
  RingInlet(const Ring& ring, const RingOutlet& reply, const Doorbell& doorbell, Party writer,
            bool may_unfence);

  Record peek(Bytes destination) override;
  void release() override;
  std::ptrdiff_t take_whole(Bytes room) override;
  Mark oldest_mark() override;

  /// Asks for the doorbell when a record comes.
  void arm(std::uint32_t way = Signals::asleep);
  std::atomic<std::uint32_t>& word() const { return signals_.reader; }

 private:
  std::ptrdiff_t take_any_whole(Bytes room);
  Record refuse() const;
  void note_empty();
  void hold_back();
  void report();

  ring::Reader reader_;
  std::byte* bytes_;
  std::uint32_t peeked_size_ = 0;
  unsigned streak_ = 0;  // Records since the ring was last found empty.
  unsigned pauses_due_ = 0;
  unsigned lone_records_ = 0;
  const RingOutlet& reply_;
  std::size_t replied_ = 0;  // Where `reply_` stood when it was last looked at.
  Signals& signals_;
  const Doorbell& doorbell_;
  Party writer_;
  bool may_unfence_;
  bool unfenced_ = false;
  unsigned reports_awake_ = 0;
};

}  // namespace hawser::link::shm
