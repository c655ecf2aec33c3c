#pragma once

#include <erl_driver.h>

#include <limits>
#include <memory>

#include <hawser/connection.hpp>

#include "caller.hpp"
#include "progress.hpp"
#include "settings.hpp"
#include "traffic.hpp"

namespace rdma_drv {

/// Takes packets from the connection and gives them to a process in `recv`, to the owner of an active socket
/// or to the distribution layer. What nobody wants yet stays in the window, and so holds the sender back.
class Inbox {
 public:
  Inbox(ErlDrvPort port, hawser::Connection& connection, Mode mode)
      : port_(port), connection_(connection), mode_(mode), caller_(port) {}

  /// Makes the calling process wait for a packet, or returns why it cannot.
  const char* ask();
  Caller& caller() { return caller_; }
  void set_options(Request& request);
  /// While held, it sends the owner nothing and the port stays, so that the owner can change.
  void hold(bool held) { held_ = held; }
  /// A larger packet ends the connection.
  void limit(std::uint64_t size) { limit_ = size; }
  /// From now on packets go to the distribution layer, without a limit.
  void distribute();
  /// From now on packets are dropped.
  void abandon() { destination_ = Destination::nowhere; }

  Effort fill(hawser::Deadline deadline);
  /// Tells whoever wants packets that there will be no more.
  void end(const hawser::Error& cause);

  bool wanted() const;
  bool held() const { return held_; }
  bool ended() const { return ended_; }
  bool distributing() const { return destination_ == Destination::runtime; }
  const Traffic& received() const { return received_; }

 private:
  enum class Destination : std::uint8_t { process, runtime, nowhere };
  struct Free {
    void operator()(ErlDrvBinary* binary) const { driver_free_binary(binary); }
  };
  static constexpr auto unlimited = std::numeric_limits<std::uint64_t>::max();

  hawser::Result<std::size_t> begin_packet(hawser::Deadline deadline);
  hawser::Result<std::size_t> continue_packet(hawser::Deadline deadline);
  /// `holder`, if not null, holds exactly these bytes and is shared in place of a copy.
  void deliver(hawser::ConstBytes bytes, ErlDrvBinary* holder);
  void refuse_list();
  void give(Term data);
  void tell_owner(const char* tag);

  ErlDrvPort port_;
  hawser::Connection& connection_;
  Mode mode_;
  Caller caller_;
  Destination destination_ = Destination::process;
  std::uint64_t limit_ = unlimited;
  bool held_ = false;
  bool ended_ = false;
  std::unique_ptr<ErlDrvBinary, Free> partial_;
  hawser::Bytes unfilled_;
  Traffic received_;
};

}  // namespace rdma_drv
