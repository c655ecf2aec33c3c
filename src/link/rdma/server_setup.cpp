#include <algorithm>

#include "link/rdma/direct.hpp"
#include "link/rdma/managed.hpp"
#include "link/rdma/rdma_link.hpp"
#include "link/rdma/steps.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

Result<Pairing::Side> decode_side(const os::Fields& offer, StepTag tag) {
  const auto port = PortSummary::decode(inner(offer, tag));
  if (!port || port->gids.empty()) return Error(Errc::protocol, "the offer names no port");
  return Pairing::Side{*port, port->addresses.empty() ? Address() : port->addresses.front(),
                       port->gids.front()};
}

/// Our port that the client chose, if our own settings allow that choice.
Result<verbs::Port> admit(const Pairing& pairing, const Settings& settings) {
  HAWSER_LET(ports, usable_ports(settings));
  const auto port = std::ranges::find(ports, pairing.local.port.name, &verbs::Port::name);
  if (port == ports.end() || port->fabric != pairing.remote.port.fabric ||
      !selects(settings.remote_device, pairing.remote.port.name) ||
      (pairing.uses_cm() &&
       (!settings.rdma_cm || std::ranges::count(port->addresses, pairing.local.address) == 0))) {
    return Error(Errc::no_device, "that pair of ports is not on offer");
  }
  return *port;
}

class ServerSetup final : public Setup {
 public:
  ServerSetup(const Meeting& meeting, SetupHost& host) : meeting_(meeting), host_(host) {}
  ~ServerSetup() override { task_.stop(); }

  void receive(const os::Fields& step) override {
    if (concluded_) return;
    if (is_step(step, Step::offer)) {
      drop_attempt();
      attempt_ = step.number(StepTag::attempt).value_or(0);
      refuse_unless(answer(step));
    } else if (is_step(step, Step::proved)) {
      concluded_ = true;
      if (!end_ || step.number(StepTag::attempt) != attempt_ || !said_open_) {
        return host_.give_up(Error(Errc::no_transport, "the RDMA connection ended as it was being set up"));
      }
      // Later events stay in the inbox, for the link.
      end_->inbox->set_reader(nullptr);
      task_.stop();
      answerer_.reset();
      host_.ready();
    }
  }

  std::unique_ptr<Link> take(os::Descriptor socket) override {
    return make_link(std::move(end_), std::move(socket));
  }

 private:
  Result<void> answer(const os::Fields& offer) {
    HAWSER_LET(local, decode_side(offer, StepTag::server_port));
    HAWSER_LET(remote, decode_side(offer, StepTag::client_port));
    HAWSER_LET(details, Details::decode(inner(offer, StepTag::details)));
    Pairing pairing{local, remote};
    HAWSER_LET(port, admit(pairing, meeting_.settings));
    pairing.local.port = PortSummary::of(port);
    HAWSER_LET(created, End::create(port, pairing, {details.windows.receive, details.windows.send},
                                    meeting_.settings));
    end_ = std::move(created);
    end_->meet(details);

    os::Fields reply =
        make_step(Step::answer, attempt_).add_fields(StepTag::details, end_->details().encode());
    if (pairing.uses_cm()) {
      end_->inbox->set_reader(&task_);
      HAWSER_LET(cm_port, answerer_.emplace(*end_, meeting_).listen());
      reply.add_number(StepTag::cm_port, cm_port);
    } else {
      HAWSER_TRY(connect_directly(*end_, meeting_.settings));
      HAWSER_TRY(end_->open_ring());
      task_.run_soon();
    }
    host_.send(reply);
    return {};
  }

  Result<void> handle_events() {
    while (const auto event = end_->inbox->take()) {
      stale_ = Inbox::is_stale_reject(*event);
      HAWSER_TRY(answerer_ ? answerer_->handle(*event) : end_->judge(*event));
    }
    if (said_open_ || (answerer_ && !end_->id)) return {};
    HAWSER_LET(open, end_->ring_is_open());
    said_open_ = open;
    if (open) {
      host_.send(make_step(Step::open, attempt_));
    } else {
      task_.run_when_readable(end_->channel.descriptor());
    }
    return {};
  }

  void refuse_unless(const Result<void>& outcome) {
    if (outcome) return;
    const bool again = std::exchange(stale_, false) || (end_ && end_->window_failed());
    drop_attempt();
    host_.send(make_step(Step::refusal, attempt_)
                   .add_text(StepTag::reason, outcome.error().message())
                   .add_number(StepTag::again, again ? 1 : 0));
  }

  void drop_attempt() {
    task_.cancel();
    answerer_.reset();
    end_.reset();
    said_open_ = false;
  }

  const Meeting& meeting_;
  SetupHost& host_;
  std::uint64_t attempt_ = 0;
  bool concluded_ = false;
  bool said_open_ = false;
  bool stale_ = false;

  service::Task task_{[this] { refuse_unless(handle_events()); }};  // Outlives the inbox that wakes it.
  std::unique_ptr<End> end_;
  std::optional<Answerer> answerer_;
};

}  // namespace

std::unique_ptr<Setup> start_server(const Meeting& meeting, SetupHost& host) {
  return std::make_unique<ServerSetup>(meeting, host);
}

}  // namespace hawser::link::rdma
