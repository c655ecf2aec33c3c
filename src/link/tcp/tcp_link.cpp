#include "link/tcp/tcp_link.hpp"

#include <thread>

#include "link/tcp/inbound.hpp"
#include "link/tcp/liveness.hpp"
#include "link/tcp/outbound.hpp"

namespace hawser::link::tcp {
namespace {

class LaneOutlet final : public Outlet {
 public:
  LaneOutlet(Lane lane, WindowRange peer_window, Outbound& outbound, Inbound& inbound, LinkMemory& memory)
      : Outlet(peer_window.of(lane).max_record()),
        lane_(lane),
        outbound_(outbound),
        inbound_(inbound),
        draft_(memory.buffers->drafts[lane]) {}

  std::byte* reserve(std::size_t size) override { return find_room(size) ? draft_.data() : nullptr; }

  std::byte* next_room() override { return draft_.data(); }

  void commit(std::size_t used, Mark mark, bool more) override { send({draft_.data(), used}, mark, more); }

  // Each system call empties the instruction cache, so the common case is one straight run of code.
  [[gnu::flatten]] bool send_whole(ConstBytes message, bool more) override {
    if (!find_room(message.size())) return false;
    send(message, Mark::whole, more);
    return true;
  }

  std::size_t pour(ConstBytes bytes, Mark mark, bool more) override {
    // Credit that has come already saves cutting the write in two.
    if (outbound_.would_cut(lane_, bytes.size())) inbound_.take_in();
    if (const std::size_t count = outbound_.pour(lane_, bytes, mark, more); count > 0) return count;
    make_room(1);
    return outbound_.pour(lane_, bytes, mark, more);
  }

 private:
  void send(ConstBytes record, Mark mark, bool more) {
    outbound_.send(lane_, record, mark, more);
    if (outbound_.broken()) inbound_.take_in();
  }

  bool find_room(std::size_t size) {
    if (outbound_.fits(lane_, size)) [[likely]]
      return true;
    make_room(size);
    return outbound_.fits(lane_, size);
  }

  [[gnu::noinline]] void make_room(std::size_t size) {
    inbound_.take_in();
    if (!outbound_.fits(lane_, size)) outbound_.refuse(lane_, size);
  }

  Lane lane_;
  Outbound& outbound_;
  Inbound& inbound_;
  // A reservation can last, and other frames must be able to pass it.
  LinkMemory::Draft& draft_;
};

class LaneInlet final : public Inlet {
 public:
  LaneInlet(Lane lane, Inbound& inbound) : lane_(lane), inbound_(inbound) {}

  Record peek(Bytes destination) override { return inbound_.peek(lane_, destination); }
  Record peek_in_hand() override { return inbound_.peek_in_hand(lane_); }
  void release() override { inbound_.release(lane_); }
  // As in `send_whole`.
  [[gnu::flatten]] std::ptrdiff_t take_whole(Bytes room) override { return inbound_.take_whole(lane_, room); }
  Mark oldest_mark() override { return inbound_.oldest_mark(lane_); }
  bool more_in_hand() override { return inbound_.more_in_hand(lane_); }

 private:
  Lane lane_;
  Inbound& inbound_;
};

class TcpLink final : public Link {
 public:
  TcpLink(os::Descriptor socket, const Terms& terms, LinkMemory memory)
      : terms_(terms),
        memory_(std::move(memory)),
        socket_(std::move(socket)),
        liveness_(terms.keepalive, terms.direct),
        outbound_(socket_, terms.peer_window, memory_.buffers->unsent),
        inbound_(socket_, outbound_, terms.window, terms.keepalive, memory_),
        outlets_{{Lane::data, terms.peer_window, outbound_, inbound_, memory_},
                 {Lane::control, terms.peer_window, outbound_, inbound_, memory_}},
        inlets_{{Lane::data, inbound_}, {Lane::control, inbound_}} {
    if (terms.peer_keepalive.count() != 0) socket_.set_keepalive(terms.peer_keepalive);
  }

  ~TcpLink() override {
    if (started_ && !birth_.inherited()) shut();
  }

  void start(Host& host) override {
    outbound_.start(host);
    inbound_.start(host);
    started_ = true;
    if (needs_echoes()) outbound_.send_unless_busy(Kind::echo);
  }
  Outlet& outlet(Lane lane) override { return outlets_[lane]; }
  Inlet& inlet(Lane lane) override { return inlets_[lane]; }
  int descriptor() const override { return socket_.descriptor(); }

  void arm(Party party) override {
    outbound_.end_burst();
    // A reader's last look empties the socket anyway, and knows where a large record belongs.
    if (party == Party::sender) inbound_.take_in();
    // The descriptor then stays readable, so the caller cannot sleep, and may be on the reader's core.
    if (party != Party::receiver && inbound_.awaits_another_thread()) std::this_thread::yield();
  }

  bool delivered(Lane lane) override {
    if (outbound_.delivered(lane, terms_.direct)) return true;
    inbound_.take_in();
    return outbound_.delivered(lane, terms_.direct);
  }

  bool probe() override {
    if (!socket_.has_statistics()) inbound_.take_in();
    const bool alive = socket_.has_statistics()
                           ? liveness_.alive(socket_.activity(), inbound_.confirmed_keepalive())
                           : liveness_.alive(inbound_.bytes_read());
    outbound_.send_unless_busy(needs_echoes() ? Kind::echo : Kind::nothing);
    return alive;
  }

  std::uint64_t signs_of_life() override {
    if (needs_echoes()) return inbound_.bytes_read();
    // The highest so far, because a reset clears the kernel's count.
    const std::uint64_t latest = socket_.activity().bytes_acknowledged;
    std::uint64_t highest = acknowledged_;
    while (highest < latest && !acknowledged_.compare_exchange_weak(highest, latest)) continue;
    return std::max(highest, latest) + inbound_.bytes_read();
  }

  void set_keepalive(std::chrono::nanoseconds keepalive) override {
    liveness_.set_keepalive(keepalive);
    const std::int64_t milliseconds = std::chrono::ceil<std::chrono::milliseconds>(keepalive).count();
    outbound_.send_keepalive(static_cast<std::uint32_t>(std::min<std::int64_t>(milliseconds, UINT32_MAX)));
  }

  void shut() override {
    std::call_once(shut_, [this] {
      inbound_.stop();
      // A reset overtakes queued data, but could also cost the peer our last receipt.
      if (outbound_.stop(terms_.direct)) return socket_.finish();
      socket_.reset();
    });
  }

  Path path() const override {
    return {.transport = Transport::tcp,
            .send_window = terms_.peer_window.initial,
            .receive_window = terms_.window.initial};
  }

  Counts counts() const override { return {.bytes_sent_without_copy = outbound_.bytes_sent_without_copy()}; }

 private:
  /// Whether our kernel cannot tell what the peer's host has acknowledged.
  bool needs_echoes() const { return !terms_.direct || !socket_.has_statistics(); }

  Terms terms_;
  LinkMemory memory_;
  Socket socket_;
  Liveness liveness_;
  Outbound outbound_;
  Inbound inbound_;
  PerLane<LaneOutlet> outlets_;
  PerLane<LaneInlet> inlets_;
  std::atomic<std::uint64_t> acknowledged_{0};
  os::Birth birth_;
  bool started_ = false;
  std::once_flag shut_;
};

}  // namespace

std::unique_ptr<Link> make_link(os::Descriptor socket, const Terms& terms, LinkMemory memory) {
  return std::make_unique<TcpLink>(std::move(socket), terms, std::move(memory));
}

}  // namespace hawser::link::tcp
