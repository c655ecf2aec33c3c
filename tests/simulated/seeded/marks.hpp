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
  failed_completion,
  careless_send_refused,
  careless_send_passed,
  careless_receive_refused,
  refilled,
  half_sent_withdrawn,
  suspended,
  closed_in_background
};

inline constexpr std::array<std::string_view, 17> mark_names{
    "a call was resumed",
    "a send was withdrawn",
    "a withdrawal came too late",
    "a half-done receive was discarded",
    "a get or a put timed out",
    "a Buffer was copied for lack of locked memory",
    "a connect was given up",
    "RDMA gave way to TCP",
    "flushed messages outlived a fault",
    "a transfer completed with an error",
    "a send that came back changed was refused",
    "a send that came back changed went through",
    "a receive that came back changed was refused",
    "a Buffer was filled anew after an unfinished send",
    "a half-sent message was withdrawn",
    "a message was suspended and resumed",
    "a close went on in the background"};

/// In memory that the processes of all seeds share.
struct Marks {
  std::array<std::atomic<unsigned>, mark_names.size()> turns;
  std::array<std::atomic<unsigned>, simulated::fallible_calls.size()> failed_calls;
};

inline Marks* marks = nullptr;
inline void mark(Mark which) { ++marks->turns[static_cast<std::size_t>(which)]; }

}  // namespace hawser::seeded
