#include "terms.hpp"

#include <algorithm>
#include <array>

namespace rdma_drv {
namespace {

void decoded(int status) {
  if (status != 0) throw std::invalid_argument("a malformed request");
}

void encoded(int status) {
  if (status != 0) throw std::bad_alloc();
}

}  // namespace

Request::Request(const char* bytes) : bytes_(bytes) { decoded(ei_decode_version(bytes_, &index_, nullptr)); }

int Request::tuple() {
  int arity = 0;
  decoded(ei_decode_tuple_header(bytes_, &index_, &arity));
  return arity;
}

int Request::map() {
  int pairs = 0;
  decoded(ei_decode_map_header(bytes_, &index_, &pairs));
  return pairs;
}

std::string Request::atom() {
  std::array<char, MAXATOMLEN> name;
  decoded(ei_decode_atom(bytes_, &index_, name.data()));
  return name.data();
}

std::string Request::binary() {
  int type = 0;
  int size = 0;
  decoded(ei_get_type(bytes_, &index_, &type, &size));
  std::string bytes(size, '\0');
  decoded(ei_decode_binary(bytes_, &index_, bytes.data(), nullptr));
  return bytes;
}

std::int64_t Request::integer() {
  long long value = 0;
  decoded(ei_decode_longlong(bytes_, &index_, &value));
  return value;
}

Reply::Reply() { encoded(ei_x_new_with_version(&buffer_)); }

Reply::~Reply() { ei_x_free(&buffer_); }

Reply& Reply::tuple(int arity) { return encoded(ei_x_encode_tuple_header(&buffer_, arity)), *this; }

Reply& Reply::map(int pairs) { return encoded(ei_x_encode_map_header(&buffer_, pairs)), *this; }

Reply& Reply::atom(std::string_view name) {
  return encoded(ei_x_encode_atom_len(&buffer_, name.data(), static_cast<int>(name.size()))), *this;
}

Reply& Reply::binary(std::string_view bytes) {
  return encoded(ei_x_encode_binary(&buffer_, bytes.data(), static_cast<int>(bytes.size()))), *this;
}

Reply& Reply::integer(std::uint64_t value) { return encoded(ei_x_encode_ulonglong(&buffer_, value)), *this; }

void Reply::address(const hawser::Address& value) {
  tuple(3).atom("ok").binary(value.ip()).integer(value.port());
}

void Reply::refusal(std::string_view reason) { tuple(2).atom("error").atom(reason); }

void Reply::outcome(const hawser::Result<void>& result) {
  if (result) {
    atom("ok");
  } else {
    tuple(3).atom("error").atom(posix_name(result.error())).binary(result.error().message());
  }
}

void mail(ErlDrvPort port, ErlDrvTermData process, std::initializer_list<Term> parts) {
  std::array<ErlDrvTermData, 32> words;
  std::size_t count = 0;
  for (const Term part : parts) {
    for (const ErlDrvTermData each : part) words.at(count++) = each;
  }
  erl_drv_send_term(driver_mk_port(port), process, words.data(), static_cast<int>(count));
}

}  // namespace rdma_drv
