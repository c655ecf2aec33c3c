#include "support/program.hpp"

#include <unistd.h>

#include <csignal>

#include "support/suite.hpp"

// The fork tests start threads in the child of a process that has some.
extern "C" const char* __tsan_default_options() {
  return "die_after_fork=0 halt_on_error=1 atexit_sleep_ms=0";
}

namespace hawser::test {
namespace {

/// Most calls in the suite wait for ever, since a deadline would hide a lost wake-up. This ends a hang.
class Watchdog : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    report = std::string("[   HUNG   ] ") + test.test_suite_name() + "." + test.name() + "\n";
    std::signal(SIGALRM, [](int) { _exit(write(STDERR_FILENO, report.data(), report.size()) > 0 ? 1 : 2); });
    alarm((target().emulated ? 240 : 120) * (long_form() ? 10 : 1));
  }
  void OnTestEnd(const testing::TestInfo& /*test*/) override { alarm(0); }

  static inline std::string report;
};

}  // namespace

int run_with_peers(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  if (count == 2 && std::string_view(arguments[1]) == "--serve-peers") {
    supervise(Socket::listening(must(must(Endpoint::parse(target().peer)).resolve()).front()));
    return 0;
  }
  if (count != 1) {
    std::fprintf(stderr, "usage: %s [GoogleTest options | --serve-peers]\n", arguments[0]);
    return 2;
  }
  start_supervisor();
  testing::UnitTest::GetInstance()->listeners().Append(new Watchdog);
  return RUN_ALL_TESTS();
}

}  // namespace hawser::test
