#pragma once

#include "link/shm/mapped_memory.hpp"
#include "link/shm/ring_ends.hpp"

namespace hawser::link::shm {

class ShmLink final : public Link {
 public:
  ShmLink(Segment segment, os::Descriptor socket, bool is_client, bool in_domain = false);
  ~ShmLink() override { doorbell_.shut(); }

  Outlet& outlet(Lane lane) override { return lane == Lane::data ? data_out_ : control_out_; }
  Inlet& inlet(Lane lane) override { return lane == Lane::data ? data_in_ : control_in_; }
  void start(Host& host) override { doorbell_.start(host); }
  int descriptor() const override { return doorbell_.socket()->get(); }
  void arm(Party party) override;
  bool arm_for_nap(Party party) override;
  void nap(Party party, std::chrono::nanoseconds longest) override;
  void rouse(Party party) override { end_nap(word_of(party)); }
  bool delivered(Lane lane) override;
  bool probe() override { return true; }
  void shut() override { doorbell_.shut(); }
  Remote* remote() override { return &memory_; }
  Path path() const override;
  Counts counts() const override { return {}; }

 private:
  std::atomic<std::uint32_t>& word_of(Party party) const {
    return party == Party::receiver ? data_in_.word() : data_out_.word();
  }

  std::shared_ptr<Segment> segment_;
  Doorbell doorbell_;
  bool is_client_;
  RingOutlet data_out_;
  RingOutlet control_out_;
  RingInlet data_in_;
  RingInlet control_in_;
  MappedMemory memory_;
};

}  // namespace hawser::link::shm
