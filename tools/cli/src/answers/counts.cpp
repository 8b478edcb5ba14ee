// Turns the engine's counts into an answer's units.
#include "answers/counts.hpp"

#include <algorithm>
#include <numeric>

namespace grposim::answers {
namespace {

constexpr std::size_t kMostSeriesPoints = 400;

Shares shares_of(const Histogram& histogram) {
  const double total = std::accumulate(histogram.counts.begin(), histogram.counts.end(), 0.0);
  Shares bins{histogram.bin_width, histogram.counts};
  for (double& share : bins.shares) share /= total;
  return bins;
}

}  // namespace

TimePerStep time_per_step_of(const Prediction& prediction) {
  using enum Count;
  const Totals& totals = prediction.per_step;
  const auto replicas = static_cast<double>(prediction.plan.model.generation.replicas);
  const double busy_s = totals[server_decode_s] + totals[server_prefill_s] + totals[server_paused_s];
  TimePerStep time{
      .servers = {.decode = totals[server_decode_s] / replicas,
                  .prefill = totals[server_prefill_s] / replicas,
                  .paused = totals[server_paused_s] / replicas,
                  .idle = std::max(0.0, totals[seconds] - busy_s / replicas)},
      .offloads = prediction.plan.deployment.offloads,
      .wakes_engines = prediction.plan.model.policies.sync.shared_gpus && prediction.plan.model.training.switch_s > 0,
      .totals = totals};
  for (std::size_t index = 0; index < kPhaseCount; ++index) {
    const auto phase = static_cast<Phase>(index);
    time.trainer[phase] = totals[phase];
  }
  return time;
}

FlowPerStep flow_per_step_of(const Totals& totals) {
  using enum Count;
  return {.trained = {totals[trained_samples], totals[trained_tokens]},
          .stale = {totals[stale_samples], totals[stale_tokens]},
          .oversize = {totals[oversize_samples], totals[oversize_tokens]},
          .equal_rewards = {totals[filtered_samples], totals[filtered_tokens]},
          .failed = {totals[failed_samples], totals[failed_tokens]},
          .surplus = {totals[surplus_samples], totals[surplus_tokens]},
          .failures = totals[failures],
          .prefilled_tokens = totals[prefilled_tokens],
          .preemptions = totals[preemptions],
          .mean_in_flight = totals.ratio(in_flight_s, seconds),
          .mean_running = totals.ratio(running_sequence_s, seconds),
          .mean_generated_length = totals.ratio(finished_tokens, finished_samples),
          .mean_trained_length = totals.ratio(trained_tokens, trained_samples)};
}

Histograms histograms_of(const Prediction& prediction) {
  return {shares_of(prediction.staleness), shares_of(prediction.staleness_steps),
          shares_of(prediction.generated_lengths), shares_of(prediction.trained_lengths)};
}

Series series_of(std::span<const Totals> all, double pace) {
  using enum Count;
  const std::size_t stride = (all.size() + kMostSeriesPoints - 1) / kMostSeriesPoints;
  Series series;
  double time_s = 0;
  for (std::size_t first = 0; first < all.size(); first += stride) {
    const std::size_t end = std::min(all.size(), first + stride);
    Totals stretch;
    for (std::size_t step = first; step < end; ++step) stretch += all[step];
    time_s += pace * stretch[seconds];
    series.step.push_back(std::llround(pace * static_cast<double>(end)));
    series.time_s.push_back(time_s);
    series.seconds_per_step.push_back(stretch.ratio(seconds, steps));
    series.queue_depth.push_back(stretch.ratio(queue_sample_s, seconds));
    series.in_flight.push_back(stretch.ratio(in_flight_s, seconds));
    series.staleness.push_back(stretch.ratio(staleness_sum, trained_samples));
    series.staleness_steps.push_back(stretch.ratio(staleness_steps_sum, trained_samples));
    series.dropped.push_back(stretch.ratio(stale_samples, steps));
  }
  return series;
}

std::vector<DataSetShare> mix_of(const Prediction& prediction) {
  DataSetCounts all;
  for (const DataSetCounts& counts : prediction.data_sets) all += counts;
  const auto share = [](double part, double whole) { return whole > 0 ? part / whole : NAN; };
  std::vector<DataSetShare> mix;
  for (const DataSet& set : data_sets_of(prediction.plan.model.workload)) {
    const DataSetCounts& counts = prediction.data_sets.at(mix.size());
    mix.push_back({.name = set.name,
                   .share = set.share,
                   .trained_share = share(counts.trained_samples, all.trained_samples),
                   .trained_token_share = share(counts.trained_tokens, all.trained_tokens),
                   .drop_fraction = share(counts.dropped_samples, counts.dropped_samples + counts.trained_samples),
                   .mean_trained_length = share(counts.trained_tokens, counts.trained_samples)});
  }
  return mix;
}

}  // namespace grposim::answers
