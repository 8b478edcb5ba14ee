// What a framework's rules have to work with.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/framework.hpp"

namespace grposim {

/// A scenario's `config` block with its defaults, for the frameworks to read.
class Config {
 public:
  /// Fills in the lengths under a cap. Their mean was seen under one, so they wait for the framework to name it.
  using Lengths = std::function<void(Workload&, double cap)>;

  /// An option that is in doubt takes its value in `cost_set`.
  explicit Config(const Scenario& scenario, Lengths lengths = {}, std::optional<std::size_t> cost_set = std::nullopt);

  void read_lengths(Workload& workload, double cap) const { lengths_(workload, cap); }
  Version version() const { return Version::parse(scenario_.framework_version); }
  const std::string& version_text() const { return scenario_.framework_version; }
  /// Whether the scenario sets it to something other than `null`.
  bool is_set(std::string_view key) const;
  /// Whether its value is only a guess about a recorded run. The guess may be `null`, for "not known".
  bool is_assumed(std::string_view key) const;
  /// Whether the user, or a run's own configuration, states it.
  bool is_given(std::string_view key) const;
  bool is_from_log() const { return grposim::is_from_log(scenario_); }
  /// Whether a log shows that a run did start with these options as they now stand.
  bool started_with(std::initializer_list<std::string_view> keys) const;
  /// Whether the scenario states this key outside `config`, which then wins over the framework's defaults.
  bool states(Cost cost) const;
  /// Whether the completions' lengths come from the user or a log.
  bool states_lengths() const { return states_centre(scenario_, Cost::completion_tokens); }
  /// For a framework whose own options do not count its servers.
  double stated_replicas() const;
  const Value& release_default(std::string_view key) const;
  double number(std::string_view key) const { return std::get<double>(value(key)); }
  std::int64_t integer(std::string_view key) const { return static_cast<std::int64_t>(number(key)); }
  std::optional<double> optional_number(std::string_view key) const;
  std::optional<std::int64_t> optional_integer(std::string_view key) const;
  bool flag(std::string_view key) const { return value(key) == Value(true); }
  std::string text(std::string_view key) const;
  /// A choice as an enumerator: the choices must be listed in the enumeration's order.
  template <typename Enum>
  Enum choice(std::string_view key) const {
    return static_cast<Enum>(choice_index(key));
  }
  std::string where(std::string_view key) const;

 private:
  const Value& stated_or_fallback(std::string_view key) const;
  /// An option that is unset has the default of the scenario's release.
  const Value& value(std::string_view key) const;
  std::size_t choice_index(std::string_view key) const;

  const Scenario& scenario_;
  Lengths lengths_;
  std::map<std::string, Value, std::less<>> drawn_;
};

/// Simulated where the configuration does not say how long the run is.
inline constexpr std::int64_t kAssumedSteps = 100;

/// Sets the run's length and what follows from the options that every framework has under some name.
void set_basics(const Config& config, Plan& plan, std::int64_t group_size, std::int64_t length_cap,
                std::optional<std::int64_t> steps);

void limit_tool_calls(Plan& plan, std::int64_t most_calls);

/// The servers' longest context, as the least of these options, unless the scenario states it. A run that was recorded
/// is held only to those that it states.
void limit_context(const Config& config, Plan& plan, std::initializer_list<const char*> options);

/// Raises these limits on a whole sample's length where they would cut the shape's longest.
void make_room(const BatchShape& shape, Scenario& scenario, std::initializer_list<const char*> options);

/// Throws Misconfigured for a rule that the framework checks when it starts. `remedy` is a value that keeps to it.
[[noreturn]] void stop_at_start_up(const std::string& rule, const std::string& option, Value remedy);

/// A product of options, refused where it passes what the engine can hold.
std::int64_t product(std::initializer_list<std::int64_t> factors);

/// Throws Misconfigured, as the framework itself would stop, unless `divisor` divides `total`. `divisor_option` holds
/// it.
std::int64_t exact_quotient(std::int64_t total, std::int64_t divisor, const char* divisor_option,
                            const std::string& what);

/// Round numbers from `low` to `high`, each about 1.4 times the one before.
std::vector<double> ladder(double low, double high);

/// Generation in whole batches: one is released at a time, and the trainer takes it complete.
void use_whole_batches(Policies& policies, std::int64_t groups, bool one_ahead);

/// Dynamic sampling on top of whole batches: blocks of `block_groups` are generated, each to its end, until the batch
/// is full. The run stops where `most_blocks`, which follows from `limit_option`, do not fill it; 0 is no limit.
void resample_in_blocks(const Config& config, Plan& plan, std::int64_t block_groups, const char* limit_option,
                        std::int64_t most_blocks);

/// Adds the old policy's pass and the reference's, where the run makes them.
void plan_log_probs(Plan& plan, bool old_policy, bool reference, std::optional<double> passes_per_micro_batch = {});

/// Adds a critic's two passes, which the trainer waits for even if the critic has `own_gpus`.
void plan_critic(Plan& plan, std::int64_t own_gpus = 0, const std::optional<std::string>& model = std::nullopt);

/// Nothing where the option is unset or refers to another, which is then the policy's.
std::optional<std::string> critic_model(const Config& config, const char* option);

/// Adds the pass of the reward model or the teacher that `model_option` names, if it names one. The trainer waits for
/// it.
void plan_named_model(const Config& config, Plan& plan, ExtraPass::Kind kind, const char* model_option,
                      std::int64_t own_gpus = 0);

/// Adds a model that reads each group as soon as it is complete, on `pass.own_gpus`.
void plan_served_model(Plan& plan, PlannedPass pass);

/// The passes of at most `pass_samples` that a row's share of a micro-batch takes, where `micro_batches` of them are
/// divided into passes together.
double counted_passes(const Model& model, double pass_samples, double micro_batches = 1);

/// The same for passes of at most `pass_tokens`.
double packed_passes(const Model& model, double pass_tokens, double micro_batches = 1);

/// Divides the trainer's rows by the number of GPUs that this option makes work on one.
void share_rows(const Config& config, Plan& plan, const std::string& size_option);

void put_config(Scenario& scenario, const std::string& key, Value value);
void put_config(Scenario& scenario, const std::string& key, std::int64_t value);

}  // namespace grposim
