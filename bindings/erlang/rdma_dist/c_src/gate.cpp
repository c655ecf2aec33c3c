#include "gate.hpp"

#include <array>

#include "socket.hpp"

namespace rdma_drv {

namespace {

/// Closes a listener as it is destroyed, and then tells the process that is waiting for its address.
struct Unlistening {
  Unlistening(hawser::Listener doomed, ErlDrvPort handle)
      : listener(std::move(doomed)), port(driver_mk_port(handle)), process(driver_caller(handle)) {}
  ~Unlistening() {
    listener.close();
    std::array<ErlDrvTermData, 6> message{ERL_DRV_ATOM, tag, ERL_DRV_PORT, port, ERL_DRV_TUPLE, 2};
    erl_drv_send_term(port, process, message.data(), message.size());
  }

  hawser::Listener listener;
  ErlDrvTermData port;
  ErlDrvTermData process;
  ErlDrvTermData tag = make_atom("rdma_unlistened");
};

}  // namespace

Gate::~Gate() {
  if (listener_) dispose(port_, std::move(*listener_));
  if (connecting_.pending()) dispose(port_, std::move(connecting_));
  if (taken_) dispose(port_, std::move(*taken_));
}

void Gate::call(std::string_view verb, Request& arguments, Reply& reply) {
  if (unlistened_) return reply.refusal("closed");
  if (verb == "listen" || verb == "connect" || verb == "adopt") return reply.outcome(open(verb, arguments));
  if (verb == "sockname" && listener_) return reply.address(listener_->local_address());
  if (verb == "unlisten" && listener_) {
    caller_.refuse("closed");
    watch_.set(false);
    unlistened_ = true;
    dispose(port_, std::make_unique<Unlistening>(*std::exchange(listener_, std::nullopt), port_));
  } else if (verb == "accept") {
    if (caller_.waiting()) return reply.refusal("already_accepting");
    caller_.enter();
    wake();
  } else if (verb == "give_up") {
    caller_.give_up();
  } else if (verb == "cancel") {
    caller_.refuse("canceled");
  } else if (verb == "setopts") {
    mode_.update(arguments);
  } else if (verb != "hold" && verb != "resume") {
    return reply.refusal("enotconn");
  }
  reply.atom("ok");
}

hawser::Result<void> Gate::open(std::string_view how, Request& arguments) {
  auto settings = Settings::read(arguments);
  if (!settings) return settings.error();
  settings_ = std::move(*settings);
  if (how == "listen") return listen(arguments.binary());
  if (how == "connect") return await(hawser::start_connect(arguments.binary(), settings_.options));

  arguments.tuple();
  const auto role = arguments.atom() == "client" ? hawser::Role::client : hawser::Role::server;
  // The original belongs to a gen_tcp port, which closes it.
  const auto socket = duplicate(static_cast<int>(arguments.integer()));
  if (!socket) return socket.error();
  return await(hawser::start_adopt(*socket, role, settings_.options));
}

hawser::Result<void> Gate::listen(const std::string& address) {
  auto listener = hawser::listen(address, settings_.options);
  if (!listener) return listener.error();
  listener_ = std::move(*listener);
  return watch_.open(listener_->descriptor());
}

hawser::Result<void> Gate::await(hawser::Result<hawser::Connecting> attempt) {
  if (!attempt) return attempt.error();
  connecting_ = std::move(*attempt);
  return watch_.open(connecting_.descriptor());
}

void Gate::wake() {
  if (caller_.waiting() && !taken_) {
    auto next = listener_ ? listener_->accept(hawser::no_wait) : connecting_.finish(hawser::no_wait);
    if (next) {
      taken_ = std::move(*next);
    } else if (!next.is(hawser::Errc::would_block)) {
      caller_.fail(next.error());
    }
  }
  if (caller_.waiting() && taken_) hand_over();
  watch_.set(caller_.waiting());
}

void Gate::hand_over() {
  auto fresh = std::make_unique<Slot>();
  ErlDrvPort handle = driver_create_port(port_, caller_.process(), settings_.port_name.data(),
                                         reinterpret_cast<ErlDrvData>(fresh.get()));
  if (handle == reinterpret_cast<ErlDrvPort>(-1)) return caller_.refuse("system_limit");
  Slot& slot = *fresh.release();
  slot.handle = handle;
  slot.port = std::make_unique<Socket>(handle, *std::exchange(taken_, std::nullopt), settings_, mode_);
  caller_.succeed({ERL_DRV_PORT, driver_mk_port(handle)});
}

}  // namespace rdma_drv
