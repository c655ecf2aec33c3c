#include "c/boundary.hpp"

#include <optional>

namespace hawser::c {
namespace {

thread_local std::optional<Error> last_error;
/// For failures that must be told without allocating.
thread_local const char* last_sentence = "nothing has failed on this thread";
thread_local bool last_says_call_again = false;

int fail_plainly(int code, const char* sentence, bool call_again = false) noexcept {
  last_says_call_again = call_again;
  last_sentence = sentence;
  return code;
}

}  // namespace

int fail(const Error& error) noexcept {
  last_error = error;
  return fail_plainly(static_cast<int>(error.errc()), last_error->message().c_str(), error.call_again());
}

int fail_with_exception() noexcept {
  try {
    throw;
  } catch (const Exception& failure) {
    return fail(failure.error());
  } catch (const std::system_error& failure) {
    return fail_plainly(failure.code().value(), "the system refused a lock or a thread");
  } catch (...) {
    return fail_plainly(ENOMEM, "out of memory");
  }
}

int fail_with_null() noexcept {
  return fail_plainly(EINVAL, "a handle, a text or the place for a result is null");
}

}  // namespace hawser::c

const char* hawser_error() { return hawser::c::last_sentence; }

bool hawser_call_again() { return hawser::c::last_says_call_again; }
