// Handles, and the text of addresses and options.

#include <cstdlib>

#include "fuzz/target.hpp"
#include "link/settings.hpp"
#include "support/forged.hpp"

namespace hawser::fuzz {
namespace {

void parse_handle(Input& input) {
  const std::string_view bytes = input.take();
  const auto handle = RemoteHandle::parse(bytes);
  if (!succeeded(handle)) return;
  insist(std::ranges::equal(handle->bytes().span(), ConstBytes(bytes).span()), "a handle keeps its bytes");
  insist(!RemoteHandle::parse(bytes.substr(0, bytes.size() - 8)), "a handle that is cut short is refused");
}

std::vector<Seed> handle_seeds() {
  std::vector<Seed> seeds;
  for (const link::Key& key : {link::Key(), link::Key{{1, 2, 3, 4}}}) {
    const RemoteHandle handle = test::forged_handle(7, {1, key}, 4096, Access::read);
    const ConstBytes bytes = handle.bytes();
    seeds.push_back({{reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
  }
  return seeds;
}

constexpr std::array variables{
    "HAWSER_TRANSPORT",       "HAWSER_WINDOW",         "HAWSER_QUEUE_DEPTH", "HAWSER_MAX_MESSAGE",
    "HAWSER_CONNECT_TIMEOUT", "HAWSER_KEEPALIVE",      "HAWSER_LINGER",      "HAWSER_SPIN",
    "HAWSER_DEVICE",          "HAWSER_SOURCE_ADDRESS", "HAWSER_TOS",         "HAWSER_REMOTE_DEVICE",
    "HAWSER_BACKLOG",         "HAWSER_REUSE_PORT",     "HAWSER_RDMA_CM"};

void parse_option(const char* variable, std::string_view value) {
  // Not setenv, which keeps every value for ever.
  std::string entry = std::string(variable).append("=").append(value);
  putenv(entry.data());
  const auto settings = link::Settings::resolve({});
  unsetenv(variable);
  if (!succeeded(settings)) return;
  const std::size_t window = settings->window.value_or(link::default_window);
  insist(window >= link::min_window && window <= link::max_window && settings->backlog > 0 &&
             settings->connect_timeout.count() > 0 && settings->transports != Transports(),
         "settings are within their limits");
}

// No name is ever looked up.
void parse_words(Input& input) {
  const char* variable = variables[input.fixed() % variables.size()];
  const std::string_view words = input.take();
  parse_option(variable, words);
  insist_printable(printable(words));
  succeeded(parse_size(words));
  succeeded(Transports::parse(words));
  if (const auto time = parse_duration(words); succeeded(time))
    insist(time->count() >= 0, "no time is negative");
  if (const auto endpoint = Endpoint::parse(words); succeeded(endpoint))
    insist_printable(endpoint->to_string());
  if (const auto address = Address::from_ip(words, 7000); succeeded(address)) {
    insist(words.find('\0') == std::string_view::npos, "all of an address is read");
    const Endpoint again = Endpoint::parse(address->to_string()).value();
    insist(Address::from_ip(again.host, again.port).value() == *address, "an address survives being printed");
  }
}

std::vector<Seed> word_seeds() {
  std::vector<Seed> seeds;
  for (const char* words : {"shm, rdma,tcp", "1.5 MiB", "0x80", "2GB", "250 ms", "1e3h", "yes", "node7:7000",
                            "[fd00::7]:1", "10.0.0.7", "fe80::1%1", "::ffff:10.0.0.7", "*:0"}) {
    seeds.push_back({static_cast<char>(seeds.size()) + std::string(words)});
  }
  return seeds;
}

}  // namespace

const Target handles{"handles", parse_handle, handle_seeds};
const Target text{"text", parse_words, word_seeds};

}  // namespace hawser::fuzz
