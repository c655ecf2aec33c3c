#include "peers/raw_peer.hpp"
#include "support/program.hpp"

namespace {

class Taps : public testing::Environment {
  void SetUp() override { hawser::test::NoticeTap::install(); }
};

}  // namespace

int main(int count, char** arguments) {
  testing::AddGlobalTestEnvironment(new Taps);
  return hawser::test::run_with_peers(count, arguments);
}
