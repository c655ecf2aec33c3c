#include <fmt/format.h>

#include <hawser/error.hpp>

namespace hawser {

Error::Error(Errc code, std::string message)
    : detail_(std::make_shared<const Detail>(Detail{code, std::move(message)})) {}

Error::Error(std::errc code, std::string message) : Error(static_cast<Errc>(code), std::move(message)) {}

Error Error::from_errno(std::string_view action, int number) {
  const char* remedy = number == EMFILE ? "; raise the limit with ulimit -n" : "";
  return {static_cast<Errc>(number),
          fmt::format("{}: {}{}", action, std::generic_category().message(number), remedy)};
}

// These details are never freed: other threads may still use them while the process exits.
Error Error::would_block() noexcept {
  static const auto* const detail = new Detail{Errc::would_block, "the call cannot finish without waiting"};
  return Error(*detail);
}

Error Error::yielded() noexcept {
  static const auto* const detail = new Detail{Errc::would_block, "the call has had its turn", true};
  return Error(*detail);
}

Error Error::interrupted() noexcept {
  static const auto* const detail = new Detail{Errc::interrupted, "the wait was interrupted"};
  return Error(*detail);
}

Error Error::timed_out() noexcept {
  static const auto* const detail = new Detail{Errc::timed_out, "the deadline passed"};
  return Error(*detail);
}

Error Error::within(std::string_view context) const {
  return {errc(), fmt::format("{}: {}", context, message())};
}

Exception::Exception(Error error) : std::system_error(error.code()), error_(std::move(error)) {}

void throw_error(const Error& error) { throw Exception(error); }

}  // namespace hawser
