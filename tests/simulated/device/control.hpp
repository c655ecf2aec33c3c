#pragma once

#include <infiniband/verbs.h>
#include <netinet/in.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

/// A program linked with this folder gets two InfiniBand devices in place of libibverbs' own: sim0 (100 Gb/s,
/// with memory windows) and sim1 (56 Gb/s, without). They have LIDs and no IP address, reach only this
/// process, and abort it on anything that the software devices forgive and hardware does not.
namespace hawser::simulated {

enum class Kind : std::uint8_t { infiniband, roce, iwarp };

/// The ways in which real devices differ.
struct Model {
  Kind kind = Kind::infiniband;
  std::uint32_t max_inline = 188;
  int max_slices = 4;
  int max_depth = 8192;
  int max_reads = 16;
  std::uint32_t max_message = 512 << 10;  ///< Far below real devices', so that ordinary tests cross it.
  bool has_windows = false;
  bool has_atomics = true;
  bool refuses_posts_once_failed = false;
};

/// Before the device is opened. RoCE and iWARP need a network interface with the device's index plus one
/// and this address, which only the simulated machine has.
void set_model(std::string_view device, const Model& model);
inline in_addr ip_address(unsigned device_index) { return {htonl(0x0a000001 | device_index << 8)}; }

/// From here on arrivals, completions and pauses come in an order that the seed decides.
void set_pace(std::uint32_t seed);

inline constexpr std::array<std::string_view, 30> fallible_calls{"ibv_get_device_list",
                                                                 "ibv_open_device",
                                                                 "ibv_query_device",
                                                                 "ibv_query_port",
                                                                 "ibv_query_gid_table",
                                                                 "ibv_query_pkey",
                                                                 "ibv_get_async_event",
                                                                 "ibv_alloc_pd",
                                                                 "ibv_alloc_mw",
                                                                 "ibv_reg_mr",
                                                                 "ibv_create_comp_channel",
                                                                 "ibv_create_cq",
                                                                 "ibv_get_cq_event",
                                                                 "ibv_create_qp",
                                                                 "ibv_modify_qp",
                                                                 "ibv_post_send",
                                                                 "ibv_post_recv",
                                                                 "ibv_poll_cq",
                                                                 "ibv_req_notify_cq",
                                                                 "rdma_create_event_channel",
                                                                 "rdma_get_cm_event",
                                                                 "rdma_create_id",
                                                                 "rdma_listen",
                                                                 "rdma_resolve_addr",
                                                                 "rdma_resolve_route",
                                                                 "rdma_init_qp_attr",
                                                                 "rdma_connect",
                                                                 "rdma_accept",
                                                                 "rdma_establish",
                                                                 "rdma_disconnect"};
/// Makes that call fail once, after so many successes.
void doom_call(std::string_view call, std::size_t successes);
/// Withdraws that. False if the call has failed already.
bool spare_call();
/// The next so many requests to connect are rejected as stale.
void reject_as_stale(std::size_t count);
/// Its queue pairs fail, its users are told, and it is gone for good.
void remove_device(std::string_view device);

/// While a device is unplugged its packets are lost, though its port still looks active.
void set_plugged(std::string_view device, bool plugged);
/// While the fabric is paused no request starts, and none times out.
void set_paused(bool paused);
void set_binds_fail(bool fail);
/// Registrations fail beyond this many bytes in all.
void set_lock_limit(std::size_t bytes);
/// Reports an event of the device to everyone who has it open, or of a queue pair for each that it has.
void raise_event(std::string_view device, ibv_event_type type);

/// What the devices have been asked to do.
struct Tally {
  std::uint64_t send_requests = 0;
  std::uint64_t receive_requests = 0;
  std::uint64_t send_posts = 0;  ///< Calls, each with a chain of requests.
  std::uint64_t receive_posts = 0;
  std::uint64_t completions = 0;
  std::uint64_t watched_bytes = 0;  ///< That requests read from watched memory, or wrote to it.
};
/// Since the last call.
Tally take_tally();
void watch(std::span<const std::byte> memory);
/// Whether every request has been carried out and acknowledged.
bool idle();

/// The attributes, `cap` included, of each queue pair that exists.
std::vector<ibv_qp_attr> queue_pairs();
std::size_t pinned_bytes();
/// Queue pairs, completion queues and their channels, regions, windows and ids.
std::size_t objects();
/// Held by open devices and by channels to the connection manager.
std::size_t lasting_descriptors();
/// Regions whose own key is open to every peer of their protection domain.
std::size_t regions_open_to_peers();

}  // namespace hawser::simulated
