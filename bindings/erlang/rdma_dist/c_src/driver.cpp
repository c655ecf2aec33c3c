// The entry points that the Erlang runtime calls. No exception passes them.

#include <cstring>

#include "gate.hpp"

namespace rdma_drv {
namespace {

Slot& slot_of(ErlDrvData data) { return *reinterpret_cast<Slot*>(data); }

/// Only a failed allocation throws here, and it costs that port its life.
template <auto method, class... Arguments>
void forward(ErlDrvData data, Arguments&... arguments) noexcept {
  Slot& slot = slot_of(data);
  try {
    (slot.port.get()->*method)(arguments...);
  } catch (const std::exception&) {
    driver_deq(slot.handle, driver_sizeq(slot.handle));
    // A closed port ends by itself, now that its queue is empty.
    if (!slot.closed) driver_failure_posix(slot.handle, ENOMEM);
  }
}

ErlDrvData start(ErlDrvPort handle, char* /*command*/) noexcept {
  // Hawser's service thread runs this code for as long as the process lives.
  driver_lock_driver(handle);
  return reinterpret_cast<ErlDrvData>(new Slot{handle, std::make_unique<Gate>(handle)});
}

void flush(ErlDrvData data) noexcept {
  slot_of(data).closed = true;
  forward<&Port::flush>(data);
}

ErlDrvSSizeT copy_result(std::string_view bytes, char** result, ErlDrvSizeT room) {
  if (bytes.size() > room) {
    void* larger = driver_alloc(bytes.size());
    if (larger == nullptr) return -1;
    *result = static_cast<char*>(larger);
  }
  std::memcpy(*result, bytes.data(), bytes.size());
  return static_cast<ErlDrvSSizeT>(bytes.size());
}

ErlDrvSSizeT control(ErlDrvData data, unsigned operation, char* bytes, ErlDrvSizeT size, char** result,
                     ErlDrvSizeT room) noexcept {
  try {
    const std::string answer = slot_of(data).port->control(operation, {bytes, size});
    return answer.empty() ? -1 : copy_result(answer, result, room);
  } catch (const std::exception&) {
    return -1;
  }
}

ErlDrvSSizeT call(ErlDrvData data, unsigned /*operation*/, char* bytes, ErlDrvSizeT /*size*/, char** result,
                  ErlDrvSizeT room, unsigned* /*flags*/) noexcept {
  try {
    Request request(bytes);
    Reply reply;
    request.tuple();
    slot_of(data).port->call(request.atom(), request, reply);
    return copy_result(reply.bytes(), result, room);
  } catch (const std::exception&) {
    return -1;
  }
}

ErlDrvEntry entry{
    .init = ei_init,
    .start = start,
    .stop = [](ErlDrvData data) { delete &slot_of(data); },
    .ready_input = [](ErlDrvData data, ErlDrvEvent) { forward<&Port::wake>(data); },
    .driver_name = const_cast<char*>(driver_name),
    .control = control,
    .timeout = [](ErlDrvData data) { forward<&Port::timeout>(data); },
    .outputv = [](ErlDrvData data, ErlIOVec* packet) { forward<&Port::output>(data, *packet); },
    .flush = flush,
    .call = call,
    .extended_marker = static_cast<int>(ERL_DRV_EXTENDED_MARKER),
    .major_version = ERL_DRV_EXTENDED_MAJOR_VERSION,
    .minor_version = ERL_DRV_EXTENDED_MINOR_VERSION,
    // A distribution port must take ticks while it is busy.
    .driver_flags = ERL_DRV_FLAG_USE_PORT_LOCKING | ERL_DRV_FLAG_SOFT_BUSY,
    .process_exit = [](ErlDrvData data, ErlDrvMonitor*) { forward<&Port::caller_died>(data); },
    .stop_select = Watch::release,
};

}  // namespace
}  // namespace rdma_drv

extern "C" {
DRIVER_INIT(rdma_drv) { return &rdma_drv::entry; }
}
