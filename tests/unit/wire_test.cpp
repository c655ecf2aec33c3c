#include <deque>

#include "link/ring/ring.hpp"
#include "os/fields.hpp"
#include "support/suite.hpp"

namespace hawser::test {
namespace {

using namespace link::ring;

TEST(Fields, SkipUnknownTagsAndKeepRepeatedOnes) {
  os::Fields fields;
  fields.add_text(900, "later").add_number(1, UINT64_MAX).add_text(2, "a").add_text(2, "");
  EXPECT_TRUE(fields.number(1) == UINT64_MAX);
  EXPECT_TRUE(fields.all(2) == (std::vector<std::string>{"a", ""}));
  EXPECT_FALSE(fields.text(3) || fields.number(2));
}

TEST(Fields, ThatAreCutShortCountAsAbsent) {
  const std::string whole = os::Fields().add_text(1, "value").encoded();
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(os::Fields(whole.substr(0, size)).text(1));
}

TEST(Ring, RefusesCreditForWhatWasNeverSent) {
  Writer writer{Geometry(smallest_window)};
  writer.advance(8);
  EXPECT_FALSE(writer.credit(writer.position() + 1));
  EXPECT_TRUE(writer.credit(writer.position()));
}

TEST(Ring, NeverOverrunsOrStarvesWhateverTheSizes) {
  Random random(target().seed);
  for (int round = 0; round < 100; ++round) {
    const Geometry geometry(smallest_window + random.size(1 << 20));
    Writer writer(geometry);
    Reader reader(geometry);
    std::deque<std::pair<std::size_t, std::size_t>> unread;
    for (int step = 0; step < 2000; ++step) {
      const std::size_t size = random.size(geometry.max_record);
      if (writer.fits(size) && (unread.empty() || random.below(8) != 0)) {
        require(writer.offset() + footprint(size) <= geometry.bytes(), "a record lies inside the memory");
        unread.emplace_back(writer.offset(), size);
        writer.advance(size);
        require(writer.position() - reader.position() + kept_free <= geometry.capacity,
                "nothing unread is hit");
        continue;
      }
      require(!unread.empty(), "an empty ring takes any record");
      require_equal(reader.offset(), unread.front().first);
      reader.advance(unread.front().second);
      unread.pop_front();
      if (reader.report_due()) require(writer.credit(reader.report()), "honest credit is taken");
    }
  }
}

}  // namespace
}  // namespace hawser::test
