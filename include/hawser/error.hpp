#pragma once

#include <cerrno>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

namespace hawser {

/// The failures that programs usually tell apart. Each is an errno value, so it equals the matching
/// `std::errc`. A failure of the system keeps its own errno, named here or not.
enum class Errc : int {
  would_block = EAGAIN,     ///< A `no_wait` call cannot finish yet. Repeat it.
  timed_out = ETIMEDOUT,    ///< The call's deadline passed. The connection is still usable.
  interrupted = EINTR,      ///< An `Interrupter` ended the wait, which is as if its deadline had passed.
  end_of_stream = ENODATA,  ///< The peer ended its direction, and all of it has been read.
  connection_reset = ECONNRESET,       ///< The peer aborted, died or can no longer be reached.
  connection_refused = ECONNREFUSED,   ///< Nothing listens there.
  aborted = ECONNABORTED,              ///< This side aborted the connection.
  broken_pipe = EPIPE,                 ///< Sending has ended: we half-closed, or the peer closed.
  closed = EBADF,                      ///< The object is closed, moved from, or inherited over fork.
  message_too_large = EMSGSIZE,        ///< Larger than the receiver's `max_message`.
  buffer_too_small = EOVERFLOW,        ///< The message is intact; offer more room or take it in pieces.
  invalid_argument = EINVAL,           ///< The sentence says which.
  host_not_found = ENXIO,              ///< The name did not resolve.
  address_in_use = EADDRINUSE,         ///< Another listener has the port.
  no_transport = ENETUNREACH,          ///< None of the permitted transports works between the two ends.
  no_device = ENODEV,                  ///< No such RDMA device or port.
  out_of_memory = ENOMEM,              ///< Includes the limit on locked memory.
  not_supported = EOPNOTSUPP,          ///< The device or the peer cannot do this.
  out_of_range = ERANGE,               ///< Not within the Buffer or the exposed range.
  access_denied = EACCES,              ///< The handle does not carry that right.
  withdrawn = ECANCELED,               ///< The sender took the message back.
  too_late = EINPROGRESS,              ///< The receiver has named a destination, so the send goes on.
  exhausted = ENOBUFS,                 ///< Too many transfers are outstanding, or the pool is empty.
  protocol = EPROTO,                   ///< The peer sent something that Hawser never sends.
  version_mismatch = EPROTONOSUPPORT,  ///< The two ends share no protocol version.
};

/// A code, and a sentence that names the cause and, where known, the remedy. Copies share the sentence.
class Error {
 public:
  Error(Errc code, std::string message);
  Error(std::errc code, std::string message);

  /// Reads "`action`: the system's text for `number`", and the remedy if one is known.
  static Error from_errno(std::string_view action, int number = errno);
  /// These four never allocate. `yielded` is a `would_block` that says `call_again`.
  static Error would_block() noexcept;
  static Error yielded() noexcept;
  static Error timed_out() noexcept;
  static Error interrupted() noexcept;

  Errc errc() const noexcept { return detail_->code; }
  std::error_code code() const noexcept { return {static_cast<int>(errc()), std::generic_category()}; }
  const std::string& message() const noexcept { return detail_->message; }

  /// Tells the two meanings of `would_block` apart. True: the call has had its turn, so repeat it without
  /// waiting for the descriptor. False: the descriptor will have a new edge, so it is safe to sleep.
  bool call_again() const noexcept { return detail_->call_again; }

  /// The same code, reading "`context`: message".
  Error within(std::string_view context) const;

  friend bool operator==(const Error& error, Errc code) noexcept { return error.errc() == code; }
  friend bool operator==(const Error& error, std::errc code) noexcept { return error.code() == code; }

 private:
  template <class>
  friend class Result;
  struct Detail {
    Errc code;
    std::string message;
    bool call_again = false;
  };
  Error() noexcept = default;
  explicit Error(const Detail& immortal) noexcept : detail_(std::shared_ptr<void>(), &immortal) {}

  std::shared_ptr<const Detail> detail_;
};

/// What `Result::value()` throws. `what()` is the error's sentence.
class Exception : public std::system_error {
 public:
  explicit Exception(Error error);
  const char* what() const noexcept override { return error_.message().c_str(); }
  const Error& error() const noexcept { return error_; }

 private:
  Error error_;
};

[[noreturn]] void throw_error(const Error& error);

}  // namespace hawser
