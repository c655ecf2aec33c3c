#include <fmt/ranges.h>

#include <array>

#include <hawser/text.hpp>

#include "link/rdma/direct.hpp"
#include "link/rdma/managed.hpp"
#include "link/rdma/rdma_link.hpp"
#include "link/rdma/steps.hpp"
#include "os/log.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

using service::Clock;

constexpr std::size_t max_retries = 3;
constexpr std::size_t max_reason = 400;
constexpr std::size_t max_reasons_kept = 4;

os::Fields encode(const Pairing::Side& side) {
  PortSummary port = side.port;
  port.gids = {side.gid};
  port.addresses.assign(side.address.empty() ? 0 : 1, side.address);
  return port.encode();
}

class ClientSetup final : public Setup {
 public:
  ClientSetup(const Meeting& meeting, std::vector<Pairing> pairings, std::size_t server_window,
              SetupHost& host)
      : meeting_(meeting), host_(host), pairings_(std::move(pairings)), server_window_(server_window) {}
  ~ClientSetup() override { task_.stop(); }

  /// Makes the next offer that can be made.
  Result<void> offer_next() {
    for (; next_ < pairings_.size() && Clock::now() < last_expiry(); ++next_) {
      const auto offered = offer(pairings_[next_]);
      if (offered) return {};
      note(offered.error());
    }
    if (reasons_.empty()) return Error(Errc::timed_out, "no time was left to try RDMA");
    return Error(Errc::no_transport, fmt::format("{}", fmt::join(reasons_, "; ")));
  }

  void receive(const os::Fields& step) override {
    if (stage_ == Stage::done || step.number(StepTag::attempt) != attempt_) return;
    if (is_step(step, Step::refusal)) {
      const std::string reason = step.text(StepTag::reason).value_or("").substr(0, max_reason);
      again_ = step.number(StepTag::again) == 1;
      conclude(Error(Errc::no_transport, "at the peer, " + printable(reason)));
    } else if (is_step(step, Step::answer) && stage_ == Stage::offered) {
      conclude(connect(step));
    } else if (is_step(step, Step::open)) {
      server_is_open_ = true;
      task_.run_soon();
    }
  }

  std::unique_ptr<Link> take(os::Descriptor socket) override {
    return make_link(std::move(end_), std::move(socket));
  }

 private:
  enum class Stage { offered, connecting, opening, proving, done };

  // A little before the handshake's own limit, so that the reasons get told.
  Clock::time_point last_expiry() const { return host_.expiry() - std::chrono::milliseconds(20); }

  Result<void> offer(const Pairing& pairing) {
    HAWSER_LET(ports, usable_ports(meeting_.settings));
    const auto port = std::ranges::find(ports, pairing.local.port.name, &verbs::Port::name);
    if (port == ports.end()) return Error(Errc::no_device, "the port is no longer active");
    HAWSER_LET(created, End::create(*port, pairing, {server_window_, max_window}, meeting_.settings));
    end_ = std::move(created);
    end_->inbox->set_reader(&task_);
    stage_ = Stage::offered;
    server_is_open_ = false;
    // A pairing whose packets vanish must leave time for the others.
    const auto now = Clock::now();
    expiry_ =
        now + (last_expiry() - now) / static_cast<int>(std::min<std::size_t>(pairings_.size() - next_, 3));
    task_.run_at(expiry_);
    host_.send(make_step(Step::offer, ++attempt_)
                   .add_fields(StepTag::client_port, encode(pairing.local))
                   .add_fields(StepTag::server_port, encode(pairing.remote))
                   .add_fields(StepTag::details, end_->details().encode()));
    return {};
  }

  Result<void> connect(const os::Fields& answer) {
    HAWSER_LET(details, Details::decode(inner(answer, StepTag::details)));
    end_->meet(details);
    stage_ = Stage::connecting;
    if (end_->pairing.uses_cm()) {
      const auto port = static_cast<std::uint16_t>(answer.number(StepTag::cm_port).value_or(0));
      return dialler_.emplace(*end_, meeting_)
          .start(port, std::chrono::ceil<std::chrono::milliseconds>(expiry_ - Clock::now()));
    }
    HAWSER_TRY(connect_directly(*end_, meeting_.settings));
    return open_ring();
  }

  Result<void> open_ring() {
    stage_ = Stage::opening;
    task_.run_soon();
    return end_->open_ring();
  }

  Result<void> check_rings() {
    HAWSER_LET(open, end_->ring_is_open());
    if (!open) task_.run_when_readable(end_->channel.descriptor());
    return open && server_is_open_ ? start_proof() : Result<void>();
  }

  // A fabric may pass the small packets that set a connection up and drop full-size ones. The rings are
  // still empty, so zeros go out and come back. On iWARP this is also the first message, which must be ours.
  Result<void> start_proof() {
    constexpr std::size_t largest_mtu = 4096;
    const std::size_t start = Layout(min_window).start(Lane::data);
    const verbs::RemoteAddress remote = end_->peer.inbound + start;
    std::array chain{
        verbs::SendRequest::write(end_->rings.outbound.slice(start, largest_mtu), remote),
        verbs::SendRequest::read(end_->rings.inbound.slice(start, largest_mtu), remote).signalled()};
    stage_ = Stage::proving;
    task_.run_when_readable(end_->channel.descriptor());
    return end_->queue_pair.post(chain);
  }

  Result<void> check_proof() {
    HAWSER_LET(outcome, end_->take_completion());
    if (!outcome) {
      task_.run_when_readable(end_->channel.descriptor());
      return {};
    }
    HAWSER_TRY(outcome->result());
    finish();
    os::log("rdma: connected " + end_->pairing.to_string());
    host_.send(make_step(Step::proved, attempt_));
    host_.ready();
    return {};
  }

  Result<void> advance() {
    while (const auto event = end_->inbox->take()) {
      again_ = Inbox::is_stale_reject(*event);
      HAWSER_TRY(dialler_ ? dialler_->handle(*event) : end_->judge(*event));
    }
    if (stage_ == Stage::connecting && dialler_->established()) HAWSER_TRY(open_ring());
    if (stage_ == Stage::opening) HAWSER_TRY(check_rings());
    if (stage_ == Stage::proving) HAWSER_TRY(check_proof());
    if (stage_ == Stage::done) return {};
    if (Clock::now() < expiry_) {
      task_.run_at(expiry_);
      return {};
    }
    return Error(Errc::timed_out,
                 stage_ == Stage::offered ? "the peer did not answer the offer in time"
                 : stage_ == Stage::proving && dialler_
                     ? "small RDMA packets pass but full-size ones do not; check the MTU along the path"
                     : "RDMA packets got no answer; check cabling, routes and firewalls");
  }

  /// On a failure, moves on to the next pairing.
  void conclude(const Result<void>& outcome) {
    if (outcome) return;
    finish();
    // Soft-iWARP dials from the TCP port that the connection manager picked, which a socket may hold.
    const bool may_pass =
        std::exchange(again_, false) || end_->window_failed() || outcome.is(Errc::address_in_use);
    if (may_pass && spent_pairs_.size() < max_retries) {
      spent_pairs_.push_back(end_->queue_pair);
    } else {
      note(outcome.error());
      ++next_;
    }
    end_.reset();
    if (const auto offered = offer_next(); !offered) host_.give_up(offered.error());
  }

  /// Later events stay in the inbox, for the link.
  void finish() {
    stage_ = Stage::done;
    end_->inbox->set_reader(nullptr);
    task_.cancel();
    dialler_.reset();
  }

  void note(const Error& failure) {
    const std::string reason = failure.within(pairings_[next_].to_string()).message();
    os::log("rdma: " + reason);
    if (reasons_.size() < max_reasons_kept) reasons_.push_back(reason);
  }

  const Meeting& meeting_;
  SetupHost& host_;
  const std::vector<Pairing> pairings_;
  const std::size_t server_window_;
  std::size_t next_ = 0;
  std::uint64_t attempt_ = 0;
  Stage stage_ = Stage::done;
  Clock::time_point expiry_;
  bool server_is_open_ = false;
  bool again_ = false;
  std::vector<verbs::QueuePair> spent_pairs_;  // Kept, so that the next pair has another number.
  std::vector<std::string> reasons_;

  // Outlives the inbox that wakes it, and is cancelled before the descriptor that it watches closes.
  service::Task task_{[this] { conclude(advance()); }};
  std::unique_ptr<End> end_;
  std::optional<Dialler> dialler_;
};

}  // namespace

Result<std::unique_ptr<Setup>> start_client(const Meeting& meeting, const Description& server,
                                            SetupHost& host) {
  HAWSER_LET(own, Description::of(meeting.settings));
  HAWSER_LET(pairings, rank_pairings(own, server, meeting));
  auto setup = std::make_unique<ClientSetup>(meeting, std::move(pairings), server.window, host);
  HAWSER_TRY(setup->offer_next());
  return setup;
}

}  // namespace hawser::link::rdma
