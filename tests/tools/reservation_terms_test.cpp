#include "tools/reservation_terms.h"

#include "base/text.h"
#include "tests/support/testing.h"
#include "tools/manual.h"
#include "tools/periods.h"

namespace gleaner::tools {
namespace {

constexpr UnixTime kWhenReserved = 1'800'000'000;

Result<pb::Reservation> reservation_by(std::string_view options) {
  return reservation_from("class", test::must(parse_arguments(*find_tool("reserve"), split(options, " "))),
                          kWhenReserved);
}

TEST(ReservationTerms, DaysAndHoursAreReadAsPeopleWriteThem) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"mon 9-12", "Mon 09:00-12:00"},
      {"Wednesday, TUES  22:30-6:00", "Tue,Wed 22:30-06:00"},
      {"fri-mon", "Mon,Fri,Sat,Sun 00:00-24:00"},
      {"", ""},
      {"9-12", ""},
      {"t 9-12", ""},
      {"mon- 9-12", ""},
      {"mon 9", ""},
      {"mon 9-25", ""},
      {"mon 24-3", ""},
      {"mon 9-12 tue 13-15", ""},
  };
  for (const auto& [text, want] : cases) {
    const auto weekly = parse_weekly(text);
    EXPECT_EQ(weekly ? weekly_text(*weekly) : "", want) << text;
  }
}

TEST(ReservationTerms, TimesCountFromNowAndSpansFromTheStart) {
  const pb::Reservation soon = test::must(reservation_by("--users ann,bob --user eve --from 2h --for 30m"));
  EXPECT_THAT(soon.users(), testing::ElementsAre("ann", "bob", "eve"));
  EXPECT_EQ(soon.from(), kWhenReserved + 7200);
  EXPECT_EQ(soon.until(), kWhenReserved + 9000);
  EXPECT_EQ(soon.notice(), kUsualNoticeSeconds);
  const pb::Reservation dated = test::must(reservation_by("--until 2031-03-01T08:30 --notice 0s"));
  EXPECT_EQ(dated.from(), kWhenReserved);
  EXPECT_EQ(dated.until(), parse_local_date("2031-03-01 08:30"));
  EXPECT_EQ(dated.notice(), 0);
  for (const char* bad : {"--from 9", "--from 2031-02-30", "--for soon", "--for 1h --until 2h", "--cores 0",
                          "--machines ,", "--weekly mon --weekly tue", "--weekly mon --for 1h"}) {
    EXPECT_FALSE(reservation_by(bad)) << bad;
  }
}

}  // namespace
}  // namespace gleaner::tools
