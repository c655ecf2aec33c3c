#pragma once

#include <infiniband/verbs.h>

#include <span>

#include <hawser/result.hpp>
#include <hawser/verbs/completion.hpp>

// Posting and polling, inlined, for a caller who knows that the handle is usable.

namespace hawser::verbs::detail {

[[gnu::cold]] Error refusal(const ibv_send_wr& first, const ibv_send_wr* refused, int failure);
[[gnu::cold]] Error refusal(const ibv_recv_wr& first, const ibv_recv_wr* refused, int failure);
[[gnu::cold]] Error poll_failure();

inline int post_native(ibv_qp* pair, ibv_send_wr& first, ibv_send_wr*& refused) {
  return ibv_post_send(pair, &first, &refused);
}
inline int post_native(ibv_qp* pair, ibv_recv_wr& first, ibv_recv_wr*& refused) {
  return ibv_post_recv(pair, &first, &refused);
}

/// Posts requests that are linked already. If that fails it calls `fail` with the error.
template <class Native>
[[gnu::always_inline]] inline void post_linked(ibv_qp* pair, Native& first, auto fail) {
  Native* refused = nullptr;
  // Soft-iWARP can return 0 for a chain that it took only in part.
  const int failure = post_native(pair, first, refused);
  if (failure != 0 || refused != nullptr) [[unlikely]]
    fail(refusal(first, refused, failure));
}

/// The count, or a negative number, which `poll_failure` explains.
inline int poll_native(ibv_cq* queue, std::span<Completion> room) {
  static_assert(sizeof(Completion) == sizeof(ibv_wc));
  return ibv_poll_cq(queue, static_cast<int>(room.size()), room.data());
}

}  // namespace hawser::verbs::detail
