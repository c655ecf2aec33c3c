#pragma once

// What Boost.Beast looks up by argument to end a stream.

#include <boost/asio/compose.hpp>
#include <boost/beast/core/role.hpp>

#include <hawser/asio/stream.hpp>

namespace HAWSER_ASIO_NAMESPACE {

inline void beast_close_socket(Stream& stream) {
  ErrorCode ignored;
  stream.close(ignored);
}

namespace detail {

using Sink = std::array<char, 2048>;

struct Teardown {
  void operator()(auto& self) {
    ErrorCode ignored;  // The read that follows meets the same failure.
    stream.half_close(ignored);
    (*this)(self, {}, 0);
  }
  void operator()(auto& self, ErrorCode code, std::size_t /*discarded*/) {
    if (!code) return stream.async_read_some(net::buffer(*sink), std::move(self));
    if (code != net::error::eof) return self.complete(code);
    stream.async_close(std::move(self));
  }
  void operator()(auto& self, ErrorCode closed) { self.complete(closed); }

  Stream& stream;
  std::unique_ptr<Sink> sink = std::make_unique<Sink>();
};

}  // namespace detail

/// Ends a WebSocket. It reads to the end before it closes, so that the peer can still send its last frame.
inline void teardown(boost::beast::role_type /*role*/, Stream& stream, ErrorCode& code) {
  stream.half_close(code);
  detail::Sink sink;
  do {
    stream.read_some(net::buffer(sink), code);
  } while (!code);
  if (code == net::error::eof) stream.close(code);
}

template <class Handler>
void async_teardown(boost::beast::role_type /*role*/, Stream& stream, Handler&& handler) {
  net::async_compose<Handler, void(ErrorCode)>(detail::Teardown{stream}, handler, stream);
}

}  // namespace HAWSER_ASIO_NAMESPACE
