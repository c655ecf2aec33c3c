#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <string_view>
#include <vector>

/// A program linked with this folder gets two InfiniBand devices in place of libibverbs' own: sim0 (100 Gb/s,
/// with memory windows) and sim1 (56 Gb/s, without). They have LIDs and no IP address, reach only this
/// process, and abort it on anything that the software devices forgive and hardware does not.
namespace hawser::simulated {

/// While a device is unplugged its packets are lost, though its port still looks active.
void set_plugged(std::string_view device, bool plugged);
/// While the fabric is paused no request starts, and none times out.
void set_paused(bool paused);
void set_binds_fail(bool fail);
/// Registrations fail beyond this many bytes in all.
void set_lock_limit(std::size_t bytes);
/// Reports an event of the device to everyone who has it open, or of a queue pair for each that it has.
void raise_event(std::string_view device, ibv_event_type type);

/// The attributes, `cap` included, of each queue pair that exists.
std::vector<ibv_qp_attr> queue_pairs();
std::size_t pinned_bytes();
/// Regions whose own key is open to every peer of their protection domain.
std::size_t regions_open_to_peers();

}  // namespace hawser::simulated
