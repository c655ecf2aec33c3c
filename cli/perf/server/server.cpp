#include "perf/server/server.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <deque>
#include <thread>

#include "common/failure.hpp"
#include "common/print.hpp"
#include "perf/protocol/socket.hpp"
#include "perf/server/visit.hpp"

namespace hawser::cli::perf {
namespace {

constexpr std::size_t most_clients = 128;
constexpr int quit_status = 3;

/// Runs `work`, which returns an exit status, in a process that does not outlive this one.
template <class Work>
pid_t spawn(Work work) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  int status = 1;
  try {
    if (getppid() == parent) status = work();
  } catch (const std::exception& failure) {
    note(failure.what());
  }
  _exit(status);
}

Descriptor watch_children() {
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t ended{};
  sigaddset(&ended, SIGCHLD);
  sigprocmask(SIG_BLOCK, &ended, nullptr);
  return Descriptor(checked(signalfd(-1, &ended, SFD_CLOEXEC | SFD_NONBLOCK), "cannot create a signalfd"));
}

class Server {
 public:
  Server(Descriptor listener, const ServerOptions& options)
      : listener_(std::move(listener)), options_(options) {}

  void run() {
    while (reap()) {
      std::array<pollfd, 2> events{{{listener_.get(), POLLIN, 0}, {ended_.get(), POLLIN, 0}}};
      wait_for(events);
      if (events[0].revents != 0) admit();
    }
  }

 private:
  /// False once a client has asked to quit.
  bool reap() {
    for (signalfd_siginfo ignored{}; read(ended_.get(), &ignored, sizeof ignored) > 0;) {
    }
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      std::erase(children_, child);
      if (WIFEXITED(status) && WEXITSTATUS(status) == quit_status) return false;
    }
    return true;
  }

  void admit() {
    Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (client.get() < 0) {
      // A shortage of descriptors or memory leaves the listener readable.
      if (errno != EAGAIN && errno != ECONNABORTED)
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
      return;
    }
    if (children_.size() >= most_clients) dismiss_oldest();
    const pid_t child = spawn([&] {
      listener_ = Descriptor();
      return serve_client(std::move(client), options_, turn_) == Visit::quit ? quit_status : 0;
    });
    if (child > 0) children_.push_back(child);
  }

  // Turning the newcomer away instead would let silent connections lock everyone out.
  void dismiss_oldest() {
    const auto oldest = children_.begin() + (children_.front() == turn_.holder() ? 1 : 0);
    kill(*oldest, SIGKILL);
    children_.erase(oldest);
  }

  Descriptor listener_;
  const ServerOptions& options_;
  Descriptor ended_ = watch_children();
  Turn turn_;
  std::deque<pid_t> children_;
};

}  // namespace

void serve(Descriptor listener, const ServerOptions& options) { Server(std::move(listener), options).run(); }

PrivateServer::PrivateServer() {
  Descriptor listener = listen_on({"127.0.0.1", 0});
  port_ = local_address(listener).port();
  const pid_t child = spawn([&] {
    serve(std::move(listener), {.timeout = std::chrono::hours(1), .log_errors = false});
    return 0;
  });
  process_ = checked(child, "cannot start a server");
}

PrivateServer::~PrivateServer() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

void PrivateServer::run_on(const cpu_set_t& cpus) const {
  checked(sched_setaffinity(process_, sizeof cpus, &cpus), "cannot set the server's processor affinity");
}

}  // namespace hawser::cli::perf
