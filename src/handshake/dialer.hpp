#pragma once

#include <deque>
#include <list>

#include "handshake/handshake.hpp"

namespace hawser::handshake {

/// Looks a name up, races its addresses and runs the handshake with the first to answer, then with the
/// next if that fails. Lives on the service thread.
class Dialer {
 public:
  /// `done` is called once, and never from here. It may destroy the dialer.
  Dialer(Endpoint endpoint, link::Settings settings, std::function<void(Result<Established>)> done);
  ~Dialer();

 private:
  struct Lookup;
  struct Call {
    Address address;
    os::Descriptor socket;
    std::unique_ptr<service::Task> watch;  // Null once it is connected.
  };
  struct Failure {
    Address address;
    Error error;
    bool reached = false;  // The failure came from the handshake.
  };

  void look_up();
  void run();
  void dial_next();
  void review_calls();
  void greet(Call call);
  void fail();

  Endpoint endpoint_;
  link::Settings settings_;
  std::function<void(Result<Established>)> done_;
  service::Clock::time_point expiry_;
  service::Clock::time_point next_dial_;
  std::shared_ptr<Lookup> lookup_;
  bool resolved_ = false;
  std::deque<Address> untried_;
  std::list<Call> calls_;
  std::vector<Failure> failures_;
  std::unique_ptr<Handshake> handshake_;
  service::Task task_;
};

}  // namespace hawser::handshake
