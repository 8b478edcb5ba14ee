// Reads a 500 MB console log, and a tenth of one. Exits 1 where it is too slow, too large or not linear.

#include <fmt/core.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>

#include "grposim/replay/recording.hpp"
#include "memory.hpp"

namespace {

constexpr double kLogMegabytes = 500;
constexpr double kLeastMegabytesPerSecond = 100;
constexpr double kMostMemoryMegabytes = 200;
/// The whole log may cost this much more per byte than the tenth.
constexpr double kMostSlowdown = 1.5;
constexpr int kMetricsPerStep = 90;

/// What a verl job prints in one step: about 65 kB of bars, server lines and sampled text, and one line of metrics.
std::string step_output(int step) {
  std::string text;
  for (int i = 0; i < 100; ++i) {
    text += fmt::format(
        "\x1B[36m(vLLMHttpServer pid=4107, ip=192.0.2.7)\x1B[0m INFO 07-25 23:53:19 [loggers.py:123] Engine 000: Avg "
        "prompt throughput: 722.1 tokens/s, Avg generation throughput: 5{0}.5 tokens/s, Running: {0} reqs\n"
        "\rProcessed prompts: {0:3}%|████▊     | {0}/100 [00:27<01:04,  1.95s/it, est. speed input: 96.04 toks/s]\n"
        "\x1B[36m(RewardWorker pid=4230)\x1B[0m [response] Let me think step by step. The set {{1, 2, {0}}} has three "
        "elements, so the sum of its subsets' sizes is 3 * 2^2 = 12, and the answer is \\boxed{{12}}.\n"
        "\x1B[36m(RewardWorker pid=4230)\x1B[0m [score] {{'score': 1.0, 'acc': True, 'pred': '12'}}\n"
        "\x1B[36m(WorkerDict pid=4311)\x1B[0m   warnings.warn(\n",
        i);
  }
  text += fmt::format("\x1B[36m(TaskRunner pid=4001)\x1B[0m step:{}", step);
  for (int i = 0; i < kMetricsPerStep - 2; ++i)
    text += fmt::format(" - actor/diagnostic_{}/mean:{}", i, step / (i + 0.7));
  return text + " - response_length/mean:812.25 - timing_s/step:61.5\n";
}

std::size_t write_log(const std::filesystem::path& file, double megabytes) {
  std::ofstream stream(file, std::ios::binary);
  int steps = 0;
  while (stream && static_cast<double>(stream.tellp()) < megabytes * 1e6) stream << step_output(++steps);
  return static_cast<std::size_t>(steps);
}

/// By processor time, so that other work on the machine does not count. Zero where steps were missed.
double measure_megabytes_per_s(const std::filesystem::path& file, double megabytes) {
  const std::size_t steps = write_log(file, megabytes);
  const std::clock_t start = std::clock();
  const std::size_t steps_read = grposim::read_run(file).steps.size();
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  fmt::print("{:4.0f} MB, {} of {} steps: {:.2f} s, {:.0f} MB/s\n", megabytes, steps_read, steps, seconds,
             megabytes / seconds);
  return steps_read == steps ? megabytes / seconds : 0;
}

bool meets_targets(const std::filesystem::path& file) {
  const double tenth_rate = measure_megabytes_per_s(file, kLogMegabytes / 10);
  const double whole_rate = measure_megabytes_per_s(file, kLogMegabytes);
  const double memory_megabytes = peak_memory_megabytes();
  fmt::print("{:.0f} MB/s (at least {}), peak memory {:.0f} MB (at most {}), slowdown {:.2f} (at most {})\n",
             whole_rate, kLeastMegabytesPerSecond, memory_megabytes, kMostMemoryMegabytes, tenth_rate / whole_rate,
             kMostSlowdown);
  return whole_rate >= kLeastMegabytesPerSecond && memory_megabytes <= kMostMemoryMegabytes &&
         tenth_rate <= kMostSlowdown * whole_rate;
}

}  // namespace

int main() try {
  const auto folder = std::filesystem::temp_directory_path() / fmt::format("grposim-read-log-{}", getpid());
  std::filesystem::create_directory(folder);
  const bool met = meets_targets(folder / "train.log");
  std::filesystem::remove_all(folder);
  return met ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
