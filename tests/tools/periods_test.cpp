#include "tools/periods.h"

#include <cstdlib>
#include <ctime>

#include "tests/support/testing.h"
#include "tools/columns.h"

namespace gleaner::tools {
namespace {

// In a zone whose clocks go forward on 2026-03-29.
class Periods : public testing::Test {
 protected:
  Periods() {
    if (const char* zone = std::getenv("TZ")) before_ = zone;
    ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    ::tzset();
  }
  ~Periods() override {
    before_ ? ::setenv("TZ", before_->c_str(), 1) : ::unsetenv("TZ");
    ::tzset();
  }

  static UnixTime at(const char* text) { return test::must(parse_report_time(text, 1'000'000)); }
  static std::string edges(const char* since, const char* until, const char* unit) {
    std::string text;
    for (const UnixTime edge : test::must(period_edges(at(since), at(until), unit)))
      text += local_time(edge, " %m-%d/%H");
    return text.substr(1);
  }

 private:
  std::optional<std::string> before_;
};

TEST_F(Periods, TimesAreLocalOrCountedBack) {
  EXPECT_EQ(at("2026-03"), 1'772'319'600);
  EXPECT_EQ(at("2026-03-01T01:00:05"), 1'772'323'205);
  EXPECT_EQ(at("2026-03-30") - at("2026-03-29"), 23 * 3600);
  EXPECT_EQ(at("1d"), 913'600);
  EXPECT_EQ(at("@7"), 7);
  for (const char* text : {"", "2026", "2026-02-30", "2026-13", "26-03-01", "March", "@-1"}) {
    EXPECT_FALSE(parse_report_time(text, 0)) << text;
  }
}

TEST_F(Periods, EdgesFollowTheCalendar) {
  EXPECT_EQ(edges("2026-03-28T12:00", "2026-03-30T06:00", "day"), "03-28/12 03-29/00 03-30/00 03-30/06");
  EXPECT_EQ(edges("2026-03-29T00:30", "2026-03-29T04:00", "hour"), "03-29/00 03-29/01 03-29/03 03-29/04");
  EXPECT_EQ(edges("2026-03-22", "2026-03-31", "week"), "03-22/00 03-23/00 03-30/00 03-31/00");
  EXPECT_EQ(edges("2025-12-31", "2026-03", "month"), "12-31/00 01-01/00 02-01/00 03-01/00");
  EXPECT_FALSE(period_edges(0, at("2026-03"), "hour"));
  EXPECT_FALSE(period_edges(0, 1, "fortnight"));
}

}  // namespace
}  // namespace gleaner::tools
