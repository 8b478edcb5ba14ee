// Dates and times as logs write them.
#include "formats/text.hpp"
#include "support/catch.hpp"

namespace grposim::reading {
namespace {

TEST_CASE("one moment is read from each of its spellings", "[reading]") {
  constexpr double kMomentS = 1'764'951'818;  // 5 December 2025, 16:23:38 UTC
  const char* text =
      GENERATE("2025-12-05 16:23:38", "2025-12-05T16:23:38Z", "20251205-16:23:38 INFO", "2025/12/5 16:23:38",
               "12/05/2025 4:23:38 PM", "5.12.2025 16:23:38, done", "2025-12-05T17:23:38.0000000001+01:00",
               "2025-12-05 11:23:38 -0500", "2025-12-05 16:23:38-1234", "2025-12-05 16:23:38e+19");
  CAPTURE(text);
  CHECK(parse_timestamp(text) == kMomentS);
  CHECK(parse_timestamp("05/12/2025 16:23:38,250", true) == kMomentS + 0.25);
}

TEST_CASE("what is no whole date and time gives no moment", "[reading]") {
  const char* text =
      GENERATE("", "12-05 16:23:38", "2025-02-30 16:23:38", "12/05/25 16:23:38", "2025-12-05 16:23",
               "2025-12-05 16:23:381", "2025-12-05 16:75:38", "28/09/2025 16:23:38", "2025-12-05 16:23:999999999999");
  CAPTURE(text);
  CHECK_FALSE(parse_timestamp(text));
}

}  // namespace
}  // namespace grposim::reading
