#pragma once

// qperf's RDMA tests. Each is a service, an operation and the test's flow.

#include "perf/measure/meter.hpp"
#include "perf/test.hpp"

namespace hawser::cli::perf::rdma {

enum class Service : std::uint8_t { rc, uc, ud };

enum class Operation : std::uint8_t {
  send,
  write,       ///< Announced to the receiver by a completion.
  write_poll,  ///< Noticed by watching memory.
  read,
  compare_swap,  ///< These two leave the word at 0.
  fetch_add,
  counting_compare_swap,  ///< These two change it, and check every answer.
  counting_fetch_add,
};

struct Variant {
  Service service;
  Operation operation;

  constexpr bool is_atomic() const noexcept { return operation >= Operation::compare_swap; }
  constexpr bool is_counting() const noexcept { return operation >= Operation::counting_compare_swap; }
};

std::unique_ptr<Lane> open_lane(Session& session, Variant variant);

/// Chooses what qperf's server will not: an MTU, and the connection manager where a LID is no address.
void fit_for_qperf(const Test& test, Settings& local, Settings& remote);

template <Service service, Operation operation>
constexpr Family family(Parameters extra = {}) {
  using enum Parameter;
  constexpr Variant variant{service, operation};
  Parameters uses = extra.with({gid_index, id, mtu_size, service_level, src_path_bits, static_rate});
  if (service == Service::rc) uses.add({use_cm});
  if (service != Service::ud) uses.add({alt_port});
  if (operation != Operation::write_poll) uses.add({poll_mode});
  if (operation == Operation::send || operation == Operation::read) uses.add({access_recv});
  if (!variant.is_atomic() || variant.is_counting()) uses.add({msg_size});
  if (variant.is_atomic()) uses.add({rd_atomic});
  if (variant.is_counting()) uses.add({inject_error});
  return {.open =
              [](Session& session) {
                return open_lane(session, {service, operation});
              },
          .uses = uses,
          .reliable = service == Service::rc,
          .smallest_message = variant.is_counting()                ? 8U
                              : operation == Operation::write_poll ? 1U
                                                                   : 0U,
          .fit_for_qperf = fit_for_qperf};
}

}  // namespace hawser::cli::perf::rdma
