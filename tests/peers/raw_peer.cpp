#include "peers/raw_peer.hpp"

#include <arpa/inet.h>

#include <fstream>
#include <future>

#include "handshake/dialer.hpp"
#include "link/rdma/devices.hpp"
#include "support/forged.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t page = 4096;

link::ring::Geometry geometry_of(Lane lane) {
  return link::ring::Geometry(lane == Lane::data ? smallest_window
                                                 : link::ring::control_window(smallest_window));
}

/// From the start of the first ring to that of a later one, as docs/protocol.md lays them out.
std::size_t ring_offset(std::size_t index) {
  std::size_t offset = 0;
  for (std::size_t earlier = 0; earlier < index; ++earlier)
    offset += (geometry_of(static_cast<Lane>(earlier % 2)).bytes() + page - 1) / page * page;
  return offset;
}

thread_local std::function<void(std::uint32_t&)> notice_tap;
decltype(ibv_context_ops::post_send) post_to_device = nullptr;

int post_through_tap(ibv_qp* pair, ibv_send_wr* first, ibv_send_wr** refused) {
  for (ibv_send_wr* request = first; request != nullptr && notice_tap; request = request->next) {
    if (request->opcode != IBV_WR_RDMA_WRITE_WITH_IMM) continue;
    std::uint32_t notice = ntohl(request->imm_data);
    notice_tap(notice);
    request->imm_data = htonl(notice);
  }
  return post_to_device(pair, first, refused);
}

}  // namespace

RawPeer::RawPeer(Options of_victim) {
  of_victim.window = smallest_window;
  Listener listener = open_listener(of_victim);
  const auto settings =
      must(link::Settings::resolve(on_target({.window = smallest_window, .device = of_victim.device})));
  std::promise<Result<handshake::Established>> outcome;
  std::unique_ptr<handshake::Dialer> dialer;
  service::call([&] {
    dialer =
        std::make_unique<handshake::Dialer>(Endpoint{target().host, listener.local_address().port()},
                                            settings, [&](auto made) { outcome.set_value(std::move(made)); });
  });
  link_ = must(outcome.get_future().get()).link;
  service::call([&] {
    dialer.reset();
    link_->start(*this);
  });
  victim = checked(listener.accept());
  first_ring_ = link_->outlet(Lane::data).reserve(0) - sizeof(link::ring::Header);
}

RawPeer::~RawPeer() { victim.abort(); }

void RawPeer::put(Lane lane, Mark mark, ConstBytes payload) {
  link::Outlet& outlet = link_->outlet(lane);
  std::byte* room = nullptr;
  eventually([&] {
    link_->arm(link::Party::sender);
    room = outlet.reserve(payload.size());
    return room != nullptr || failed_;
  });
  if (room == nullptr) return;
  std::ranges::copy(payload.span(), room);
  outlet.commit(payload.size(), mark, false);
  link_->arm(link::Party::control);
}

std::pair<Mark, std::string> RawPeer::take(Lane lane, Where where) {
  link::Record record;
  eventually([&] { return static_cast<bool>(record = link_->inlet(lane).peek({})); }, where);
  std::pair taken(record.mark, std::string(reinterpret_cast<const char*>(record.data), record.size));
  link_->inlet(lane).release();
  return taken;
}

RemoteHandle RawPeer::handle_for(const core::Target& target, std::size_t size) {
  // The marks of a connection's two ends differ in the last bit.
  const Grant own = must(victim.expose({}, Access::read));
  return forged_handle(core::Handles::word(own.handle(), core::Handles::connection) ^ 1, target, size,
                       Access::read | Access::write | Access::atomic);
}

Bytes RawPeer::shared_memory() const {
  require(target().transport == Transport::shm, "the test runs on shared memory");
  return {first_ring_ - page, page + ring_offset(4) + 2 * sizeof(link::shm::Desk)};
}

link::shm::Ring RawPeer::ring(bool to_victim, Lane lane) const {
  const std::size_t index = (to_victim ? 0 : 2) + static_cast<std::size_t>(lane);
  return {reinterpret_cast<link::shm::Signals*>(shared_memory().data()) + index,
          first_ring_ + ring_offset(index), geometry_of(lane)};
}

NoticeTap::NoticeTap(std::function<void(std::uint32_t&)> look) { notice_tap = std::move(look); }

NoticeTap::~NoticeTap() { notice_tap = nullptr; }

void NoticeTap::install() {
  must(service::start());
  service::call([] {
    // Kept, so that the device stays open.
    static const auto* const registrar = new auto(must(link::rdma::registrar_for("sim0", {})));
    post_to_device = std::exchange((*registrar)->domain().device().native()->ops.post_send, post_through_tap);
  });
}

// By its state and not by its processor time, of which a busy machine may give a spinning thread none.
void expect_calm_service_thread(Where where) {
  pid_t thread = 0;
  service::call([&] { thread = gettid(); });
  int asleep_in_a_row = 0;
  eventually(
      [&] {
        std::string status;
        std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
        asleep_in_a_row = status.find(") S ") != std::string::npos ? asleep_in_a_row + 1 : 0;
        return asleep_in_a_row == 4;
      },
      where);
}

}  // namespace hawser::test
