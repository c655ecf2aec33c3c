#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <hawser/error.hpp>

// What the public handles have in common: each owns one object, which may be absent or an ancestor's.

namespace hawser::core {

template <class Object>
[[gnu::always_inline]] inline bool is_ours(const Object& object) {
  return object != nullptr && !object->inherited();
}

/// Why a call on a handle whose object is absent, closed or inherited cannot go ahead.
template <class Object>
[[gnu::cold, gnu::noinline]] Error unusable(const Object& object, std::string_view noun) {
  const bool inherited = object != nullptr && object->inherited();
  return {Errc::closed, "the " + std::string(noun) +
                            (inherited ? " was made before fork and belongs to the parent process"
                                       : " is closed or was moved from")};
}

/// An ancestor's object is never destroyed, as its locks may be held by threads that the child lacks.
template <class Object>
void dispose(std::unique_ptr<Object>& object) {
  if (is_ours(object)) return object.reset();
  [[maybe_unused]] const Object* abandoned = object.release();
}

}  // namespace hawser::core
