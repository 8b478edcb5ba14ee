// Typed access to options, and the arithmetic that frameworks share.
#include "frameworks/config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "grposim/engine/errors.hpp"

namespace grposim {

bool is_from_log(const Scenario& scenario) {
  return !scenario.calibrated_on.empty() || std::ranges::any_of(scenario.settings, [](const auto& entry) {
    return entry.second.origin == Origin::measured || entry.second.origin == Origin::fitted;
  });
}

void mark_as_logged(Scenario& scenario) {
  scenario.as_logged.reset();
  if (is_from_log(scenario)) scenario.as_logged = std::make_shared<const Scenario>(scenario);
}

Config::Config(const Scenario& scenario, Lengths lengths, std::optional<std::size_t> cost_set)
    : scenario_(scenario), lengths_(std::move(lengths)) {
  for (const auto& [key, setting] : scenario.settings) {
    if (!cost_set || setting.range.empty() || !is_option_key(key)) continue;
    const Option& option = *find_option(scenario, key);
    const double drawn = setting.range[*cost_set % setting.range.size()];
    const double allowed =
        std::clamp(option.type == Option::Type::integer ? std::round(drawn) : drawn, option.min, option.max);
    drawn_[bare_key(key)] = drawn == kNullInRange && option.allows_null() ? Value() : Value(allowed);
  }
}

const Value& Config::stated_or_fallback(std::string_view key) const {
  const auto drawn = drawn_.find(key);
  return drawn != drawn_.end() ? drawn->second : value_of(scenario_, option_key(key));
}

const Value& Config::release_default(std::string_view key) const {
  const Option* option = find_option(scenario_, option_key(key));
  if (option == nullptr) throw InputError(fmt::format("{} has no option {}", scenario_.framework, key));
  const Value* found = &option->fallback;
  for (const auto& [release, fallback] : option->default_since) {
    if (version_text().empty() || version() >= release) found = &fallback;
  }
  return *found;
}

const Value& Config::value(std::string_view key) const {
  const Value& stated = stated_or_fallback(key);
  const bool is_stated = scenario_.settings.contains(option_key(key));
  // Where `null` has no meaning of its own, it stands for the default.
  return is_stated && (stated.index() != 0 || find_option(scenario_, option_key(key))->nullable) ? stated
                                                                                                 : release_default(key);
}

bool Config::is_set(std::string_view key) const {
  return scenario_.settings.contains(option_key(key)) && stated_or_fallback(key).index() != 0;
}

bool Config::is_assumed(std::string_view key) const {
  const auto found = scenario_.settings.find(option_key(key));
  return found != scenario_.settings.end() && found->second.origin == Origin::assumed;
}

bool Config::is_given(std::string_view key) const {
  return is_set(key) && scenario_.settings.find(option_key(key))->second.origin == Origin::given;
}

bool Config::started_with(std::initializer_list<std::string_view> keys) const {
  const Scenario* logged = scenario_.as_logged.get();
  if (logged == nullptr) return is_from_log();
  return logged->framework == scenario_.framework && std::ranges::all_of(keys, [&](std::string_view key) {
           return value_of(*logged, option_key(key)) == value_of(scenario_, option_key(key));
         });
}

bool Config::states(Cost cost) const { return cost_value(scenario_, cost).index() != 0; }

double Config::stated_replicas() const {
  return states(Cost::replicas) ? std::get<double>(cost_value(scenario_, Cost::replicas)) : 1;
}

std::optional<double> Config::optional_number(std::string_view key) const {
  const auto* number = std::get_if<double>(&value(key));
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::optional<std::int64_t> Config::optional_integer(std::string_view key) const {
  const std::optional<double> number = optional_number(key);
  return number ? std::optional(static_cast<std::int64_t>(*number)) : std::nullopt;
}

std::string Config::text(std::string_view key) const {
  const auto* text = std::get_if<std::string>(&value(key));
  return text != nullptr ? *text : "";
}

std::size_t Config::choice_index(std::string_view key) const {
  const std::vector<std::string>& choices = find_option(scenario_, option_key(key))->choices;
  return static_cast<std::size_t>(std::ranges::find(choices, text(key)) - choices.begin());
}

std::string Config::where(std::string_view key) const {
  return is_set(key) ? scenario_.settings.find(option_key(key))->second.where : scenario_.name;
}

void set_basics(const Config& config, Plan& plan, std::int64_t group_size, std::int64_t length_cap,
                std::optional<std::int64_t> steps) {
  plan.model.workload.group_size = group_size;
  config.read_lengths(plan.model.workload, static_cast<double>(length_cap));
  plan.model.schedule.steps = steps.value_or(0) > 0 ? *steps : kAssumedSteps;
  if (steps.value_or(0) <= 0) {
    plan.warnings.add(WarningKind::assumed_option,
                      fmt::format("{} is not set, so a run of {} steps is assumed", plan.names.steps, kAssumedSteps));
  } else if (config.is_assumed(plan.names.steps)) {
    plan.warnings.add(
        WarningKind::assumed_option,
        fmt::format("{} is not in the log, so the run is taken to end with its last logged step", plan.names.steps));
  }
}

void limit_tool_calls(Plan& plan, std::int64_t most_calls) {
  double& most = plan.model.workload.tool_calls.max;
  most = std::min(most, static_cast<double>(most_calls));
}

void limit_context(const Config& config, Plan& plan, std::initializer_list<const char*> options) {
  std::optional<std::int64_t>& limit = plan.model.generation.max_model_len;
  if (limit) return;
  for (const char* option : options) {
    const std::optional<std::int64_t> tokens = config.optional_integer(option);
    if (tokens && (config.is_set(option) || !config.is_from_log())) limit = std::min(*tokens, limit.value_or(*tokens));
  }
}

void make_room(const BatchShape& shape, Scenario& scenario, std::initializer_list<const char*> options) {
  const std::int64_t longest = shape.length_cap + static_cast<std::int64_t>(shape.sample_tokens);
  for (const char* option : options) {
    // What the user or the run chose stays, so that another split of the GPUs trains on the same samples.
    const Config config(scenario);
    if (!config.is_set(option) && config.optional_integer(option).value_or(longest) < longest)
      put_config(scenario, option, longest);
  }
}

void stop_at_start_up(const std::string& rule, const std::string& option, Value remedy) {
  throw Misconfigured("the run would stop at start-up: " + rule, option, std::move(remedy));
}

std::int64_t product(std::initializer_list<std::int64_t> factors) {
  double result = 1;
  for (const std::int64_t factor : factors) result *= static_cast<double>(factor);
  if (std::abs(result) > 1e9) {
    throw InputError("the batch sizes and GPU counts multiply to more than the limit of 1e9; check them");
  }
  return static_cast<std::int64_t>(result);
}

std::int64_t exact_quotient(std::int64_t total, std::int64_t divisor, const char* divisor_option,
                            const std::string& what) {
  if (total < divisor || total % divisor != 0) {
    stop_at_start_up(fmt::format("{}, and {} is no multiple of {}", what, total, divisor), divisor_option,
                     static_cast<double>(std::gcd(total, divisor)));
  }
  return total / divisor;
}

std::vector<double> ladder(double low, double high) {
  std::vector<double> values;
  for (int exponent = 0; exponent < 20; ++exponent) {
    for (const double multiple : {1.0, 1.5}) {
      const double value = std::ldexp(multiple, exponent);
      if (value >= low && value <= high && value == std::floor(value)) values.push_back(value);
    }
  }
  return values;
}

void use_whole_batches(Policies& policies, std::int64_t groups, bool one_ahead) {
  policies.credit = Credit{.groups = static_cast<double>(groups),
                           .release = one_ahead ? Credit::Release::fetch_end : Credit::Release::fetch_start};
  policies.sync.point = one_ahead ? Sync::Point::after_fetch : Sync::Point::before_fetch;
  policies.sync.running = Sync::Running::recompute;
  policies.scoring.place = Scoring::Place::trainer;
}

void resample_in_blocks(const Config& config, Plan& plan, std::int64_t block_groups, const char* limit_option,
                        std::int64_t most_blocks) {
  Policies& policies = plan.model.policies;
  policies.scoring.drop_equal_rewards = true;
  // A recorded run never met its limit.
  policies.over_sampling =
      OverSampling{.block_groups = std::max<std::int64_t>(1, block_groups),
                   .refill = OverSampling::Refill::after_block,
                   .most_blocks = config.started_with({limit_option}) ? 0 : std::max<std::int64_t>(0, most_blocks)};
  plan.names.blocks = limit_option;
}

void plan_log_probs(Plan& plan, bool old_policy, bool reference, std::optional<double> passes_per_micro_batch) {
  if (old_policy) plan.deployment.extra_passes.push_back({ExtraPass::Kind::old_policy, passes_per_micro_batch});
  if (reference) plan.deployment.extra_passes.push_back({ExtraPass::Kind::reference, passes_per_micro_batch});
}

std::optional<std::string> critic_model(const Config& config, const char* option) {
  const std::string model = config.text(option);
  return model.empty() || model.starts_with("${") ? std::nullopt : std::optional(model);
}

void plan_critic(Plan& plan, std::int64_t own_gpus, const std::optional<std::string>& model) {
  const auto epochs = static_cast<double>(plan.model.policies.consumption.passes);
  Deployment& deployment = plan.deployment;
  deployment.extra_passes.push_back({.kind = ExtraPass::Kind::critic_values, .own_gpus = own_gpus, .model = model});
  deployment.extra_passes.push_back(
      {.kind = ExtraPass::Kind::critic_update, .epochs = epochs, .own_gpus = own_gpus, .model = model});
  deployment.other_gpus += own_gpus;
}

void plan_named_model(const Config& config, Plan& plan, ExtraPass::Kind kind, const char* model_option,
                      std::int64_t own_gpus) {
  const std::string model = config.text(model_option);
  if (model.empty() || model == "[]") return;
  plan.deployment.extra_passes.push_back({.kind = kind, .own_gpus = own_gpus, .model = model});
  plan.deployment.other_gpus += own_gpus;
}

void plan_served_model(Plan& plan, PlannedPass pass) {
  plan.deployment.other_gpus += pass.own_gpus;
  plan.deployment.served_passes.push_back(std::move(pass));
}

double counted_passes(const Model& model, double pass_samples, double micro_batches) {
  const Batching& batching = model.policies.batching;
  const double row_samples = micro_batches * static_cast<double>(batching.samples) / static_cast<double>(batching.rows);
  return std::ceil(row_samples / pass_samples) / micro_batches;
}

double packed_passes(const Model& model, double pass_tokens, double micro_batches) {
  const Batching& batching = model.policies.batching;
  const double row_samples = micro_batches * static_cast<double>(batching.samples) / static_cast<double>(batching.rows);
  // The last pass is half empty on average, and no sample is divided.
  const double passes = row_samples * expected_sample_tokens(model.workload) / pass_tokens + 0.5;
  return std::max(1.0, std::min(row_samples, passes)) / micro_batches;
}

void share_rows(const Config& config, Plan& plan, const std::string& size_option) {
  std::int64_t& rows = plan.model.policies.batching.rows;
  rows = exact_quotient(rows, config.integer(size_option), size_option.c_str(),
                        "the training GPUs must divide by " + size_option);
}

void put_config(Scenario& scenario, const std::string& key, Value value) {
  put(scenario, option_key(key), {.value = std::move(value), .where = "the batch shape"});
}

void put_config(Scenario& scenario, const std::string& key, std::int64_t value) {
  put_config(scenario, key, Value(static_cast<double>(value)));
}

}  // namespace grposim
