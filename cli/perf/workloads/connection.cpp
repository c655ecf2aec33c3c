#include "perf/workloads/connection.hpp"

#include <hawser/connect.hpp>
#include <hawser/listener.hpp>

#include "common/failure.hpp"
#include "perf/measure/payloads.hpp"
#include "perf/protocol/socket.hpp"
#include "perf/workloads/loops.hpp"

namespace hawser::cli::perf {
namespace {

Connection accept_client(Session& session, const Options& options) {
  Control& control = session.control;
  const Address here = control.local_address().with_port(static_cast<std::uint16_t>(session.settings.port));
  Listener listener = listen(here.to_string(), options).value();
  control.send_port(listener.local_address().port());
  // The library's own limit on connecting leaves it time to pass over a transport that does not answer.
  const Deadline end = Deadline::after(control.timeout() + std::chrono::seconds(10));
  while (control.watch(listener.descriptor().value(), end)) {
    Result<Connection> client = listener.accept(no_wait);
    if (client.is(Errc::would_block)) continue;
    if (same_host(client.value().peer_address(), control.peer_address())) return std::move(*client);
    client->abort();
  }
  throw PeerFailure({Errc::timed_out, "the client did not connect to the data port"});
}

enum class Framing : bool { messages, stream };

/// One call of the public API for each message, and the receiver copies each one out.
template <Framing framing>
class ConnectionLane final : public Lane {
 public:
  explicit ConnectionLane(Session& session)
      : session_(session),
        memory_(session.settings.msg_size),
        payloads_(session, meter),
        connection_(open_connection(session)) {}

  void run() override { drive(*this, meter, session_); }
  void drain() override { drain_connection(connection_, session_); }
  void interrupt() noexcept override { connection_.abort(); }
  void finish() override { static_cast<void>(connection_.close(session_.control.timeout())); }

  bool send() {
    payloads_.prepare(message_);
    (framing == Framing::messages ? connection_.send(message_) : connection_.write(message_)).value();
    return true;
  }

  bool receive() {
    if constexpr (framing == Framing::messages) {
      if (connection_.receive(message_).value() != message_.size()) [[unlikely]]
        throw Corruption("a message arrived with the wrong size");
    } else {
      for (Bytes rest = message_; !rest.empty();) {
        const std::size_t count = connection_.read(rest).value();
        if (count == 0) [[unlikely]]
          fail(Errc::end_of_stream, "the peer closed the data connection");
        rest = rest.after(count);
      }
    }
    payloads_.inspect(message_);
    return true;
  }

 private:
  const Session& session_;
  PlainMemory memory_;
  Bytes message_ = memory_.bytes();
  Payloads payloads_;
  Connection connection_;
};

}  // namespace

Connection open_connection(Session& session) {
  const Settings& settings = session.settings;
  Options options;
  if (!settings.transport.empty()) options.transports = Transports::parse(settings.transport).value();
  if (!settings.id.empty()) options.device = settings.id;
  Control& control = session.control;
  Connection connection =
      session.is_client()
          ? connect(control.peer_address().with_port(control.receive_port()).to_string(), options).value()
          : accept_client(session, options);
  const Path& path = connection.path();
  session.medium = {std::string(to_string(path.transport)), path.device, path};
  return connection;
}

void drain_connection(Connection& connection, const Session& session) {
  if (session.test.flow != Flow::one_sided && connection.half_close()) {
    while (connection.discard()) {
    }
  }
  static_cast<void>(connection.flush());
}

std::unique_ptr<Lane> open_messages(Session& session) {
  return std::make_unique<ConnectionLane<Framing::messages>>(session);
}

std::unique_ptr<Lane> open_stream(Session& session) {
  return std::make_unique<ConnectionLane<Framing::stream>>(session);
}

}  // namespace hawser::cli::perf
