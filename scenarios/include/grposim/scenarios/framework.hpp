// What a framework declares, and the plan that it makes of its options.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grposim/engine/errors.hpp"
#include "grposim/engine/model.hpp"
#include "grposim/scenarios/deployment.hpp"
#include "grposim/scenarios/scenario.hpp"

namespace grposim {

/// What the framework calls each limit, for messages. Empty where it has no such option.
struct LimitNames {
  std::string slots;
  std::string credit;
  std::string staleness;
  std::string timeout;
  std::string token_budget;
  std::string length_cap;
  std::string steps;
  std::string blocks;  ///< Of dynamic sampling.
};

/// What a change gives up for its gain.
enum class Trade { nothing, upkeep, freshness, precision, gpus };

/// An option that changes speed and not what is learned from, with the values worth trying in rising order.
struct Lever {
  std::string key;
  std::vector<double> values;
  double current = 0;               ///< With "automatic" worked out.
  std::optional<double> automatic;  ///< What the framework would choose by itself.
  bool follows_others = false;      ///< Where a run does not state it, that is no gap in what is known of the run.
  Trade trades = Trade::nothing;
  bool is_open = false;  ///< It is unset, which means no limit, and `current` lies above all the values.

  /// One that lets samples grow older.
  static Lever staler(std::string key, std::vector<double> values, std::optional<double> current);
};

/// A scenario as the engine needs it.
struct Plan {
  Model model;
  Deployment deployment;
  LimitNames names;
  std::vector<Lever> levers;  ///< `tune` starts with the first that trades nothing.
  Warnings warnings;
  /// What makes this synchronous run generate ahead, once its servers have GPUs of their own. May be empty.
  std::vector<Assignment> to_generate_ahead;
  /// A round's requests go to the servers in equal runs, even where that divides a group.
  bool deals_requests = false;
  bool context_is_cap = false;  ///< Rollouts are meant to end at the servers' context limit, so none is refused there.
  std::int64_t widest_sample_tokens = 0;  ///< That a pass must have room for, where the framework itself counts it.
  bool always_filters = false;  ///< The release drops groups with equal rewards, and no option asked for that.
};

/// What stays the same when a run moves to another framework or GPU split.
struct BatchShape {
  std::int64_t group_size = 1;
  std::int64_t samples_per_update = 1;
  std::int64_t samples_per_row = 1;
  std::int64_t token_budget = 0;  ///< Set only where the framework stays the same.
  std::int64_t rows_per_update = 1;
  std::int64_t updates_per_step = 1;
  std::int64_t passes = 1;
  std::int64_t length_cap = 1;
  std::int64_t steps = 1;
  std::int64_t save_every_steps = 0;
  std::int64_t evaluate_every_steps = 0;
  std::int64_t training_gpus = 1;
  std::int64_t replicas = 1;
  std::int64_t tensor_parallel = 1;
  std::int64_t gpus_per_row = 1;  ///< Counts only for a split, and where no option of its own says it.
  double prompt_tokens = 0;
  double sample_tokens = 0;
  bool colocated = false;  ///< Asks for the engines on the training GPUs, where the framework has the choice.
  bool is_split = false;   ///< Only the GPUs change, so every other choice of the run must stay.
};

/// Options with which the framework would not start, or would hang at once.
class Misconfigured : public WouldFail {
 public:
  Misconfigured(const std::string& message, std::string faulty_option, Value working_value)
      : WouldFail(message), option(std::move(faulty_option)), remedy(std::move(working_value)) {}

  std::string option;
  Value remedy;  ///< A value of that option with which this check passes.
};

class Config;

/// What another release, or another of the framework's files, calls an option.
struct OtherName {
  std::string name;
  std::string key;
  std::string last_release;  ///< That has this name and not `key`. Empty where the name tells nothing of the release.
};

/// A framework's rows of the embedded YAML files, which are read on first use. As a range it holds the options that are
/// described in full, with keys that lack `config.`
class OptionTable {
 public:
  /// The files are named by their paths under `src/frameworks`.
  OptionTable(std::string framework, std::vector<std::string> files);

  const Option* begin() const;
  const Option* end() const;
  /// Null for a key that `config` does not take.
  const Option* find(std::string_view key) const;
  /// All that `config` takes: the range, and then those that are only named.
  std::span<const Option> settable() const;
  /// The rows of every kind.
  std::span<const Option> rows() const;
  /// Read in logs and scripts. Of two for one option, the first counts.
  std::span<const OtherName> other_names() const;
  /// Whether an answer must name this option of a user's, as one that may change the timing and is not simulated.
  /// That is false for those of the kind `not_simulated`, which are listed with their values.
  bool must_name(const std::string& name, const std::string& text) const;

 private:
  struct Content;
  const Content& content() const;

  std::shared_ptr<Content> content_;
};

/// One framework's options and scheduler.
struct Framework {
  /// `switches` are flags with dashes, of which those that turn something on take no value.
  enum class Syntax { python, flags, hydra, yaml, switches };

  std::string name;
  std::string title;
  std::string oldest_version;  ///< Both empty where releases are not told apart.
  std::string newest_version;
  Syntax syntax = Syntax::hydra;
  bool negates_switches = false;   ///< Off is `--no-x` and unset is `--x None`, where otherwise the flag is left out.
  bool keeps_underscores = false;  ///< In its switches.
  /// The standard deviation of the log of a step time that is due to the model itself.
  double model_sigma = 0.06;
  OptionTable options;

  /// Turns the options into policies. On entry the plan holds the costs and the workload.
  void (*configure)(const Config& config, Plan& plan) = nullptr;
  /// Sets the options that give this shape, as nearly as they can.
  void (*adopt)(const BatchShape& shape, Scenario& scenario) = nullptr;
  /// For a scenario that names no release. Null: the newest.
  std::string (*default_version)(const Config& config) = nullptr;
  /// False for policies that no program implements as such, which are never offered as an alternative.
  bool is_launchable = true;
  std::vector<std::string> faster_releases;  ///< Those in which the scheduling got faster, oldest first.
};

std::span<const Framework> frameworks();

/// Files what a map of options states under other names under the framework's own keys too. A configuration may hold
/// both, so an own key that is at its default gives way.
template <typename Options>
void add_own_names(std::string_view framework, Options& options) {
  for (const Framework& known : frameworks()) {
    if (known.name != framework) continue;
    for (const OtherName& other : known.options.other_names()) {
      const auto stated = options.find(other.name);
      if (stated == options.end()) continue;
      const auto [own, is_new] = options.try_emplace(other.key, stated->second);
      const Option* option = known.options.find(other.key);
      if (!is_new && option != nullptr && !is_unset(stated->second.text) &&
          is_same_value(own->second.text, to_text(option->fallback)))
        own->second = stated->second;
    }
  }
}

/// One short line about the options that `OptionTable::must_name` chose. There must be some.
std::string unsimulated_words(std::span<const std::string> names);

/// Whether the engine or the trainer that the option belongs to is in use.
bool applies_to(const Option& option, const Deployment& deployment);

/// The framework's options that play this role, with keys as in `Framework::options`.
std::vector<const Option*> options_with(const Framework& framework, Role role);

/// Throws InputError with the known names.
const Framework& framework_named(std::string_view name, const std::string& where = "framework");

/// One setting as the framework's users would write it.
std::string paste_text(const Framework& framework, std::string_view key, const Value& value);

}  // namespace grposim
