#pragma once

#include <sys/types.h>

#include <typeinfo>

#include "support/socket.hpp"
#include "support/target.hpp"

// The other end of a connection, in a process that can be stopped and killed. Such processes are forked
// by a supervisor that has never started a thread, here or on another host. Tests that use one belong to a
// suite whose name begins with "Process".

namespace hawser::test {

/// A peer script's line to its test.
class Stage {
 public:
  Stage(const Socket& test, const Socket& cues) : test_(test), cues_(cues) {}

  /// Meets `Peer::accept`, and `Peer::connect`.
  Connection connect(const Options& options = {}, Where where = Where::current());
  Connection accept(const Options& options = {}, Where where = Where::current());

  /// Meets `Peer::hear`.
  void say(std::uint64_t number = 0);
  /// Waits for `Peer::cue`, without calling the library.
  std::uint64_t await_cue();

 private:
  const Socket& test_;
  const Socket& cues_;
};

using Script = void (*)(Stage&);

class Peer {
 public:
  /// Runs a lambda that captures nothing. The process is killed when the `Peer` is destroyed.
  template <class Lambda>
  explicit Peer(Lambda /*script*/) : Peer(enrolled<Lambda>) {}

  Connection accept(const Options& options = {}, Where where = Where::current());
  Connection connect(const Options& options = {}, Where where = Where::current());

  std::uint64_t hear(Where where = Where::current());
  void cue(std::uint64_t number = 0);

  /// Each returns once it has taken effect.
  void stop(Where where = Where::current()) { order("stop", where); }
  void resume(Where where = Where::current()) { order("resume", where); }
  void kill(Where where = Where::current()) { order("kill", where); }
  /// Waits for a SIGKILL that comes from elsewhere.
  void await_death(Where where = Where::current()) { order("mourn", where); }
  /// Waits for the process to exit, which it has to do with 0.
  void join(Where where = Where::current()) { order("join", where); }

 private:
  explicit Peer(const char* name);
  static const char* enrol(const char* name, Script script);
  // Set before main in every copy of the program, so the supervisor knows each script by name.
  template <class Lambda>
  static inline const char* const enrolled = enrol(typeid(Lambda).name(), Lambda{});

  void order(const std::string& command, Where where);
  std::string answer(std::string_view kind, Where where);

  Socket line_;
  std::vector<std::string> early_;
};

/// Forks a child that is killed when the calling thread ends.
pid_t fork_dependant();
/// Forks this run's supervisor, unless HAWSER_TEST_PEER names one. Due before any thread starts.
void start_supervisor();
/// Runs peers for a test program on another host, until that program ends.
void supervise(const Socket& listener);

}  // namespace hawser::test
