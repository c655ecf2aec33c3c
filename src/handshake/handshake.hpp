#pragma once

#include <functional>

#include "handshake/channel.hpp"
#include "handshake/choice.hpp"
#include "handshake/established.hpp"
#include "handshake/messages.hpp"
#include "handshake/route.hpp"
#include "service/task.hpp"

namespace hawser::handshake {

/// Takes a connected TCP socket to a working link, on the service thread. The client proposes transports
/// in turn; once it has said that its end works, the server alone decides, so the two cannot disagree.
class Handshake final : link::SetupHost {
 public:
  struct Terms {
    bool is_client = false;
    service::Clock::time_point expiry;
    /// Called once, and never from the constructor. It may destroy the handshake.
    std::function<void(Result<Established>)> done;
    /// While this says no, a server commits nothing to the client and waits for `resume`.
    std::function<bool()> has_room = [] { return true; };
    /// Asked before each step, which is when a server commits memory to rings. While this says no, the step
    /// waits for `resume`.
    std::function<bool()> may_commit = [] { return true; };
    /// Told how much of the peer's words is kept. No ends the handshake.
    std::function<bool(std::size_t bytes)> may_hold = [](std::size_t) { return true; };
  };

  Handshake(os::Descriptor socket, const link::Settings& settings, Terms terms);

  void resume() { task_.run_soon(); }
  bool greeted() const { return peer_max_message_ != 0; }
  bool parked() const { return parked_; }
  const Address& peer() const { return meeting_.peer; }

 private:
  /// The attempt on one transport.
  struct Trial {
    Transport transport;
    service::Clock::time_point expiry;
    bool announced = false;
    std::vector<os::Fields> early_steps;
    std::optional<os::Fields> waiting_step;  ///< The peer's newest, which outdates any before it.
    bool ready = false;
    bool client_said_ready = false;
    bool agreed = false;
    std::optional<Error> failure;
    std::unique_ptr<link::Setup> setup;
  };

  void send(const os::Fields& step) override;
  void ready() override;
  void give_up(const Error& reason) override;
  service::Clock::time_point expiry() const override { return trial_->expiry; }

  void run();
  Result<void> advance();
  Result<void> handle(const os::Fields& message);
  Result<void> take_hello(const os::Fields& hello);
  Result<void> send_hello();
  void compare_routes();
  Result<void> move_on();
  void begin_trial(const Choice::Candidate& candidate, service::Clock::duration budget);
  void review_trial();
  void end_trial(const Error& reason);
  os::Fields about_trial(Kind kind) const;
  std::size_t bytes_held() const;
  Error timed_out() const;
  void finish(Result<Established> outcome);
  Established establish();

  Terms terms_;
  Channel channel_;
  link::Meeting meeting_;
  Choice choice_;
  Route route_;
  Route peer_route_;
  std::uint64_t peer_max_message_ = 0;
  bool hello_sent_ = false;
  bool parked_ = false;
  service::Task task_;
  std::optional<Trial> trial_;
};

}  // namespace hawser::handshake
