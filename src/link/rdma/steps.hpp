#pragma once

#include <cstdint>
#include <memory>

#include "link/rdma/pairing.hpp"
#include "link/setup.hpp"

// The client leads. For each pairing it sends an offer and gets an answer or a refusal. It connects, hears
// that the server's rings are open, moves full-size packets both ways, and says that the path is proved. A
// new offer ends the attempt before it.

namespace hawser::link::rdma {

enum class Step { offer = 1, answer, refusal, proved, open };

enum class StepTag {
  step = 1,
  attempt,      // Counts offers, so that a late reply is not taken for a fresh one.
  client_port,  // A `PortSummary` with only the address and GID of this pairing.
  server_port,
  details,
  cm_port,
  reason,
  again,  // On a refusal: the same pairing may work with new queue pairs.
};

inline os::Fields make_step(Step step, std::uint64_t attempt) {
  return os::Fields()
      .add_number(StepTag::step, static_cast<unsigned>(step))
      .add_number(StepTag::attempt, attempt);
}

inline bool is_step(const os::Fields& fields, Step step) {
  return fields.number(StepTag::step) == static_cast<unsigned>(step);
}

inline os::Fields inner(const os::Fields& fields, StepTag tag) {
  return os::Fields(fields.text(tag).value_or(""));
}

Result<std::unique_ptr<Setup>> start_client(const Meeting& meeting, const Description& server,
                                            SetupHost& host);
std::unique_ptr<Setup> start_server(const Meeting& meeting, SetupHost& host);

}  // namespace hawser::link::rdma
