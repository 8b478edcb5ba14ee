// Brings the costs of a scenario in an earlier format to their present meaning.
#include "files/migration.hpp"

#include <algorithm>

#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/plan.hpp"
#include "prediction/estimate.hpp"

namespace grposim {
namespace {

void scale_calibrated(Scenario& scenario, Cost cost, double factor) {
  const auto found = scenario.settings.find(key_of(cost));
  if (found == scenario.settings.end() || found->second.origin == Origin::given) return;
  if (auto* seconds = std::get_if<double>(&found->second.value)) *seconds *= factor;
  for (double& seconds : found->second.range) seconds *= factor;
}

/// Format 1 fitted the reward's time as if one process scored every sample.
void share_scoring_among_processes(Scenario& scenario, const Policies& policies, std::int64_t group_size) {
  const std::int64_t processes = policies.scoring.trainer_processes;
  const std::int64_t groups = policies.batching.samples * policies.consumption.micro_batches_per_fetch / group_size;
  scale_calibrated(scenario, Cost::score_per_sample_s, static_cast<double>(processes));
  scale_calibrated(scenario, Cost::score_per_group_s,
                   static_cast<double>(std::clamp<std::int64_t>(groups, 1, processes)));
}

/// A saved cost follows the change in its estimate, and must not take the estimate's own improvement for one.
void anchor_to_estimate(Scenario& scenario, const HardwareEstimate& all) {
  for (const CostRow& row : cost_table()) {
    const auto found = scenario.settings.find(row.option.key);
    if (found == scenario.settings.end() || found->second.estimate == 0 || row.estimate == nullptr) continue;
    if (const std::optional<Estimate> estimate = row.estimate(all)) found->second.estimate = estimate->value;
  }
}

}  // namespace

void migrate(Scenario& scenario, int format) {
  const bool has_estimates =
      std::ranges::any_of(scenario.settings, [](const auto& entry) { return entry.second.estimate > 0; });
  if (format > 1 || (scenario.calibrated_on.empty() && !has_estimates)) return;
  Scenario with_release = scenario;
  apply_changes(with_release, {});
  try {
    const Plan plan = make_plan(with_release);
    share_scoring_among_processes(scenario, plan.model.policies, plan.model.workload.group_size);
    if (has_estimates && states(scenario, Cost::gpu) && states(scenario, Cost::model))
      anchor_to_estimate(scenario, estimate_hardware(with_release, plan));
  } catch (const WouldFail&) {
    return;  // The prediction says why.
  }
}

}  // namespace grposim
