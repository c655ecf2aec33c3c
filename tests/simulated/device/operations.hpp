#pragma once

#include "simulated/device/fabric.hpp"

// What each work request does to memory. A fault of the one who posted it aborts the process; one that the
// peer's device would find fails the request.

namespace hawser::simulated {

std::vector<std::byte> gather(const Fabric& fabric, const Pair& pair, const Pair::Send& send);
/// Binds or invalidates a window. False for any other request.
bool carry_out_locally(Fabric& fabric, const Pair& pair, const ibv_send_wr& request);
ibv_wc_status carry_out(Fabric& fabric, const Pair& pair, const Pair::Send& send, Pair& peer);

}  // namespace hawser::simulated
