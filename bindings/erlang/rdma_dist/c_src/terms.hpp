#pragma once

#include <ei.h>
#include <erl_driver.h>

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include <hawser/address.hpp>
#include <hawser/result.hpp>

// The terms that pass between rdma_port.erl and the driver.

namespace rdma_drv {

/// Reads the argument of `erlang:port_call` from left to right. Throws where it is not what was asked for.
class Request {
 public:
  explicit Request(const char* bytes);

  int tuple();
  int map();
  std::string atom();
  std::string binary();
  std::int64_t integer();

 private:
  const char* bytes_;
  int index_ = 0;
};

/// Builds the result of `erlang:port_call` from left to right.
class Reply {
 public:
  Reply();
  Reply(const Reply&) = delete;
  Reply& operator=(const Reply&) = delete;
  ~Reply();

  Reply& tuple(int arity);
  Reply& map(int pairs);
  Reply& atom(std::string_view name);
  Reply& binary(std::string_view bytes);
  Reply& integer(std::uint64_t value);
  /// `{ok, Ip, Port}`, with the address as text.
  void address(const hawser::Address& value);
  /// `{error, Reason}`.
  void refusal(std::string_view reason);
  /// `ok`, or `{error, Posix, Sentence}`.
  void outcome(const hawser::Result<void>& result);

  std::string_view bytes() const { return {buffer_.buff, static_cast<std::size_t>(buffer_.index)}; }

 private:
  ei_x_buff buffer_{};
};

/// Part of a message to a process, in the driver interface's postfix form.
using Term = std::initializer_list<ErlDrvTermData>;

/// Sends the one term that the parts make together.
void mail(ErlDrvPort port, ErlDrvTermData process, std::initializer_list<Term> parts);

inline ErlDrvTermData word(const void* pointer) { return reinterpret_cast<ErlDrvTermData>(pointer); }
inline ErlDrvTermData make_atom(const char* name) { return driver_mk_atom(const_cast<char*>(name)); }
inline const char* posix_name(const hawser::Error& error) { return erl_errno_id(error.code().value()); }

}  // namespace rdma_drv
