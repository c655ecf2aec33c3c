#include "perf/server/visit.hpp"

#include <csignal>

#include <hawser/text.hpp>

#include "common/failure.hpp"
#include "common/print.hpp"
#include "perf/measure/machine.hpp"
#include "perf/protocol/socket.hpp"
#include "perf/session.hpp"

namespace hawser::cli::perf {
namespace {

using namespace std::chrono_literals;

Session read_request(Control& control) {
  const Deadline end = Deadline::after(control.timeout());
  std::string bytes = control.receive(Request::version_size, "request version", end);
  Request::check_version(bytes);
  bytes += control.receive(Request::size - Request::version_size, "request", end);
  const Request request = Request::decode(bytes);
  if (!request.offers_extension) {
    const Test* test = find_test(request.index);
    if (test == nullptr) fail(Errc::invalid_argument, "bad request index: {}", request.index);
    return {control, *test, request.settings};
  }
  control.send(extension_accepted, "acceptance of the extension");
  const Note wishes = control.receive_note("settings");
  const Test* test = find_test(wishes.text("test"));
  if (test == nullptr) {
    fail(Errc::not_supported, "this server has no test {}; upgrade it",
         printable(wishes.text("test").substr(0, 64)));
  }
  return {control, *test, to_settings(wishes), true};
}

void check_quit(const Control& control, const ServerOptions& options) {
  const Address& client = control.peer_address();
  if (options.allow_quit || client.is_loopback() || same_host(client, control.local_address())) return;
  throw_error({std::errc::permission_denied,
               "quit from another host is refused; start the server with --allow_quit to permit it"});
}

/// Whether setting up takes something that clients who are waiting for their turn must not all hold.
bool is_demanding(const Test& test, const Settings& settings) {
  return settings.port != 0 || settings.parallel > 8 || test.footprint(settings) > 16 << 20;
}

/// Ends this process if it is still there long after every wait that it can meet has run out.
void set_watchdog(const Settings& settings) {
  const Duration longest = Duration(settings.time + settings.warmup + 10 * settings.timeout) + 2min;
  std::signal(SIGALRM, SIG_DFL);
  alarm(settings.time == 0 ? 0 : static_cast<unsigned>(longest / 1s));
}

void run_test(Session& session, const ServerOptions& options, const Turn& turn) {
  Control& control = session.control;
  const auto admit = [&](bool needs_turn) {
    alarm(0);
    if (needs_turn) {
      turn.take([&] {
        control.watch(-1, no_wait);
        if (session.extended) control.send(Note().set("busy", 1), "that the server is busy");
      });
    }
    set_watchdog(session.settings);
    if (session.extended) control.send(Note(), "the client's turn");
  };
  const Duration clients_timeout = control.timeout();
  session.take_turn = [&] {
    control.set_timeout(clients_timeout);
    admit(true);
  };
  session.end_turn = [&] { turn.release(); };
  const bool demanding = is_demanding(session.test, session.settings);
  // Others wait while this client sets up, so it is not for the client to say how long that may take.
  if (demanding) control.set_timeout(std::min(clients_timeout, options.timeout));
  admit(demanding);
  measure(session);
}

Visit converse(Control& control, const ServerOptions& options, const Turn& turn) {
  Session session = read_request(control);
  Settings& settings = session.settings;
  settings = without_unused(session.test, settings);
  // The client narrows the choice at its own end.
  if (!options.transport.empty()) settings.transport = options.transport;
  check_settings(session.test, settings);
  control.set_timeout(Duration(settings.timeout));
  if (settings.affinity != 0) run_on(settings.affinity - 1);

  if (session.test.kind == Kind::conf) {
    control.send(describe_host().encode(), "configuration");
  } else if (session.test.kind == Kind::quit) {
    check_quit(control, options);
    control.send(before_test, before_test);
    control.expect(before_test);
    return Visit::quit;
  } else {
    run_test(session, options, turn);
  }
  return Visit::ended;
}

}  // namespace

Visit serve_client(Descriptor socket, const ServerOptions& options, const Turn& turn) {
  std::optional<Control> control;
  try {
    control.emplace(std::move(socket), Side::server, options.timeout, options.debug);
    return converse(*control, options, turn);
  } catch (const std::exception& failure) {
    turn.release();
    if (!control) return Visit::ended;
    // Health probes and clients that go away are no news to an operator.
    const bool routine = dynamic_cast<const PeerFailure*>(&failure) != nullptr;
    if (options.debug || (options.log_errors && !routine)) {
      note(fmt::format("{}: {}", control->peer_address().to_string(), printable(failure.what())));
    }
    control->report(failure);
    return Visit::ended;
  }
}

}  // namespace hawser::cli::perf
