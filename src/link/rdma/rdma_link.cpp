#include "link/rdma/rdma_link.hpp"

#include <sys/socket.h>

#include "link/rdma/lane_ends.hpp"
#include "link/rdma/rdma_remote.hpp"

namespace hawser::link::rdma {
namespace {

using namespace std::chrono_literals;

// Once the hello's socket is lost, the link is probed at this pace, and has so many turns to answer each
// time. A dying process may close its socket well before its queue pair, so one answer settles nothing.
constexpr auto suspicious_pace = 100ms;
constexpr int silent_turns_allowed = 6;
constexpr int suspicious_turns = 100;

class RdmaLink final : public Link {
 public:
  RdmaLink(std::unique_ptr<End> end, os::Descriptor socket)
      : end_(std::move(end)), socket_(std::move(socket)) {}

  ~RdmaLink() override {
    if (birth_.inherited()) return;
    end_->inbox->set_reader(nullptr);
    events_.stop();
    socket_watch_.stop();
    shut();
  }

  void start(Host& host) override {
    host_ = &host;
    traffic_.start(host);
    end_->inbox->set_reader(&events_);
    socket_watch_.run_when_readable(socket_.get());
  }

  Outlet& outlet(Lane lane) override { return outlets_[static_cast<std::size_t>(lane)]; }
  Inlet& inlet(Lane lane) override { return inlets_[static_cast<std::size_t>(lane)]; }
  int descriptor() const override { return end_->channel.descriptor(); }
  void arm(Party) override { traffic_.arm(); }
  bool needs_our_cores() const override { return end_->registrar->domain().device().is_software(); }
  bool delivered(Lane lane) override { return traffic_.delivered(lane); }
  Remote* remote() override { return &remote_; }

  std::uint64_t signs_of_life() override { return traffic_.signs_of_life(); }

  bool probe() override {
    const std::uint64_t signs = traffic_.probe();
    return signs_at_probe_.exchange(signs, std::memory_order_relaxed) != signs;
  }

  // An idle queue pair notices nothing, and the connection manager's word may be lost or absent, so the
  // peer also gets a byte on the socket.
  void shut() override {
    traffic_.fail(Error(Errc::connection_reset, "the RDMA connection was ended"));
    std::call_once(shut_, [this] {
      static_cast<void>(end_->id ? end_->id.disconnect() : end_->queue_pair.fail());
      ::send(socket_.get(), "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
      remote_.end();
    });
  }

  Path path() const override {
    return {.transport = Transport::rdma,
            .device = end_->port.device,
            .device_port = end_->port.number,
            .fabric = std::string(to_string(end_->port.fabric)),
            .bits_per_second = end_->pairing.bits_per_second(),
            .send_window = end_->rings.windows.send,
            .receive_window = end_->rings.windows.receive};
  }

  Counts counts() const override { return {.work_requests = traffic_.work_requests()}; }

 private:
  /// Every failure ends here, on the service thread, and is told only after the last record is visible.
  void handle_events() {
    while (const auto event = end_->inbox->take()) {
      if (const auto verdict = end_->judge(*event); !verdict) traffic_.fail(verdict.error());
    }
    const auto failure = traffic_.failure();
    if (!failure || std::exchange(failure_told_, true)) return;
    socket_watch_.stop();
    shut();
    traffic_.salvage();
    host_->fail(*failure);
  }

  // A firewall may cut the idle socket of a healthy link, so its loss is only a reason to probe.
  void check_socket() {
    if (turns_ == 0) {
      char farewell = 0;
      const ssize_t count = ::recv(socket_.get(), &farewell, 1, MSG_DONTWAIT);
      if (count > 0)
        return traffic_.fail(Error(Errc::connection_reset, "the peer ended the RDMA connection"));
      if (count < 0 && errno == EAGAIN) return socket_watch_.run_when_readable(socket_.get());
    }
    const std::uint64_t signs = traffic_.probe();
    silent_turns_ = std::exchange(signs_at_turn_, signs) == signs && turns_ != 0 ? silent_turns_ + 1 : 0;
    if (silent_turns_ == silent_turns_allowed) {
      return traffic_.fail(Error(Errc::connection_reset,
                                 "the peer is gone: its socket closed and its queue pair does not answer"));
    }
    if (++turns_ < suspicious_turns || silent_turns_ != 0) socket_watch_.run_after(suspicious_pace);
  }

  std::unique_ptr<End> end_;
  os::Descriptor socket_;
  os::Birth birth_;
  Host* host_ = nullptr;
  std::once_flag shut_;
  std::atomic<std::uint64_t> signs_at_probe_{0};

  // The service thread's own.
  bool failure_told_ = false;
  int turns_ = 0;
  int silent_turns_ = 0;
  std::uint64_t signs_at_turn_ = 0;
  service::Task events_{[this] { handle_events(); }};
  service::Task socket_watch_{[this] { check_socket(); }};

  Traffic traffic_{*end_, events_};
  RdmaRemote remote_{*end_, traffic_};
  std::array<RdmaOutlet, 2> outlets_{RdmaOutlet(traffic_, Lane::data), RdmaOutlet(traffic_, Lane::control)};
  std::array<RdmaInlet, 2> inlets_{RdmaInlet(traffic_, Lane::data), RdmaInlet(traffic_, Lane::control)};
};

}  // namespace

std::unique_ptr<Link> make_link(std::unique_ptr<End> end, os::Descriptor socket) {
  return std::make_unique<RdmaLink>(std::move(end), std::move(socket));
}

}  // namespace hawser::link::rdma
