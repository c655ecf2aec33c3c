#pragma once

#include <hawser/result.hpp>

/// Returns the error of a `Result`, if it holds one, from the enclosing function.
#define HAWSER_TRY(...)                                         \
  do {                                                          \
    if (const auto& tried = (__VA_ARGS__); !tried) [[unlikely]] \
      return tried.error();                                     \
  } while (false)

/// Declares `name` as the value of a `Result`, or returns its error from the enclosing function.
#define HAWSER_LET(name, ...)         \
  auto name##_result = (__VA_ARGS__); \
  if (!name##_result) [[unlikely]]    \
    return name##_result.error();     \
  auto& name = *name##_result  // NOLINT(bugprone-macro-parentheses): a declaration
