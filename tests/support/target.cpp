#include "support/target.hpp"

#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

namespace hawser::test {
namespace {

std::string variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : otherwise;
}

Transport named_transport(const std::string& name) {
  for (const Transport transport : {Transport::shm, Transport::rdma, Transport::tcp}) {
    if (name == to_string(transport)) return transport;
  }
  fail("HAWSER_TEST_TRANSPORT must be shm, rdma or tcp");
}

}  // namespace

const Target& target() {
  static const Target chosen{.transport = named_transport(variable("HAWSER_TEST_TRANSPORT", "shm")),
                             .host = variable("HAWSER_TEST_HOST", "127.0.0.1"),
                             .fabric = variable("HAWSER_TEST_FABRIC"),
                             .peer = variable("HAWSER_TEST_PEER"),
                             .cut_link = variable("HAWSER_TEST_CUT"),
                             .mend_link = variable("HAWSER_TEST_MEND"),
                             .emulated = variable("HAWSER_TEST_EMULATED") == "1",
                             .seed = std::stoull(variable("HAWSER_TEST_SEED", "1"))};
  return chosen;
}

std::size_t scaled(std::size_t count) { return target().emulated ? (count + 9) / 10 : count; }

bool long_form() { return variable("HAWSER_TEST_LONG") == "1"; }

std::size_t rounds(std::size_t in_short, std::size_t in_long) { return long_form() ? in_long : in_short; }

Options on_target(Options options) {
  if (!options.transports) options.transports = target().transport;
  return options;
}

std::string host_port(std::uint16_t port) { return Endpoint{target().host, port}.to_string(); }

Connection checked(Result<Connection> connection, Where where) {
  Connection made = must(std::move(connection), where);
  const Path& path = made.path();
  if (path.transport != target().transport || (!target().fabric.empty() && path.fabric != target().fabric)) {
    fail("got the wrong path: " + path.fabric + " " + path.to_string(), where);
  }
  return made;
}

Listener open_listener(const Options& options, Where where) {
  return must(listen(host_port(0), on_target(options)), where);
}

Connection dial(const Listener& listener, const Options& options, Where where) {
  return checked(connect(host_port(listener.local_address().port()), on_target(options)), where);
}

Pair::Pair(const Options& of_client, const Options& of_server) {
  Listener listener = open_listener(of_server);
  client = dial(listener, of_client);
  server = checked(listener.accept());
}

void Pair::together(std::initializer_list<std::function<void()>> jobs) {
  test::together(jobs, [this] {
    client.abort();
    server.abort();
  });
}

void together(std::initializer_list<std::function<void()>> jobs, const std::function<void()>& on_failure) {
  std::once_flag first;
  std::exception_ptr failure;
  const auto guarded = [&](const std::function<void()>& job) {
    try {
      job();
    } catch (const std::exception&) {
      std::call_once(first, [&] { failure = std::current_exception(); });
      if (on_failure) on_failure();
    }
  };
  std::vector<std::thread> threads;
  for (const auto& job : jobs) threads.emplace_back(guarded, job);
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

Variable::Variable(const char* name, const std::string& value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  setenv(name, value.c_str(), 1);
}

Variable::~Variable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

}  // namespace hawser::test
