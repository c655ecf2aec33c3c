#include "fuzz/wire.hpp"

#include <deque>

#include "link/settings.hpp"
#include "link/shm/shm_link.hpp"
#include "link/tcp/tcp_link.hpp"

namespace hawser::fuzz {
namespace {

using link::Lane;
using link::Mark;

class MemoryLane final : public link::Outlet, public link::Inlet {
 public:
  MemoryLane() : Outlet(link::ring::Geometry(link::min_window).max_record) {}

  std::byte* reserve(std::size_t size) override {
    insist(size <= max_record() + 16, "no reservation is longer than a record and a fence");
    if (records_.size() >= 8) return nullptr;
    draft_ = std::make_unique<std::byte[]>(size);
    return draft_.get();
  }
  void commit(std::size_t used, Mark mark, bool /*more*/) override {
    records_.emplace_back(mark, std::vector(draft_.get(), draft_.get() + used));
  }
  std::byte* next_room() override { return draft_.get(); }

  link::Record peek(Bytes /*destination*/) override {
    if (records_.empty()) return {};
    const auto& [mark, bytes] = records_.front();
    // Like a ring, it gives even an empty record a place.
    const std::byte* data = bytes.empty() ? reinterpret_cast<const std::byte*>(this) : bytes.data();
    return {data, static_cast<std::uint32_t>(bytes.size()), mark};
  }
  Mark oldest_mark() override { return peek({}).mark; }
  void release() override {
    insist(!records_.empty(), "only a record that is there is released");
    records_.pop_front();
  }

 private:
  std::unique_ptr<std::byte[]> draft_;
  std::deque<std::pair<Mark, std::vector<std::byte>>> records_;
};

class MemoryLink final : public link::Link {
 public:
  using Lanes = std::array<link::tcp::PerLane<MemoryLane>, 2>;

  MemoryLink(std::shared_ptr<Lanes> lanes, std::size_t end) : lanes_(std::move(lanes)), end_(end) {}

  link::Outlet& outlet(Lane lane) override { return (*lanes_)[end_][lane]; }
  link::Inlet& inlet(Lane lane) override { return (*lanes_)[1 - end_][lane]; }
  void start(link::Host& host) override { host_ = &host; }
  int descriptor() const override { return -1; }
  void arm(link::Party /*party*/) override {}
  bool delivered(Lane lane) override { return !(*lanes_)[end_][lane].peek({}); }
  bool probe() override { return true; }
  void shut() override {}
  Path path() const override {
    return {.transport = Transport::tcp, .send_window = link::min_window, .receive_window = link::min_window};
  }
  link::Counts counts() const override { return {}; }

  void cut() { host_->fail({Errc::connection_reset, "the link was cut"}); }

 private:
  std::shared_ptr<Lanes> lanes_;
  std::size_t end_;
  link::Host* host_ = nullptr;
};

/// Changes a word of the signals, of a ring or of a desk.
void scribble(const link::shm::Segment& segment, Input& input) {
  const std::uint8_t place = input.fixed();
  const link::shm::Ring ring = segment.ring((place & 1) != 0, (place & 2) != 0 ? Lane::control : Lane::data);
  const std::array areas{Bytes(ring.bytes, ring.geometry.bytes()), Bytes(ring.signals, sizeof *ring.signals),
                         Bytes(&segment.desk((place & 1) != 0), 512)};
  const Bytes area = areas[place / 4 % areas.size()];
  const std::size_t offset = input.number() % (area.size() / 8) * 8;
  const std::uint64_t word = input.number();
  std::memcpy(area.data() + offset, &word, sizeof word);
}

}  // namespace

Wire memory_wire() {
  const auto lanes = std::make_shared<MemoryLink::Lanes>();
  auto ours = std::make_unique<MemoryLink>(lanes, 0);
  const auto cut = [link = ours.get()](Input& /*input*/) { link->cut(); };
  return {std::move(ours), std::make_unique<MemoryLink>(lanes, 1), cut};
}

Wire tcp_wire() {
  auto sockets = socket_pair(SOCK_STREAM);
  // Large enough for records that go straight to their destination.
  constexpr link::tcp::WindowRange window{link::min_window, 256 << 10};
  const auto write_raw = [socket = sockets[1].get()](Input& input) {
    write_what_fits(socket, input.text());
    write_what_fits(socket, std::string(input.number() % (64 << 10), 'f'));
  };
  const auto link_on = [&](os::Descriptor& socket) {
    return link::tcp::make_link(std::move(socket), {window, window},
                                link::tcp::LinkMemory::reserve(window).value());
  };
  return {link_on(sockets[0]), link_on(sockets[1]), write_raw};
}

Wire shm_wire() {
  using link::shm::Segment;
  using link::shm::ShmLink;
  constexpr Segment::Windows windows{link::min_window, link::min_window};
  const os::Descriptor file = Segment::create_file(windows).value();
  const auto map = [&] { return Segment::map(file, windows).value(); };
  auto sockets = socket_pair(SOCK_SEQPACKET);
  const auto garble = [segment = std::make_shared<Segment>(map()), socket = sockets[1].get()](Input& input) {
    input.fixed() == 1 ? write_what_fits(socket, input.text()) : scribble(*segment, input);
  };
  return {std::make_unique<ShmLink>(map(), std::move(sockets[0]), false),
          std::make_unique<ShmLink>(map(), std::move(sockets[1]), true), garble};
}

}  // namespace hawser::fuzz
