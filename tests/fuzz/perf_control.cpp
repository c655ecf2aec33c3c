// The benchmark's control protocol: a real Control reads what the input says, in the order that it says.

#include "common/failure.hpp"
#include "fuzz/target.hpp"
#include "perf/protocol/control.hpp"
#include "perf/protocol/messages.hpp"
#include "perf/protocol/socket.hpp"

namespace hawser::fuzz {
namespace {

namespace perf = cli::perf;

enum class Read : std::uint8_t { request, note, results, host, port, extension, mark, heartbeats, count };

void check_limits(const perf::Settings& settings) {
  for (const perf::ParameterInfo& parameter : perf::all_parameters()) perf::check_limit(parameter, settings);
}

void read_message(perf::Control& control, Read what) {
  switch (what) {
    case Read::request: {
      const std::string bytes = control.receive(perf::Request::size, "request");
      perf::Request::check_version(bytes);
      const std::string again = perf::Request::decode(bytes).encode();
      insist(again.size() == bytes.size(), "a request has one size");
      return check_limits(perf::Request::decode(again).settings);
    }
    case Read::note: {
      const perf::Note note = control.receive_note("note");
      insist(perf::Note::decode(note.encode()).encode() == note.encode(), "a note survives being encoded");
      return check_limits(perf::to_settings(note));
    }
    case Read::results: {
      const auto results = perf::Results::decode(control.receive(perf::Results::size, "results"));
      return insist(results.seconds() >= 0, "a test takes no negative time");
    }
    case Read::host: {
      const auto host = perf::Host::decode(control.receive(perf::Host::size, "configuration"));
      return insist_printable(host.node + host.cpu + host.os + host.qperf);
    }
    case Read::port:
      return insist(control.receive_port() != 0, "no server is on port 0");
    case Read::extension:
      return void(control.accept(perf::extension_accepted, "acceptance"));
    case Read::mark:
      return control.expect(perf::before_test);
    default:
      control.heard_from_peer();
  }
}

// Over TCP, for its urgent data.
void converse(Input& input) {
  static const cli::Descriptor listener = perf::listen_on({"127.0.0.1", 0});
  const Address address = perf::local_address(listener);
  const cli::Descriptor theirs = perf::open_socket(address);
  perf::connect_to(theirs, address, forever);
  const linger leave_no_trace{1, 0};
  setsockopt(theirs.get(), SOL_SOCKET, SO_LINGER, &leave_no_trace, sizeof leave_no_trace);
  cli::wait_for(listener.get(), POLLIN);
  cli::Descriptor ours(cli::checked(accept(listener.get(), nullptr, nullptr), "accept"));
  setsockopt(ours.get(), SOL_SOCKET, SO_LINGER, &leave_no_trace, sizeof leave_no_trace);
  perf::Control control(std::move(ours), perf::Side::server, std::chrono::seconds(60), false);

  const std::string_view reads = input.text();
  write_what_fits(theirs.get(), input.text());
  if (!input.empty()) send(theirs.get(), "?", 1, MSG_OOB);
  write_what_fits(theirs.get(), input.take());
  shutdown(theirs.get(), SHUT_WR);
  try {
    for (const unsigned char what : reads)
      read_message(control, static_cast<Read>(what % unsigned(Read::count)));
  } catch (const Exception& failure) {
    insist_printable(failure.what());
  }
}

std::vector<Seed> conversation_seeds() {
  const auto framed = [](const perf::Note& note) {
    perf::Packer length;
    length.put(static_cast<std::uint32_t>(note.encode().size()));
    return std::move(length).padded_to(4) + note.encode();
  };
  const auto seed = [](std::initializer_list<Read> reads, const std::string& stream) {
    return Seed().text({reinterpret_cast<const char*>(reads.begin()), reads.size()}).text(stream);
  };
  const std::string heartbeat = framed(perf::Note().set("alive", ""));
  return {seed({Read::request, Read::note},
               perf::Request{.offers_extension = true}.encode() + framed(perf::to_note({}))),
          seed({Read::extension, Read::port, Read::mark},
               std::string(perf::extension_accepted).append("\1\2\0\0", 4).append(perf::before_test)),
          seed({Read::results, Read::host}, perf::Results{2, 100}.encode() + perf::Host{"node7"}.encode()),
          seed({Read::heartbeats, Read::note}, heartbeat + heartbeat + framed(perf::Note().set("time", 1))),
          seed({Read::request}, "cut").text("not supported: this")};
}

}  // namespace

const Target perf_control{"perf-control", converse, conversation_seeds};

}  // namespace hawser::fuzz
