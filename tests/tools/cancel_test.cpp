// A command that is stopped part of the way through.
#include <atomic>
#include <string>
#include <vector>

#include "grposim/engine/errors.hpp"
#include "grposim/tools/program.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace grposim::test {
namespace {

TEST_CASE("A run can be stopped in any part of its work") {
  const std::vector<std::string> words = {"run",       source_path("scenarios/examples/heavy_tail.yaml"),
                                          "--set",     "max_steps=20 max_inflight_tasks=8",
                                          "--repeats", "2",
                                          "--jobs",    "1"};
  std::size_t all = 0;
  run_command(words, {.progress = [&](std::size_t, std::size_t) { ++all; }});
  for (const std::size_t last : {std::size_t{1}, all / 3, 2 * all / 3}) {
    std::atomic<bool> stop = false;
    std::size_t done = 0;
    const Context context{.stop = &stop, .progress = [&](std::size_t, std::size_t) { stop = ++done >= last; }};
    CHECK_THROWS_AS(run_command(words, context), Cancelled);
  }
}

}  // namespace
}  // namespace grposim::test
