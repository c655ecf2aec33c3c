#pragma once

#include <concepts>
#include <type_traits>
#include <utility>
#include <variant>

#include <hawser/error.hpp>

namespace hawser {

/// A value or an `Error`, shaped like `std::expected`.
template <class T>
class [[nodiscard]] Result {
 public:
  template <class U = T>
    requires(!std::same_as<std::remove_cvref_t<U>, Result> && !std::same_as<std::remove_cvref_t<U>, Error> &&
             std::convertible_to<U, T>)
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint leaves copies and moves alone.
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) noexcept : state_(std::in_place_index<1>, std::move(error)) {}

  bool has_value() const noexcept { return state_.index() == 0; }
  explicit operator bool() const noexcept { return has_value(); }
  /// True when this holds an error with that code.
  bool is(Errc code) const noexcept { return !has_value() && error() == code; }
  bool call_again() const noexcept { return !has_value() && error().call_again(); }

  /// The value, or throws `Exception` with the error's sentence.
  T& value() & { return throw_if_error(), **this; }
  const T& value() const& { return throw_if_error(), **this; }
  T value() && { return throw_if_error(), std::move(**this); }
  T value_or(T fallback) const& { return has_value() ? **this : std::move(fallback); }

  /// Unchecked: there must be a value.
  T& operator*() & noexcept { return *std::get_if<0>(&state_); }
  const T& operator*() const& noexcept { return *std::get_if<0>(&state_); }
  T&& operator*() && noexcept { return std::move(**this); }
  T* operator->() noexcept { return &**this; }
  const T* operator->() const noexcept { return &**this; }

  /// Unchecked: there must be an error.
  const Error& error() const noexcept { return *std::get_if<1>(&state_); }

 private:
  void throw_if_error() const {
    if (!has_value()) throw_error(error());
  }

  std::variant<T, Error> state_;
};

/// Success or an `Error`.
template <>
class [[nodiscard]] Result<void> {
 public:
  Result() noexcept = default;
  Result(Error error) noexcept : error_(std::move(error)) {}

  bool has_value() const noexcept { return error_.detail_ == nullptr; }
  explicit operator bool() const noexcept { return has_value(); }
  bool is(Errc code) const noexcept { return !has_value() && error_ == code; }
  bool call_again() const noexcept { return !has_value() && error_.call_again(); }
  void value() const {
    if (!has_value()) throw_error(error_);
  }
  const Error& error() const noexcept { return error_; }

 private:
  Error error_;
};

}  // namespace hawser
