#pragma once

// A command unwinds to one place that prints the sentence, so it takes results with `value()`.

#include <fmt/format.h>

#include <string_view>

#include <hawser/error.hpp>

namespace hawser::cli {

template <class... Values>
[[noreturn]] void fail(Errc code, fmt::format_string<Values...> sentence, Values&&... values) {
  throw_error(Error(code, fmt::format(sentence, std::forward<Values>(values)...)));
}

/// Passes on what a system call returned, or throws "`action`: the text of errno".
template <class Number>
Number checked(Number returned, std::string_view action) {
  if (returned < 0) throw_error(Error::from_errno(action));
  return returned;
}

}  // namespace hawser::cli
