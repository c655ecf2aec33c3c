#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "simulated/device/control.hpp"

namespace hawser::seeded {

/// Rare turns that some seed must take, or the simulation has stopped testing them.
enum class Mark : std::uint8_t {
  resumed,
  withdrawn,
  too_late,
  discarded_half_done,
  remote_timed_out,
  relayed,
  gave_up_connecting,
  fell_back,
  reset_after_flush,
  failed_completion
};

inline constexpr std::array<std::string_view, 10> mark_names{"a call was resumed",
                                                             "a send was withdrawn",
                                                             "a withdrawal came too late",
                                                             "a half-done receive was discarded",
                                                             "a get or a put timed out",
                                                             "a Buffer was copied for lack of locked memory",
                                                             "a connect was given up",
                                                             "RDMA gave way to TCP",
                                                             "flushed messages outlived a fault",
                                                             "a transfer completed with an error"};

/// In memory that the processes of all seeds share.
struct Marks {
  std::array<std::atomic<unsigned>, mark_names.size()> turns;
  std::array<std::atomic<unsigned>, simulated::fallible_calls.size()> failed_calls;
};

inline Marks* marks = nullptr;
inline void mark(Mark which) { ++marks->turns[static_cast<std::size_t>(which)]; }

}  // namespace hawser::seeded
