#pragma once

#include "terms.hpp"

namespace rdma_drv {

/// The process that waits in `accept` or `recv`. It gets one `{rdma_reply, Port, Answer}`, unless it leaves.
class Caller {
 public:
  explicit Caller(ErlDrvPort port) : port_(port) {}

  bool waiting() const { return process_ != 0; }
  ErlDrvTermData process() const { return process_; }

  /// The process that is making the current call begins to wait.
  void enter() {
    const ErlDrvTermData process = driver_caller(port_);
    if (driver_monitor_process(port_, process, &monitor_) == 0) process_ = process;
  }

  void leave() {
    if (std::exchange(process_, 0) != 0) driver_demonitor_process(port_, &monitor_);
  }

  /// The runtime removes a monitor that has fired, and crashes if we have done so first.
  void died() { process_ = 0; }

  /// The process that is making the current call has run out of time. By now another may be waiting.
  void give_up() {
    if (process_ == driver_caller(port_)) leave();
  }

  void succeed(Term value) {
    static const ErlDrvTermData ok = make_atom("ok");
    answer({ERL_DRV_ATOM, ok}, value, 2);
  }

  void refuse(const char* reason) {
    answer({ERL_DRV_ATOM, make_atom("error")}, {ERL_DRV_ATOM, make_atom(reason)}, 2);
  }

  void fail(const hawser::Error& error) {
    const std::string& sentence = error.message();
    answer({ERL_DRV_ATOM, make_atom("error"), ERL_DRV_ATOM, make_atom(posix_name(error))},
           {ERL_DRV_BUF2BINARY, word(sentence.data()), sentence.size()}, 3);
  }

 private:
  void answer(Term first, Term last, ErlDrvTermData arity) {
    static const ErlDrvTermData tag = make_atom("rdma_reply");
    if (!waiting()) return;
    mail(port_, process_,
         {{ERL_DRV_ATOM, tag, ERL_DRV_PORT, driver_mk_port(port_)},
          first,
          last,
          {ERL_DRV_TUPLE, arity, ERL_DRV_TUPLE, 3}});
    leave();
  }

  ErlDrvPort port_;
  ErlDrvTermData process_ = 0;
  ErlDrvMonitor monitor_{};
};

}  // namespace rdma_drv
