#pragma once

// How arguments, results and failures cross between C and C++.

#include <algorithm>

#include "c/handles.hpp"

namespace hawser::c {

/// These keep the sentence for `hawser_error`, and return the code.
[[gnu::noinline]] int fail(const Error& error) noexcept;
[[gnu::cold]] int fail_with_exception() noexcept;
[[gnu::cold]] int fail_with_null() noexcept;

/// Runs `body`, which returns a status, unless one of the pointers that it needs is null.
[[gnu::always_inline]] inline int guarded(auto body, const auto*... needed) noexcept {
  if (!(... && (needed != nullptr))) [[unlikely]]
    return fail_with_null();
  try {
    return body();
  } catch (...) {
    return fail_with_exception();
  }
}

inline int status_of(const Result<void>& result) { return result ? 0 : fail(result.error()); }

template <class Out>
void give(Out* out, const auto& value) {
  if (out != nullptr) *out = static_cast<Out>(value);
}

template <class T>
int give_result(auto* out, const Result<T>& result) {
  if (!result) [[unlikely]]
    return fail(result.error());
  give(out, *result);
  return 0;
}

/// Makes a handle of the result of `create`.
template <class Handle>
int make(Handle** made, auto create, const auto*... needed) noexcept {
  return guarded(
      [&] {
        auto result = create();
        if (!result) return fail(result.error());
        *made = new Handle{std::move(*result)};
        return 0;
      },
      made, needed...);
}

inline Deadline deadline_of(hawser_timeout timeout) {
  if (timeout == HAWSER_FOREVER) return forever;
  if (timeout == HAWSER_NO_WAIT) return no_wait;
  if (timeout == HAWSER_ONE_TURN) return one_turn;
  return timeout == HAWSER_BRIEFLY ? briefly : Deadline(std::chrono::nanoseconds(timeout));
}

/// Runs `call`, which takes a `Progress` and returns a status.
inline int with_progress(hawser_progress& kept, auto call) {
  Progress progress{kept.bytes, kept.needed, kept.begun, kept.serial};
  const int status = call(progress);
  kept = {progress.bytes, progress.needed, progress.begun, progress.serial};
  return status;
}

inline More more_of(int flags) { return static_cast<More>((flags & HAWSER_MORE) != 0); }

}  // namespace hawser::c
