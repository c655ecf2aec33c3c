#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <thread>

#include <hawser/asio.hpp>

#if defined(HAWSER_BOOST_ASIO)
#include <boost/asio/io_context.hpp>
#else
#include <asio/io_context.hpp>
#endif

#include "support/target.hpp"
#include "support/traffic.hpp"

namespace hawser::test {

namespace net = async::net;
using async::Acceptor;
using async::ErrorCode;
using async::Stream;

/// What a handler was given.
struct Answer {
  auto handler() {
    return [this](ErrorCode given, std::size_t count = 0) {
      EXPECT_FALSE(code) << "called twice";
      code = given;
      size = count;
    };
  }

  std::optional<ErrorCode> code;
  std::size_t size = 0;
};

inline const ErrorCode success;
inline const ErrorCode cancelled = net::error::operation_aborted;

inline net::const_buffer view(ConstBytes bytes) { return {bytes.data(), bytes.size()}; }

/// Both ends of one connection on the transport under test, in one context.
class Ends : public testing::Test {
 protected:
  static constexpr std::size_t window = 64 << 10;

  Ends() : Ends(Pair(Options{.window = window})) {}

  /// Runs until there is no work left, so a lost wake-up or a leftover wait is a hang.
  void run() { io.restart(), io.run(); }
  /// Runs for long enough that whatever waits has fallen asleep.
  void doze() { io.restart(), io.run_for(30ms); }

  net::io_context io;
  Stream client;
  Stream server;

 private:
  explicit Ends(Pair pair) : client(io, std::move(pair.client)), server(io, std::move(pair.server)) {}
};

}  // namespace hawser::test
