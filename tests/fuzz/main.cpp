#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "fuzz/target.hpp"
#include "service/task.hpp"

namespace hawser::fuzz {
namespace {

const Target* chosen = nullptr;

const Target& named_target(std::string_view name) {
  std::string names;
  for (const Target* target :
       {&hello_server, &hello_client, &records, &frames, &rings, &handles, &text, &perf_control}) {
    if (target->name == name) return *target;
    names.append(" ").append(target->name);
  }
  fmt::print(stderr, "HAWSER_FUZZ_TARGET must be one of:{}\n", names);
  std::exit(2);
}

void write_seeds(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  for (unsigned count = 0; const Seed& seed : chosen->seeds())
    std::ofstream(folder / fmt::format("seed-{}", ++count), std::ios::binary) << seed.bytes;
}

}  // namespace

void insist(bool holds, const char* what) {
  if (holds) return;
  fmt::print(stderr, "not true: {}\n", what);
  std::abort();
}

void insist_printable(std::string_view sentence) {
  insist(std::ranges::all_of(sentence, [](char letter) { return letter >= ' ' && letter <= '~'; }),
         "a sentence holds only printable text");
}

std::array<os::Descriptor, 2> socket_pair(int type) {
  std::array numbers{-1, -1};
  socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, numbers.data());
  const auto own = [](int number) {
    return os::Descriptor::open("socketpair", [=] { return number; }).value();
  };
  return {own(numbers[0]), own(numbers[1])};
}

void write_what_fits(int socket, std::string_view bytes) {
  send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace hawser::fuzz

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  using namespace hawser::fuzz;
  const char* name = std::getenv("HAWSER_FUZZ_TARGET");
  chosen = &named_target(name == nullptr ? "" : name);
  hawser::service::start().value();
  hawser::set_log_handler(insist_printable);
  if (const char* folder = std::getenv("HAWSER_FUZZ_SEEDS")) write_seeds(folder);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  hawser::fuzz::Input input({data, size});
  hawser::fuzz::chosen->run(input);
  return 0;
}
