#include "link/shm/shm_link.hpp"

#include "link/shm/barrier.hpp"
#include "os/futex.hpp"

namespace hawser::link::shm {

ShmLink::ShmLink(Segment segment, os::Descriptor socket, bool is_client, bool in_domain)
    : segment_(std::make_shared<Segment>(std::move(segment))),
      doorbell_(std::move(socket), in_domain, segment_->desk(is_client), segment_->desk(!is_client),
                {&segment_->ring(!is_client, Lane::data).signals->reader,
                 &segment_->ring(is_client, Lane::data).signals->writer},
                [this] {
                  control_in_.arm();
                  control_out_.arm();
                }),
      is_client_(is_client),
      data_out_(segment_->ring(!is_client, Lane::data), doorbell_, Party::receiver),
      control_out_(segment_->ring(!is_client, Lane::control), doorbell_, Party::control),
      data_in_(segment_->ring(is_client, Lane::data), data_out_, doorbell_, Party::sender, true),
      control_in_(segment_->ring(is_client, Lane::control), control_out_, doorbell_, Party::control, false),
      memory_(segment_, is_client, doorbell_) {
  enrol_for_barriers();
}

void ShmLink::arm(Party party) {
  doorbell_.answer(party);
  if (party == Party::receiver) data_in_.arm();
  if (party == Party::sender) data_out_.arm();
}

bool ShmLink::arm_for_nap(Party party) {
  if (party == Party::control) return false;
  party == Party::receiver ? data_in_.arm(Signals::napping) : data_out_.arm(Signals::napping);
  // Otherwise the doorbell has something for the control lane, which the caller is quickest to serve.
  return (control_in_.word().load() & control_out_.word().load() & Signals::asleep) != 0 &&
         !doorbell_.peer_has_shut();
}

void ShmLink::nap(Party party, std::chrono::nanoseconds longest) {
  const std::uint32_t state = word_of(party).load(std::memory_order_relaxed);
  if ((state & Signals::napping) != 0) os::futex_wait(word_of(party), os::Sharing::processes, state, longest);
}

// A committed record is in memory that the peer has mapped, so it already outlives us.
bool ShmLink::delivered(Lane lane) {
  (lane == Lane::data ? data_out_ : control_out_).announce();
  return true;
}

Path ShmLink::path() const {
  return {.transport = Transport::shm,
          .send_window = segment_->ring(!is_client_, Lane::data).geometry.window,
          .receive_window = segment_->ring(is_client_, Lane::data).geometry.window};
}

}  // namespace hawser::link::shm
