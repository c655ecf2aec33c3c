#include "cat/command.hpp"

#include <getopt.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include <hawser/connect.hpp>
#include <hawser/listener.hpp>
#include <hawser/text.hpp>

#include "cat/channel.hpp"
#include "cat/relay.hpp"
#include "common/failure.hpp"
#include "common/print.hpp"

namespace hawser::cli::cat {
namespace {

constexpr std::string_view help_text = R"(Usage: hawser cat [OPTIONS] HOST:PORT
       hawser cat [OPTIONS] -l [HOST:]PORT

Joins standard input and output to a connection, both directions at once. The end of standard input ends
one direction. The command exits when both have ended, and with 0 only if everything was delivered and
written out at both ends. Input from a terminal ends with the output, if that goes to a pipe or a file.

Options:
  -l, --listen          wait for one connection; port 0 picks a port and prints it
  -d, --no-input        send nothing, as with </dev/null
      --transport NAME  auto (the default), shm, rdma or tcp; or several, joined by commas
  -v, --verbose         show the transport and the totals, also when standard error is no terminal
  -q, --quiet           show only errors
  -h, --help            show this text

Examples:
  hawser cat -l 7000 | tar x            on node7: receive a tree
  tar c dir | hawser cat node7:7000     elsewhere: send it
)";

struct Request {
  std::string address;
  bool listen = false;
  bool quiet = false;
  RelayOptions relay{.announce = can_show_status(), .progress = can_show_status()};
};

std::optional<Request> parse(Arguments words) {
  constexpr int transport = 0x100;
  constexpr option known[] = {{"listen", optional_argument, nullptr, 'l'},
                              {"no-input", no_argument, nullptr, 'd'},
                              {"transport", required_argument, nullptr, transport},
                              {"verbose", no_argument, nullptr, 'v'},
                              {"quiet", no_argument, nullptr, 'q'},
                              {"help", no_argument, nullptr, 'h'},
                              {}};
  Request request;
  std::vector<std::string_view> rest;
  const int count = static_cast<int>(words.size());
  // The letters after the l of -lv, which getopt takes for its value.
  std::string_view bundled;
  const auto next_letter = [&]() -> int {
    if (bundled.empty()) return getopt_long(count, words.data(), ":l::dvqh", known, nullptr);
    optarg = nullptr;
    return std::exchange(bundled, bundled.substr(1)).front();
  };
  for (int letter = 0; (letter = next_letter()) != -1;) {
    switch (letter) {
      case 'l':
        request.listen = true;
        if (optarg == nullptr) break;
        if (const std::string_view value = optarg; value.find_first_of("0123456789") != std::string::npos) {
          rest.push_back(value.substr(value.starts_with('=') ? 1 : 0));
        } else if (value.find_first_not_of("ldvqh") != std::string::npos) {
          fail(Errc::invalid_argument, "{} holds neither an address nor options",
               printable(words[optind - 1]));
        } else {
          bundled = value;
        }
        break;
      case 'd':
        request.relay.read_input = false;
        break;
      case transport:
        request.relay.connection.transports = Transports::parse(optarg).value();
        break;
      case 'v':
        request.relay.announce = true;
        break;
      case 'q':
        request.quiet = true;
        request.relay.announce = request.relay.progress = false;
        break;
      case 'h':
        return std::nullopt;
      case ':':
        fail(Errc::invalid_argument, "{} needs a value", printable(words[optind - 1]));
      default:
        // getopt names the letter of a long option that was given a value.
        if (optopt != 0 && std::ranges::count(known, optopt, &option::val) != 0)
          fail(Errc::invalid_argument, "{}: that option takes no value", printable(words[optind - 1]));
        reject_option(optopt != 0 ? std::string{'-', static_cast<char>(optopt)} : words[optind - 1]);
    }
  }
  rest.insert(rest.end(), words.begin() + optind, words.end());
  if (rest.empty() || rest.size() > 2) fail(Errc::invalid_argument, "give one address, as HOST:PORT");
  request.address = rest[0];
  // As people are used to from netcat: HOST PORT.
  if (rest.size() == 2) {
    const bool bare_ipv6 = request.address.find(':') != std::string::npos && !request.address.ends_with(']');
    request.address =
        fmt::format("{}:{}", bare_ipv6 ? '[' + request.address + ']' : request.address, rest[1]);
  }
  Endpoint::parse(request.address).value();
  return request;
}

void tune(Options& options) {
  // The default window suits a program with thousands of connections. One that waits on disks and pipes
  // does better with more slack.
  if (std::getenv("HAWSER_WINDOW") == nullptr) options.window = 4 << 20;
  Channel::identify(options);
}

Connection open_connection(const Request& request) {
  if (!request.listen) return connect(request.address, request.relay.connection).value();

  Listener listener = listen(request.address, request.relay.connection).value();
  if (request.relay.announce || Endpoint::parse(request.address)->port == 0) {
    note("hawser cat: listening on " + listener.local_address().to_string());
  }
  return listener.accept().value();
}

int run(Request request) {
  if (!request.quiet) warn_of_unknown_variables();
  tune(request.relay.connection);
  try {
    relay(open_connection(request), request.relay);
    return 0;
  } catch (const Exception& failure) {
    note(fmt::format("hawser cat: {}", failure.what()));
    // A thread may still be blocked on standard input or output, where nothing can reach it.
    std::_Exit(1);
  }
}

}  // namespace

int command(Arguments words) { return parse_and_run(words, help_text, parse, run); }

std::string help() { return std::string(help_text); }

}  // namespace hawser::cli::cat
