#include "support/peer.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <map>

#include "support/traffic.hpp"

namespace hawser::test {
namespace {

Address supervisor_address;
/// The first connection to a supervisor carries nothing: its end is the end of the run.
Socket lifeline;

std::map<std::string, Script>& scripts() {
  static std::map<std::string, Script> by_name;
  return by_name;
}

[[noreturn]] void perform(const std::string& name, Stage stage, const Socket& test) {
  try {
    scripts().at(name)(stage);
  } catch (const std::exception& failure) {
    test.write(std::string("failed: ") + failure.what() + "\n");
    _exit(1);
  }
  // With exit handlers, as a program would: the library and the sanitizers have their say there.
  std::exit(0);
}

std::string obey(const std::string& command, pid_t& peer) {
  if (peer == 0) return "failed: it has ended already";
  const std::map<std::string, int> signals{
      {"stop", SIGSTOP}, {"resume", SIGCONT}, {"kill", SIGKILL}, {"mourn", 0}, {"join", 0}};
  kill(peer, signals.at(command));
  if (command == "resume") return "done ";
  int status = 0;
  waitpid(peer, &status, WUNTRACED);
  if (WIFSTOPPED(status)) return "done ";
  peer = 0;
  if (status == (command == "join" ? 0 : SIGKILL) && command != "stop") return "done ";
  if (WIFSIGNALED(status)) return std::string("failed: ") + strsignal(WTERMSIG(status));
  return "failed: it exited with " + std::to_string(WEXITSTATUS(status));
}

/// Starts one peer, and passes the test's cues and orders to it.
[[noreturn]] void mind(const Socket& test) {
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "socketpair works");
  const Socket cues_in(ends[0]);
  const Socket cues_out(ends[1]);
  const std::string name = test.read_line();
  pid_t peer = fork_dependant();
  if (peer == 0) perform(name, Stage(test, cues_in), test);
  for (std::string line = test.read_line(); !line.empty(); line = test.read_line()) {
    line.starts_with("cue ") ? cues_out.write(line.substr(4) + "\n") : test.write(obey(line, peer) + "\n");
  }
  if (peer != 0) obey("kill", peer);
  _exit(0);
}

}  // namespace

pid_t fork_dependant() {
  const pid_t child = fork();
  require(child >= 0, "fork works");
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return child;
}

void supervise(const Socket& listener) {
  payload(0, 0);  // Made once, for all peers.
  std::signal(SIGCHLD, SIG_IGN);
  const Socket run = listener.accept();
  std::array<pollfd, 2> watched{{{run.get(), POLLIN, 0}, {listener.get(), POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), -1) > 0 && watched[0].revents == 0) {
    const Socket test = listener.accept();
    if (fork_dependant() == 0) mind(test);
  }
}

void start_supervisor() {
  payload(0, 0);
  if (target().peer.empty()) {
    const Socket listener = Socket::listening(must(Address::from_ip("127.0.0.1")));
    supervisor_address = listener.address();
    if (fork_dependant() == 0) {
      supervise(listener);
      _exit(0);
    }
  } else {
    supervisor_address = must(must(Endpoint::parse(target().peer)).resolve()).front();
  }
  lifeline = Socket::connected(supervisor_address);
}

Connection Stage::connect(const Options& options, Where where) {
  return checked(hawser::connect(cues_.read_line(), on_target(options)), where);
}

Connection Stage::accept(const Options& options, Where where) {
  Listener listener = open_listener(options, where);
  test_.write("address " + listener.local_address().to_string() + "\n");
  return checked(listener.accept(), where);
}

void Stage::say(std::uint64_t number) { test_.write("number " + std::to_string(number) + "\n"); }

std::uint64_t Stage::await_cue() { return std::stoull(cues_.read_line()); }

const char* Peer::enrol(const char* name, Script script) {
  scripts()[name] = script;
  return name;
}

Peer::Peer(const char* name) : line_(Socket::connected(supervisor_address)) {
  line_.write(std::string(name) + "\n");
}

Connection Peer::accept(const Options& options, Where where) {
  Listener listener = open_listener(options, where);
  line_.write("cue " + listener.local_address().to_string() + "\n");
  auto connection = listener.accept(patience);
  if (!connection) answer("the reason", where);
  return checked(std::move(connection), where);
}

Connection Peer::connect(const Options& options, Where where) {
  return checked(hawser::connect(answer("address ", where), on_target(options)), where);
}

std::uint64_t Peer::hear(Where where) {
  if (early_.empty()) return std::stoull(answer("number ", where));
  const std::uint64_t number = std::stoull(early_.front());
  early_.erase(early_.begin());
  return number;
}

void Peer::cue(std::uint64_t number) { line_.write("cue " + std::to_string(number) + "\n"); }

void Peer::order(const std::string& command, Where where) {
  line_.write(command + "\n");
  answer("done ", where);
}

std::string Peer::answer(std::string_view kind, Where where) {
  const auto next_line = [&] {
    require(readable(line_.get(), 3 * patience), "the peer answers", where);
    return line_.read_line();
  };
  std::string line = next_line();
  // The peer and its supervisor share the line, so a number can overtake the answer to an order.
  for (; kind != "number " && line.starts_with("number "); line = next_line())
    early_.push_back(line.substr(7));
  if (!line.starts_with(kind)) fail("the peer says \"" + line + "\"", where);
  return line.substr(kind.size());
}

}  // namespace hawser::test
