#pragma once

#include "rdma/ends.hpp"
#include "simulated/device/control.hpp"

namespace hawser::rdma_test {

/// Mends whatever a test did to the devices.
class OnSimulatedDevices : public testing::Test {
 protected:
  void TearDown() override {
    simulated::set_plugged("sim0", true);
    simulated::set_paused(false);
    simulated::set_lock_limit(SIZE_MAX);
  }
};

}  // namespace hawser::rdma_test
