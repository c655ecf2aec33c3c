#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <hawser/text.hpp>
#include <hawser/version.hpp>

#include "cat/command.hpp"
#include "common/failure.hpp"
#include "common/print.hpp"
#include "devices/command.hpp"
#include "doctor/command.hpp"
#include "perf/command.hpp"

namespace hawser::cli {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(Arguments);
};

constexpr Command commands[] = {
    {"cat", "join standard input and output to a connection", cat::command},
    {"perf", "measure latency, message rate and bandwidth", perf::command},
    {"devices", "list RDMA devices, their ports and addresses", devices::command},
    {"doctor", "say whether RDMA works, and what to fix", doctor::command},
};

constexpr std::string_view examples = R"(
Examples:
  hawser perf --self                        what each transport does on this machine
  hawser perf                               on node7: the benchmark server
  hawser perf node7 msg_lat msg_bw          elsewhere: two tests against it
  hawser cat -l 7000 </dev/null | tar x     on node7: receive a tree
  tar c dir | hawser cat node7:7000         elsewhere: send it

hawser COMMAND --help describes a command.
)";

std::string usage() {
  std::string text =
      "Usage: hawser COMMAND [ARGUMENTS]\n       hawser --help | --version\n\n"
      "Moves data over shared memory, RDMA or TCP, whichever is the fastest that works.\n\nCommands:\n";
  for (const Command& command : commands) text += fmt::format("  {:<9}{}\n", command.name, command.summary);
  return text.append(examples);
}

// A socket must not take the number of a closed standard stream. The stand-in is opened the wrong way
// round, so that using it fails as the closed one would have.
void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int dispatch(Arguments words) {
  const std::string_view program = words.empty() ? "" : words[0];
  if (program == "qperf" || program.ends_with("/qperf")) return perf::command_as_qperf(words);
  const std::string_view first = words.size() > 1 ? words[1] : "";
  const auto* command = std::ranges::find(commands, first, &Command::name);
  if (command != std::end(commands)) return command->run(words.subspan(1));
  if (first == "--help" || first == "-h" || first == "help") {
    print(usage());
  } else if (first == "--version" || first == "-V") {
    print(fmt::format("hawser {}\n", version()));
  } else {
    note(first.empty()
             ? usage()
             : fmt::format("hawser: \"{}\" is not a command; try: hawser --help", printable(first)));
    return usage_status;
  }
  return 0;
}

}  // namespace
}  // namespace hawser::cli

int main(int count, char** words) {
  using namespace hawser::cli;
  occupy_standard_streams();
  // Output that cannot be written is reported like any other failure.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return dispatch({words, static_cast<std::size_t>(count)});
  } catch (const std::exception& failure) {
    note(fmt::format("hawser: {}", failure.what()));
    return 1;
  }
}
