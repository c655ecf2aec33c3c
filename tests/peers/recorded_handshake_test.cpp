#include "peers/recording.hpp"
#include "support/hello.hpp"

namespace hawser::test {
namespace {

/// A real client and a real server, with the test between their sockets.
class Handshake {
 public:
  explicit Handshake(const Options& options)
      : connecting{start(sockets_[0], Role::client, options), start(sockets_[1], Role::server, options)} {}

  /// The next message from that end has a preamble and these fields. Returns them.
  std::string pass(Role from, const std::string& fields, Where where = Where::current()) {
    const std::string message = read_message(sockets_[from == Role::client ? 0 : 1]);
    expect_recorded(message, "89 'HAWSER' 0a 0200 0200 ????0000 " + fields, where);
    sockets_[from == Role::client ? 1 : 0].write(message);
    return message.substr(fields_at);
  }

  void expect_connected() {
    for (Connecting& end : connecting) ends_.push_back(checked(end.finish()));
    if (target().transport != Transport::tcp) expect_working(ends_[0], ends_[1]);
    for (Connection& end : ends_) end.abort();
  }

 private:
  static Connecting start(Socket& ours, Role role, Options options) {
    options.allow_bypass = true;
    return must(start_adopt(join(ours).release(), role, options));
  }

  /// Both ports have five digits, so that a hello has one length.
  static Socket join(Socket& ours) {
    for (;;) {
      const Socket listening = Socket::listening(must(Address::from_ip("127.0.0.1")));
      Socket theirs = Socket::connected(listening.address());
      ours = listening.accept();
      if (std::min(ours.address().port(), theirs.address().port()) >= 10'000) return theirs;
    }
  }

  std::array<Socket, 2> sockets_;
  std::vector<Connection> ends_;

 public:
  std::array<Connecting, 2> connecting;
};

const std::string client_hello = "0100 0800 0100000000000000  0200 1000 ??*16 ";
const std::string server_hello = "0100 0800 0100000000000000 ";
const std::string limits = "0300 0800 0000004000000000  0400 0800 0000000000000000 ";
const std::string left_out = " 0800 3500 'left out by the transports option or HAWSER_TRANSPORT' ";
const std::string no_shm = "0500 4500  0600 0800 0000000000000000" + left_out;
const std::string no_rdma = "0500 4500  0600 0800 0100000000000000" + left_out;
const std::string no_tcp = "0500 4500  0600 0800 0200000000000000" + left_out;
const std::string shm_offer =
    "0500 5000  0600 0800 0000000000000000  0700 4000 "
    "0100 2400 ??*36  0200 0800 ??*8  0300 0800 0000040000000000 ";
const std::string tcp_offer =
    "0500 3400  0600 0800 0200000000000000  0700 2400 "
    "0100 0800 0000040000000000  0200 0800 0000800000000000  0300 0800 00d6117e03000000 ";
const std::string route =
    "0c00 0f00 '127.0.0.1:' ??*5  0d00 0f00 '127.0.0.1:' ??*5  0e00 2400 ??*36  0f00 0800 ??*8  1000 0000 "
    "1100 0800 0100000000000000";

TEST(TcpRecorded, Handshake) {
  Handshake handshake(on_target());
  handshake.pass(Role::client, client_hello + limits + no_shm + no_rdma + tcp_offer + route);
  handshake.pass(Role::server, server_hello + limits + no_shm + no_rdma + tcp_offer + route);
  handshake.pass(Role::client, "0100 0800 0200000000000000  0600 0800 0200000000000000  0900 0800 ???? 00*6");
  handshake.pass(Role::client, "0100 0800 0400000000000000  0600 0800 0200000000000000");
  handshake.pass(Role::server, "0100 0800 0500000000000000  0600 0800 0200000000000000");
  handshake.expect_connected();
}

TEST(ShmRecorded, Handshake) {
  Handshake handshake(on_target());
  handshake.pass(Role::client, client_hello + limits + shm_offer + no_rdma + no_tcp + route);
  handshake.pass(Role::server, server_hello + limits + shm_offer + no_rdma + no_tcp + route);
  handshake.pass(Role::client, "0100 0800 0200000000000000  0600 0800 0000000000000000  0900 0800 ???? 00*6");
  handshake.pass(Role::client,
                 "0100 0800 0300000000000000  0600 0800 0000000000000000  0a00 1400  0400 1000 ??*16");
  handshake.pass(Role::server, "0100 0800 0300000000000000  0600 0800 0000000000000000  0a00 0000");
  handshake.pass(Role::client, "0100 0800 0400000000000000  0600 0800 0000000000000000");
  handshake.pass(Role::server, "0100 0800 0500000000000000  0600 0800 0000000000000000");
  handshake.expect_connected();
}

const std::string rdma_port =
    "0100 0600 'sim0:1'  0200 0800 0000000000000000  0300 0800 00e8764817000000  0400 0800 0010000000000000 "
    "0500 0800 ???? 00*6  0600 1000 fe80 ??*14 ";
const std::string rdma_details =
    "0500 6c00  0100 0800 0010000000000000  0200 0800 0010000000000000  0300 0800 8000000000000000 "
    "0400 0800 ??*8  0500 0800 ??*4 00*4  0800 0800 ?? 00*7  0900 0800 ??*4 00*4 "
    "0600 0800 ??*4 00*4  0700 0800 ??*4 00*4";
const std::string rdma_step = "0100 0800 0300000000000000  0600 0800 0100000000000000 ";

std::string rdma_offer(const std::string& lengths_and_port, const std::string& remote_device) {
  return lengths_and_port + rdma_port + "0200 0800 0010000000000000  0300 0800 0000000000000000 " +
         remote_device;
}

/// Up to the client's first step.
void begin_rdma(Handshake& handshake) {
  const std::string offer =
      rdma_offer("0500 7e00  0600 0800 0100000000000000  0700 6e00  0100 4e00 ", "0400 0000 ");
  handshake.pass(Role::client, client_hello + limits + no_shm + offer + no_tcp + route);
  handshake.pass(Role::server, server_hello + limits + no_shm + offer + no_tcp + route);
  handshake.pass(Role::client, "0100 0800 0200000000000000  0600 0800 0100000000000000  0900 0800 ???? 00*6");
}

const std::string rdma_first_step = rdma_step +
                                    "0a00 2c01  0100 0800 0100000000000000  0200 0800 0100000000000000 " +
                                    "0300 4e00 " + rdma_port + "0400 4e00 " + rdma_port + rdma_details;
const Options one_port{.transports = Transport::rdma, .window = smallest_window, .device = "sim0"};

TEST(RdmaRecorded, Handshake) {
  Handshake handshake(one_port);
  begin_rdma(handshake);
  handshake.pass(Role::client, rdma_first_step);
  handshake.pass(
      Role::server,
      rdma_step + "0a00 8800  0100 0800 0200000000000000  0200 0800 0100000000000000 " + rdma_details);
  handshake.pass(Role::server,
                 rdma_step + "0a00 1800  0100 0800 0500000000000000  0200 0800 0100000000000000");
  handshake.pass(Role::client,
                 rdma_step + "0a00 1800  0100 0800 0400000000000000  0200 0800 0100000000000000");
  handshake.pass(Role::client, "0100 0800 0400000000000000  0600 0800 0100000000000000");
  handshake.pass(Role::server, "0100 0800 0500000000000000  0600 0800 0100000000000000");
  handshake.expect_connected();
}

// The real server is given a window that cannot be, by a test that plays its client. A real client is then
// given the server's words.
TEST(TcpRecorded, GivingUpAndRefusing) {
  const std::string preamble = "89 'HAWSER' 0a 0200 0200 ";
  const std::string give_up =
      preamble + "5800 0000  0100 0800 0600000000000000  0600 0800 0200000000000000 " +
      "0800 3000 'the peer' 27 's TCP window is not from 4 KiB to 1 GiB' " + "0b00 0800 0100000000000000";
  const Listener listener = open_listener();
  const Socket server = Socket::connected(listener.local_address());
  server.write(recorded(preamble + "4c00 0000 " + client_hello + limits +
                        "0500 1000  0600 0800 0200000000000000  0700 0000"));
  const std::string hello = read_message(server);
  server.write(recorded(
      preamble + "2400 0000  0100 0800 0200000000000000  0600 0800 0200000000000000  0900 0800 e803 00*6"));
  expect_recorded(read_message(server), give_up);

  Caller caller;
  caller.socket.write(hello + recorded(give_up));
  const std::string sentence = must_fail(caller.connecting.finish(), Errc::no_transport);
  require_mention(sentence, "not tcp: at the peer: the peer's TCP window");
  read_message(caller.socket);
  read_message(caller.socket);
  const std::string refusal = read_message(caller.socket);
  const std::string reason = sentence.substr(sentence.find("no transport works"));
  expect_recorded(refusal.substr(0, refusal.size() - reason.size()),
                  preamble + "????0000  0100 0800 0700000000000000  0800 ????");
  Caller refused;
  refused.socket.write(refusal);
  require_mention(must_fail(refused.connecting.finish(), Errc::no_transport), "the peer gave up: " + reason);
}

}  // namespace
}  // namespace hawser::test
