#pragma once

#include <array>
#include <concepts>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <hawser/asio/flavour.hpp>
#include <hawser/bytes.hpp>
#include <hawser/result.hpp>

namespace HAWSER_ASIO_NAMESPACE {

template <class T>
concept ConstBuffers = net::is_const_buffer_sequence<T>::value;
template <class T>
concept MutableBuffers = net::is_mutable_buffer_sequence<T>::value;

/// An executor, or a context such as an `io_context`.
struct RunsOn {
  template <std::convertible_to<net::any_io_executor> Executor>
  RunsOn(const Executor& given) : executor(given) {}
  template <std::derived_from<net::execution_context> Context>
  RunsOn(Context& context) : executor(context.get_executor()) {}

  net::any_io_executor executor;
};

/// The code that a socket would have given, which equals the matching `asio::error`.
inline ErrorCode to_error_code(const Error& error) {
  if (error == Errc::end_of_stream) return net::error::eof;
  return {static_cast<int>(error.errc()), net::error::get_system_category()};
}

namespace detail {

/// Keeps the sentence of an object's latest failure, for which an error code has no room.
class Failures {
 public:
  ErrorCode note(const Error& error) {
    const std::lock_guard lock(mutex_);
    latest_ = error;
    return to_error_code(error);
  }

  std::string sentence() const {
    const std::lock_guard lock(mutex_);
    return latest_ ? std::string() : latest_.error().message();
  }

  /// How a blocking call ends: by setting `code`, or by throwing if there is none.
  template <class T>
  T report(Result<T> result, ErrorCode* code) {
    const ErrorCode outcome = result ? ErrorCode() : note(result.error());
    if (code != nullptr) *code = outcome;
    if (result) return std::move(result).value();
    if (code == nullptr) throw SystemError(outcome, result.error().message());
    return T();
  }

 private:
  mutable std::mutex mutex_;
  Result<void> latest_;
};

/// Calls `use` with a buffer sequence as one `Part`, or as a span of them.
template <class Part, class Buffers>
auto with_parts(const Buffers& buffers, auto use) {
  using One = std::conditional_t<std::same_as<Part, Bytes>, net::mutable_buffer, net::const_buffer>;
  const auto to_part = [](const One& one) { return Part(one.data(), one.size()); };
  if constexpr (std::convertible_to<Buffers, One>) {
    return use(to_part(buffers));
  } else {
    auto next = net::buffer_sequence_begin(buffers);
    const auto end = net::buffer_sequence_end(buffers);
    std::array<Part, 32> few;
    std::size_t count = 0;
    for (; next != end && count < few.size(); ++next) few[count++] = to_part(*next);
    if (next == end) return use(std::span<const Part>(few.data(), count));
    std::vector<Part> many(few.begin(), few.end());
    for (; next != end; ++next) many.push_back(to_part(*next));
    return use(std::span<const Part>(many));
  }
}

/// The same, but always as a span.
template <class Part>
auto with_list(const auto& buffers, auto use) {
  return with_parts<Part>(buffers, [&](auto parts) {
    if constexpr (std::same_as<decltype(parts), Part>) {
      return use(std::span<const Part>(&parts, 1));
    } else {
      return use(parts);
    }
  });
}

}  // namespace detail
}  // namespace HAWSER_ASIO_NAMESPACE
