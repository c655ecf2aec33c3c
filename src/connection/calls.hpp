#pragma once

#include "connection/owner.hpp"
#include "connection/session.hpp"

// What the methods of `Connection` have in common.

namespace hawser::core {

inline bool is_open(const std::unique_ptr<Session>& session) {
  return is_ours(session) && !session->status().has(Status::closed | Status::detached);
}

/// Makes a call on one direction of an open connection.
template <class Part, class Call>
[[gnu::always_inline]] inline auto on(const std::unique_ptr<Session>& session, Part Session::*part, Call call)
    -> decltype(call((*session).*part)) {
  if (!is_open(session)) [[unlikely]]
    return unusable(session, "connection");
  [[maybe_unused]] const auto turn = ((*session).*part).take_turn();
  return call((*session).*part);
}

}  // namespace hawser::core
