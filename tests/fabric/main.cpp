#include <cstdio>
#include <filesystem>

#include "support/program.hpp"
#include "support/target.hpp"

int main(int count, char** arguments) {
  if (hawser::test::target().peer.empty() || !std::filesystem::exists("/run/job/2.up")) {
    std::fputs("These tests break the network, so they run only in guests: see docs/testing.md\n", stderr);
    return 2;
  }
  return hawser::test::run_with_peers(count, arguments);
}
