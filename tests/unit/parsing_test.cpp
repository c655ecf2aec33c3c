#include "support/suite.hpp"

namespace hawser::test {
namespace {

TEST(Endpoints, TakeWhatPeopleType) {
  const std::pair<const char*, const char*> cases[] = {{"node7:7000", "node7:7000"},
                                                       {" node7 : 7000\n", "node7:7000"},
                                                       {"10.0.0.7:0", "10.0.0.7:0"},
                                                       {"[::1]:65535", "[::1]:65535"},
                                                       {"[fe80::1%eth0]:1", "[fe80::1%eth0]:1"},
                                                       {":7000", ":7000"},
                                                       {"*:7000", ":7000"},
                                                       {"7000", ":7000"}};
  for (const auto& [typed, clean] : cases) EXPECT_EQ(must(Endpoint::parse(typed)).to_string(), clean);
}

TEST(Endpoints, AreRefusedWithTheReason) {
  const std::pair<std::string_view, const char*> cases[] = {
      {"", "missing"},          {"node7", "missing"},      {"node7:", "missing"},    {"[::1]", "missing"},
      {"::1:7000", "brackets"}, {"[::1:7000", "brackets"}, {"node7:65536", "65535"}, {"node7:-1", "65535"},
      {"node7:http", "65535"},  {"99999", "65535"},        {"tcp://node7:1", "://"}, {{"a\0b:1", 5}, "NUL"},
      {"\x1b[2J", "\\x1b"}};
  for (const auto& [typed, reason] : cases) {
    require_mention(must_fail(Endpoint::parse(typed), Errc::invalid_argument), reason);
  }
}

TEST(Addresses, PrintInTheFormThatConnectTakes) {
  EXPECT_EQ(must(Address::from_ip("10.0.0.7", 7000)).to_string(), "10.0.0.7:7000");
  EXPECT_EQ(must(Address::from_ip(" FD00:0::7 ", 1)).with_port(2).to_string(), "[fd00::7]:2");
  EXPECT_EQ(Address().to_string(), "");
  EXPECT_TRUE(Address(nullptr).empty());
  EXPECT_TRUE(must(Address::from_ip("::ffff:10.0.0.7")) == must(Address::from_ip("10.0.0.7")));
  for (const char* bad : {"", "localhost", "10.0.0.256", "10.0.0.7:1"}) {
    must_fail(Address::from_ip(bad), Errc::invalid_argument);
  }
  must_fail(Address::from_ip({"10.0.0.7\0more", 13}), Errc::invalid_argument);
}

TEST(Addresses, KnowTheirKind) {
  const std::pair<const char*, const char*> cases[] = {
      {"127.1.2.3", "loopback"}, {"::1", "loopback"}, {"0.0.0.0", "wildcard"}, {"::", "wildcard"},
      {"169.254.0.1", "link"},   {"fe80::1", "link"}, {"10.0.0.7", ""},        {"fd00::7", ""}};
  for (const auto& [ip, kind] : cases) {
    const Address address = must(Address::from_ip(ip));
    EXPECT_EQ(std::string(address.is_loopback() ? "loopback" : "") +
                  (address.is_wildcard() ? "wildcard" : "") + (address.is_link_local() ? "link" : ""),
              kind);
  }
}

TEST(Sizes, TakeUnits) {
  const std::pair<const char*, std::uint64_t> cases[] = {
      {"0", 0},        {"65536", 65536},     {"64K", 65536},      {" 64 kib ", 65536},
      {"64kB", 64000}, {"1.5 MiB", 3 << 19}, {"2GB", 2000000000}, {"1t", 1ULL << 40},
      {"7 b", 7}};
  for (const auto& [typed, size] : cases) EXPECT_EQ(must(parse_size(typed)), size) << typed;
  for (const char* bad : {"", "K", "-1", "1X", "1,000", "nan", "inf", "1e30", "1 2"}) {
    must_fail(parse_size(bad), Errc::invalid_argument);
  }
}

TEST(Durations, TakeUnits) {
  const std::pair<const char*, std::chrono::nanoseconds> cases[] = {
      {"15", 15s},  {"0.25", 250ms}, {"250 MS", 250ms}, {"20us", 20us},
      {"3ns", 3ns}, {"1.5m", 90s},   {"2 min", 120s},   {"1h", 1h}};
  for (const auto& [typed, time] : cases)
    EXPECT_EQ(must(parse_duration(typed)).count(), time.count()) << typed;
  for (const char* bad : {"", "s", "-1s", "soon", "1 day", "1e20h"}) {
    must_fail(parse_duration(bad), Errc::invalid_argument);
  }
}

TEST(TransportLists, TakeNamesInAnyCase) {
  EXPECT_TRUE(must(Transports::parse("Auto")) == Transports::all());
  EXPECT_TRUE(must(Transports::parse(" RDMA, tcp")) == (Transport::rdma | Transport::tcp));
  for (const char* bad : {"", "tcp,", "udp", "shm tcp"})
    must_fail(Transports::parse(bad), Errc::invalid_argument);
}

TEST(Text, FromAPeerCannotSteerATerminal) {
  EXPECT_EQ(printable("plain ~"), "plain ~");
  EXPECT_EQ(printable({"\n\x1b\x7f\xff\0", 5}), "\\x0a\\x1b\\x7f\\xff\\x00");
}

}  // namespace
}  // namespace hawser::test
