// The estimates against published measurements, which lie beside the checkout and are not part of it.

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "grposim/scenarios/hardware.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace grposim {
namespace {

std::vector<nlohmann::json> published_rows(const std::string& kind) {
  std::ifstream stream(test::source_path("../shared/published/hardware.json"));
  REQUIRE(stream);
  std::vector<nlohmann::json> rows;
  for (const auto& row : nlohmann::json::parse(stream)) {
    if (row.at("kind") == kind) rows.push_back(row);
  }
  REQUIRE_FALSE(rows.empty());
  return rows;
}

bool interval_holds(const Estimate& estimate, double measured) {
  return estimate.low() <= measured && measured <= estimate.high();
}

/// To first order in the independent doubts.
Estimate training_step_s(const TrainerEstimate& trainer, double micro_batches, double tokens) {
  const double passes = micro_batches * (1 + trainer.backward_ratio.value);
  const double base_s = passes * trainer.forward_base_s.value;
  const double tokens_s = passes * tokens * trainer.forward_per_token_s.value;
  const double backward_s = (base_s + tokens_s) * trainer.backward_ratio.value / (1 + trainer.backward_ratio.value);
  const double spread_s =
      std::hypot(base_s * trainer.forward_base_s.sigma, tokens_s * trainer.forward_per_token_s.sigma,
                 backward_s * trainer.backward_ratio.sigma);
  return {base_s + tokens_s, spread_s / (base_s + tokens_s)};
}

TEST_CASE("serving estimates are near the published speeds", "[.shared]") {
  const auto rows = published_rows("serving");
  std::vector<double> errors;
  double held = 0;
  for (const auto& row : rows) {
    const auto serving = estimate_serving(
        {.gpu = row.at("gpu"), .model = row.at("model"), .dtype = row.at("dtype"), .tensor_parallel = row.at("tp")},
        {row.at("concurrency"), row.value("input_tokens", 16.0), row.at("output_tokens")});
    const bool timed = row.contains("tpot_ms");
    const Estimate estimate = timed ? serving.seconds_per_output_token : serving.output_tokens_per_second;
    const double measured = timed ? row.value("tpot_ms", 0.0) / 1000 : row.value("output_tokens_per_s", 0.0);
    errors.push_back(std::abs(estimate.value / measured - 1));
    held += interval_holds(estimate, measured) ? 1 : 0;
  }
  std::ranges::sort(errors);
  CHECK(errors[errors.size() / 2] <= 0.12);
  CHECK(errors[errors.size() * 9 / 10] <= 0.3);
  CHECK(held / static_cast<double>(rows.size()) >= 0.8);
}

TEST_CASE("training intervals hold the published step times", "[.shared]") {
  struct LoraRun {
    double samples;
    double micro_batches;
  };
  // From the rows' notes. These runs' `train_seq_len` is that of a packed row, whose sequences have 1,200 tokens.
  const std::map<std::string, LoraRun> lora_runs = {
      {"r1-dp2", {128, 64}}, {"r1-dp2-tb16k", {150, 6}}, {"r1-dp3-inflight384", {168, 6}}};
  const auto rows = published_rows("training");
  double held = 0;
  for (const auto& row : rows) {
    const int gpus = row.at("num_gpus");
    Hardware hardware{.gpu = row.at("gpu"), .model = row.at("model"), .training_gpus = gpus, .training_rows = gpus};
    hardware.gradient_checkpointing = row.value("notes", "").find("no checkpointing") == std::string::npos;
    double micro_batches = 2;
    double tokens = row.at("train_seq_len");
    hardware.mean_sequence_tokens = tokens;
    if (const auto run = lora_runs.find(row.value("source_row", "")); run != lora_runs.end()) {
      hardware.lora = true;
      hardware.mean_sequence_tokens = 1200;
      micro_batches = run->second.micro_batches;
      tokens = run->second.samples * hardware.mean_sequence_tokens / gpus / micro_batches;
    }
    const Estimate step_s = training_step_s(estimate_trainer(hardware), micro_batches, tokens);
    held += interval_holds(step_s, row.at("train_step_s")) ? 1 : 0;
  }
  CHECK(held / static_cast<double>(rows.size()) >= 0.8);
}

TEST_CASE("sync intervals hold the published sync times", "[.shared]") {
  const std::map<std::string, std::string> of_that_size = {{"unnamed, 63.2 GB of weights", "Qwen3-32B"},
                                                           {"unnamed, 247.2 GB of weights", "Mistral-Large"}};
  const auto rows = published_rows("weight_sync");
  double held = 0;
  for (const auto& row : rows) {
    Hardware hardware{.gpu = row.at("gpu"), .model = row.at("model")};
    if (of_that_size.contains(hardware.model)) hardware.model = of_that_size.at(hardware.model);
    const std::string notes = row.at("notes");
    hardware.lora = notes.starts_with("Adapter");
    if (const std::size_t at = notes.find(" nodes"); at != std::string::npos) {  // "2+2 nodes"
      hardware.training_gpus = hardware.generation_gpus = 8 * (notes.at(at - 1) - '0');
    }
    const Estimate sync_s = estimate_trainer(hardware).sync_s;
    held += interval_holds(sync_s, row.at("sync_s_min")) && interval_holds(sync_s, row.at("sync_s_max")) ? 1 : 0;
  }
  CHECK(held / static_cast<double>(rows.size()) >= 0.8);
}

}  // namespace
}  // namespace grposim
