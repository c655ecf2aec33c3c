#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>

#include "support/checks.hpp"

namespace hawser::test {

/// What the suite is pointed at. docs/testing.md describes the variables.
struct Target {
  Transport transport = Transport::shm;  ///< HAWSER_TEST_TRANSPORT
  std::string host = "127.0.0.1";        ///< HAWSER_TEST_HOST
  std::string fabric;                    ///< HAWSER_TEST_FABRIC
  std::string peer;                      ///< HAWSER_TEST_PEER
  std::string cut_link;                  ///< HAWSER_TEST_CUT
  std::string mend_link;                 ///< HAWSER_TEST_MEND
  bool emulated = false;                 ///< HAWSER_TEST_EMULATED
  std::uint64_t seed = 1;                ///< HAWSER_TEST_SEED
};
const Target& target();

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

/// How long a test waits for something that must happen.
inline constexpr std::chrono::seconds patience{20};
inline constexpr std::size_t smallest_window = 4 << 10;

/// `count`, or a tenth of it under emulation.
std::size_t scaled(std::size_t count);
/// Whether HAWSER_TEST_LONG is 1, as under `make soak`.
bool long_form();
/// `in_short` or, in the long form, `in_long`.
std::size_t rounds(std::size_t in_short, std::size_t in_long);

/// `options`, restricted to the transport under test unless they name transports.
Options on_target(Options options = {});
/// "HOST:PORT" on the host under test.
std::string host_port(std::uint16_t port);
/// The connection, which has to be on the transport under test.
Connection checked(Result<Connection> connection, Where where = Where::current());

Listener open_listener(const Options& options = {}, Where where = Where::current());
Connection dial(const Listener& listener, const Options& options = {}, Where where = Where::current());

/// Both ends of one connection.
struct Pair {
  explicit Pair(const Options& both = {}) : Pair(both, both) {}
  Pair(const Options& of_client, const Options& of_server);

  /// Runs each job on a thread of its own. The first to fail aborts both ends, so that none is left waiting.
  void together(std::initializer_list<std::function<void()>> jobs);

  Connection client;
  Connection server;
};

/// Runs each job on a thread of its own, and throws the first failure once all have ended.
void together(std::initializer_list<std::function<void()>> jobs,
              const std::function<void()>& on_failure = {});

/// Sets an environment variable for as long as it lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace hawser::test
