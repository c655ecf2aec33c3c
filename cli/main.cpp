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
#include "manual/completion.hpp"
#include "manual/page.hpp"
#include "perf/command.hpp"
#include "perf/options/help.hpp"

namespace hawser::cli {
namespace {

std::string usage();

constexpr Command commands[] = {
    {"", "move data over shared memory, RDMA or TCP", nullptr, usage},
    {"cat", "join standard input and output to a connection", cat::command, cat::help},
    {"perf", "measure latency, message rate and bandwidth", perf::command, perf::whole_help},
    {"devices", "list RDMA devices, their ports and addresses", devices::command, devices::help},
    {"doctor", "say whether RDMA works, and what to fix", doctor::command, doctor::help},
};
constexpr const Command& program_itself = commands[0];

constexpr std::string_view overview = R"(Usage: hawser COMMAND [ARGUMENTS]
       hawser --help | --version

Moves data over shared memory, RDMA or TCP, whichever is the fastest that works.

Commands:
{}
Options:
  -h, --help     show this text
  -V, --version  show the version

Examples:
  hawser perf --self                        what each transport does on this machine
  hawser perf                               on node7: the benchmark server
  hawser perf node7 msg_lat msg_bw          elsewhere: two tests against it
  hawser cat -l 7000 | tar x                on node7: receive a tree
  tar c dir | hawser cat node7:7000         elsewhere: send it

hawser COMMAND --help describes a command.
)";

std::string usage() {
  std::string list;
  for (const Command& command : std::span(commands).subspan(1)) {
    list += fmt::format("  {:<9}{}\n", command.name, command.summary);
  }
  return fmt::format(overview, list);
}

const Command* find_command(std::string_view name) {
  const auto* found = std::ranges::find(commands, name, &Command::name);
  return found == std::end(commands) || found == &program_itself ? nullptr : found;
}

/// For the shells' scripts, which pass the words after the program's name. The last is being typed.
void complete(Arguments words) {
  const Command* command = words.size() == 1 ? &program_itself : find_command(words[0]);
  if (command == nullptr) return;
  print(manual::completions(command->help(), words.size() == 1 ? "" : words[words.size() - 2], words.back()));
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
  if (const Command* command = find_command(first)) return command->run(words.subspan(1));
  if (first == "--help" || first == "-h" || first == "help") {
    print(usage());
  } else if (first == "--version" || first == "-V") {
    print(fmt::format("hawser {}\n", version()));
  } else if (first == "--complete" && words.size() > 2) {
    complete(words.subspan(2));
  } else if (first == "--write-manual" && words.size() == 3) {
    manual::write_pages(commands, words[2]);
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
