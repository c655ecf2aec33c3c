#include "support/suite.hpp"

namespace hawser::test {
namespace {

TEST(Results, HoldAValueOrAnErrorThatComparesWithErrc) {
  EXPECT_EQ(Result<int>(7).value(), 7);
  const Result<int> failed = Error(Errc::timed_out, "too slow").within("reading");
  EXPECT_TRUE(!failed && failed.error() == std::errc::timed_out && failed.is(Errc::timed_out));
  EXPECT_EQ(failed.value_or(3), 3);
  try {
    failed.value();
    FAIL() << "value() did not throw";
  } catch (const std::system_error& thrown) {
    EXPECT_STREQ(thrown.what(), "reading: too slow");
    EXPECT_TRUE(thrown.code() == std::errc::timed_out);
  }
  EXPECT_THROW(Result<void>(Error::would_block()).value(), Exception);
}

TEST(Deadlines, NeverOverflow) {
  for (const Deadline endless : {forever, Deadline(std::chrono::hours::max()), Deadline(1e30s)}) {
    EXPECT_TRUE(endless.expiry() == Clock::time_point::max());
  }
  const auto passed = Deadline(std::chrono::hours::min()).expiry();
  EXPECT_TRUE(passed <= Clock::now());
}

TEST(Deadlines, AfterFixesAPointThatCallsCanShare) {
  const Deadline shared = Deadline::after(1h);
  const auto first = shared.expiry();
  std::this_thread::sleep_for(1ms);
  EXPECT_TRUE(shared.expiry() == first && Deadline(1h).expiry() > first);
  EXPECT_FALSE(Deadline::after(no_wait).waits());
}

TEST(ByteViews, CountBytesAndLeaveOutALiteralsNul) {
  std::vector<std::uint32_t> numbers(3);
  EXPECT_EQ(Bytes(numbers).size(), 12U);
  EXPECT_EQ(bytes_of(numbers[0]).size(), 4U);
  EXPECT_EQ(ConstBytes("abc").size(), 3U);
  static_assert(!std::is_constructible_v<Bytes, const std::string&> &&
                !std::is_constructible_v<Bytes, std::string>);
}

}  // namespace
}  // namespace hawser::test
