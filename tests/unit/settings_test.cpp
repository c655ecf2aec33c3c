#include "link/settings.hpp"

#include <algorithm>
#include <sstream>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

using link::Settings;

TEST(Settings, HaveTheDocumentedDefaults) {
  const Settings made = must(Settings::resolve({}));
  EXPECT_TRUE(made.transports == Transports::all() && !made.window && made.rdma_cm && !made.reuse_port);
  EXPECT_TRUE(made.queue_depth == 128 && made.backlog == 128 && made.max_message == 1 << 30);
  EXPECT_TRUE(made.connect_timeout == 10s && made.keepalive == 15s && made.linger == 10s &&
              made.spin == 50us);
}

TEST(Settings, EachHasAVariable) {
  const Variable variables[] = {{"HAWSER_TRANSPORT", "TCP"},
                                {"HAWSER_WINDOW", "1 MiB"},
                                {"HAWSER_QUEUE_DEPTH", " 64"},
                                {"HAWSER_MAX_MESSAGE", "8G"},
                                {"HAWSER_CONNECT_TIMEOUT", "2"},
                                {"HAWSER_KEEPALIVE", "0"},
                                {"HAWSER_LINGER", "1m"},
                                {"HAWSER_SPIN", "5us"},
                                {"HAWSER_SOURCE_ADDRESS", "10.0.0.7 "},
                                {"HAWSER_DEVICE", " mlx5_0:1"},
                                {"HAWSER_REMOTE_DEVICE", "mlx5_1"},
                                {"HAWSER_TOS", "0x68"},
                                {"HAWSER_BACKLOG", "7"},
                                {"HAWSER_REUSE_PORT", "Yes"},
                                {"HAWSER_RDMA_CM", "0"}};
  const Settings made = must(Settings::resolve({}));
  EXPECT_TRUE(made.transports == Transport::tcp && made.window == 1U << 20 && made.queue_depth == 64);
  EXPECT_TRUE(made.max_message == 8ULL << 30 && made.type_of_service == 0x68 && made.backlog == 7);
  EXPECT_TRUE(made.connect_timeout == 2s && made.keepalive == 0s && made.linger == 60s && made.spin == 5us);
  EXPECT_TRUE(made.reuse_port && !made.rdma_cm);
  EXPECT_EQ(made.source_address.ip() + " " + made.device + " " + made.remote_device,
            "10.0.0.7 mlx5_0:1 mlx5_1");
}

TEST(Settings, AnOptionOverridesEvenABadVariableAndABlankOneIsUnset) {
  const Variable bad("HAWSER_WINDOW", "huge");
  const Variable blank("HAWSER_LINGER", " ");
  const Settings made = must(Settings::resolve({.window = 8192}));
  EXPECT_TRUE(made.window == 8192U && made.linger == 10s);
}

TEST(Settings, ABadVariableIsNamed) {
  const std::pair<const char*, const char*> cases[] = {{"HAWSER_TRANSPORT", "udp"},
                                                       {"HAWSER_WINDOW", "4095"},
                                                       {"HAWSER_WINDOW", "2G"},
                                                       {"HAWSER_QUEUE_DEPTH", "7"},
                                                       {"HAWSER_QUEUE_DEPTH", "4294967304"},
                                                       {"HAWSER_MAX_MESSAGE", "0"},
                                                       {"HAWSER_CONNECT_TIMEOUT", "0"},
                                                       {"HAWSER_KEEPALIVE", "999ms"},
                                                       {"HAWSER_LINGER", "-1"},
                                                       {"HAWSER_TOS", "256"},
                                                       {"HAWSER_BACKLOG", "many"},
                                                       {"HAWSER_REUSE_PORT", "maybe"}};
  for (const auto& [name, value] : cases) {
    const Variable variable(name, value);
    require_mention(must_fail(Settings::resolve({}), Errc::invalid_argument), name);
  }
}

TEST(Settings, AnOptionsOwnNameIsItsVariable) {
  const std::string listing = must_fail(Options().set("none", ""), Errc::invalid_argument);
  std::istringstream names(listing.substr(listing.find("there are ") + 10));
  int count = 0;
  for (std::string name; std::getline(names >> std::ws, name, ','); ++count) {
    std::ranges::transform(name, name.begin(), [](char letter) { return std::toupper(letter); });
    name.insert(0, "HAWSER_");
    const Variable variable(name.c_str(), "?");
    for (const VariableFault& fault : check_environment()) EXPECT_FALSE(fault.ignored) << name;
  }
  EXPECT_GE(count, 17);
  const Variable variables[] = {{"HAWSER_TRANSPORTS", "tcp"}, {"HAWSER_TYPE_OF_SERVICE", "8"}};
  const Settings made = must(Settings::resolve({}));
  EXPECT_TRUE(made.transports == Transport::tcp && made.type_of_service == 8);
}

TEST(Settings, TwoSpellingsMustAgree) {
  const Variable agreeing[] = {{"HAWSER_TYPE_OF_SERVICE", "0x10"}, {"HAWSER_TOS", "16"}};
  EXPECT_EQ(must(Settings::resolve({})).type_of_service, 16);
  const Variable disagreeing[] = {{"HAWSER_TRANSPORTS", "tcp"}, {"HAWSER_TRANSPORT", "shm"}};
  require_mention(must_fail(Settings::resolve({}), Errc::invalid_argument),
                  "HAWSER_TRANSPORTS=tcp and HAWSER_TRANSPORT=shm");
  must(Settings::resolve({.transports = Transport::tcp}));
}

TEST(Settings, AnUnknownVariableIsNamedWithTheNearest) {
  const std::pair<const char*, const char*> cases[] = {{"HAWSER_WINDWO", "HAWSER_WINDOW"},
                                                       {"HAWSER_TIMEOUT", "HAWSER_CONNECT_TIMEOUT"},
                                                       {"HAWSER_spin", "HAWSER_SPIN"},
                                                       {"HAWSER_LOGGING", "HAWSER_LOG"}};
  for (const auto& [name, nearest] : cases) {
    const Variable variable(name, "1");
    const auto faults = check_environment();
    ASSERT_EQ(faults.size(), 1U);
    EXPECT_TRUE(faults[0].ignored && faults[0].name == name);
    EXPECT_TRUE(faults[0].message.ends_with(nearest)) << faults[0].message;
  }
}

TEST(Settings, TheProjectsOtherVariablesAndBlankOnesAreNoFault) {
  const Variable variables[] = {{"HAWSER_LOG", "0"},
                                {"HAWSER_INSTALL", "no"},
                                {"HAWSER_TEST_SEED", "1"},
                                {"HAWSER_FUZZ_TARGET", "records"},
                                {"HAWSER_NOTHING", " "}};
  EXPECT_TRUE(check_environment().empty());
}

TEST(Settings, EveryBadVariableIsFoundAtOnce) {
  const Variable variables[] = {
      {"HAWSER_WINDOW", "4KB"}, {"HAWSER_SOURCE_ADDRESS", "node7"}, {"HAWSER_TOS", "256"}};
  const auto faults = check_environment();
  ASSERT_EQ(faults.size(), 3U);
  EXPECT_EQ(faults[0].name + " " + faults[1].name + " " + faults[2].name,
            "HAWSER_WINDOW HAWSER_SOURCE_ADDRESS HAWSER_TOS");
  EXPECT_NE(faults[0].message.find("\"4KB\" is 4000 bytes"), std::string::npos);
  EXPECT_FALSE(std::ranges::any_of(faults, &VariableFault::ignored));
}

TEST(Settings, ABadOptionIsNamed) {
  const std::pair<Options, const char*> cases[] = {{{.transports = Transports()}, "transports"},
                                                   {{.window = 0}, "window"},
                                                   {{.queue_depth = 16385}, "queue_depth"},
                                                   {{.linger = -1s}, "linger"},
                                                   {{.spin = -1s}, "spin"},
                                                   {{.source_address = "node7"}, "source address"}};
  for (const auto& [options, name] : cases) {
    require_mention(must_fail(Settings::resolve(options), Errc::invalid_argument), name);
  }
}

TEST(Settings, ABadSourceAddressIsRefusedWhenItIsSet) {
  Options options;
  require_mention(must_fail(options.set("source_address", "node7"), Errc::invalid_argument), "node7");
  EXPECT_FALSE(options.source_address);
  must(options.set("source_address", " 127.0.0.2 "));
  EXPECT_EQ(must(Settings::resolve(options)).source_address.ip(), "127.0.0.2");
}

}  // namespace
}  // namespace hawser::test
