#pragma once

#include <hawser/connection.hpp>

#include "inbox.hpp"
#include "outbox.hpp"
#include "port.hpp"
#include "watch.hpp"

namespace rdma_drv {

/// A port with a connection. It decides when its inbox and outbox get a turn.
///
/// After traffic it polls, one look a turn, with a timer of zero that puts it at the back of the
/// scheduler's queue. When the library says that this no longer pays, it sleeps on the connection's
/// descriptors.
class Socket final : public Port {
 public:
  Socket(ErlDrvPort port, hawser::Connection connection, const Settings& settings, Mode mode);
  ~Socket() override;

  void call(std::string_view verb, Request& arguments, Reply& reply) override;
  std::string control(unsigned operation, std::string_view request) override;
  void output(ErlIOVec& packet) override;
  void wake() override;
  void timeout() override;
  void caller_died() override { inbox_.caller().died(); }
  void flush() override;

 private:
  void describe(Reply& reply) const;
  bool ticks_quietly() const;
  void turn();
  void turn_again();
  void yield(bool long_turn);
  void watch(Watch& watch, hawser::Direction direction, bool wanted);
  void begin_closing();
  void wind_down();

  ErlDrvPort port_;
  hawser::Connection connection_;
  std::optional<std::chrono::nanoseconds> keepalive_;
  Inbox inbox_;
  Outbox outbox_;
  Watch readable_;
  Watch writable_;
  unsigned short_turns_ = 0;
  bool turn_due_ = false;
  bool polling_ = false;
  bool gathers_;         // Each send is a system call, so those that follow the first of a turn go together.
  bool nodelay_ = true;  // Without it, packets go together on any transport.
  bool sent_this_turn_ = false;
  bool closing_ = false;
  bool must_exit_ = false;  // The runtime has not closed the port, and so will not end it.
  hawser::Deadline::Clock::time_point give_up_at_ = hawser::Deadline::Clock::time_point::max();
};

}  // namespace rdma_drv
