// The definition of one key of a scenario.
#pragma once

#include <compare>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace grposim {

/// Nothing (`null`), a flag, a number, text or a list of numbers.
using Value = std::variant<std::monostate, bool, double, std::string, std::vector<double>>;

struct Version {
  int major = 0;
  int minor = 0;
  int patch = 0;

  /// Throws InputError unless the text starts with numbers and dots.
  static Version parse(std::string_view text, const std::string& where = "framework_version");
  auto operator<=>(const Version&) const = default;
};

/// What an option means to code outside its framework's folder, which never knows its name.
enum class Role {
  none,
  group_size,
  batch,            ///< One of the sizes that make up a step's samples.
  processes,        ///< Training processes, which the launcher sets and not the configuration.
  generation_gpus,  ///< Says how many GPUs generate.
  save_interval,
  save_switch,  ///< Must be `on` for the interval to count.
  evaluation_interval,
  evaluation_switch,
  reference_pass,  ///< Adds a pass of the reference model. The first of several is the one to turn on.
  gradient_checkpointing,
  staleness_limit,  ///< A whole number of syncs.
  engine_switch,    ///< Off, the trainer's own model generates.
  host_optimizer,   ///< When `on`, the CPU computes each update.
  turns,            ///< Where it is on, or allows more than one, a rollout has several turns.
  accumulation,     ///< The micro-batches of a step, over which its gradients are summed.
  full_tuning,      ///< Must be `on` for all weights to be trained, where an adapter is the default.
};

/// One key of a scenario. The loader, `--set`, the option listing and the JSON Schema are all made from these.
struct Option {
  /// A `distribution` is a number, a list of recorded values, or a mapping of `distribution_parts`. `any` is a
  /// flag, a number or text, as it looks.
  enum class Type { integer, number, flag, text, choice, list, distribution, any };
  /// What grposim does with a framework's option. A scenario's `config` takes only the first four kinds.
  enum class Kind {
    simulated,
    memory,         ///< Decides what fits in memory. Its effect on speed is not simulated.
    not_simulated,  ///< Changes how long things take in a way that is not simulated, or only in part: see
                    ///< `is_harmless`.
    named,          ///< Not simulated either, but known only by its name and its usual values. It widens no interval.
    server,         ///< A scenario holds it as `server_cost` instead.
    no_effect,      ///< Known not to affect timing.
  };

  /// The engine or the trainer that must be in use for an option to count.
  enum class Needs { nothing, vllm, sglang, megatron, no_megatron };

  /// How `tune` treats an option. Those of one method move together, except where "each" is said.
  enum class Search {
    unlisted,
    kept,   ///< It decides what is learned, or needs more than a changed option, such as a package.
    rules,  ///< A lever, whose values the framework's rules give.
    // These three are written by the framework's `adopt`.
    split,
    rows,      ///< The size of a micro-batch, which the accumulation makes up for.
    row_gpus,  ///< The GPUs that share a row, inside a longer text.
    memory_share,
    seats,
    prefill,  ///< The tokens of a server's iteration.
    eager,
    turn_on,  ///< Each. It takes no memory, and neither does the next.
    turn_off,
    sleep,
    packing,
    gpu_tokens,      ///< The budget of a pass on each of the GPUs that share a sequence.
    tokens,          ///< That of a whole row.
    cutting_tokens,  ///< The same, but a longer sample is cut, so it is searched only where none is.
    samples,
    follows,  ///< The size of a pass without gradients, which is raised with `tokens` or `samples`, by its unit.
    tensor,
    pipeline,
    context,
    experts,
    sharding,
    recompute,
    offload,
    lower,  ///< Each may be lowered or turned off. Raising it takes other options too.
    // These are listed as other changes, with their price.
    offered,
    staler_on,
    staler_off,
    precision,
    speculation,
    upkeep,
  };

  std::string key;
  Type type = Type::number;
  Value fallback;  ///< The default. Where that is nothing, `null` is allowed too.
  std::string unit;
  std::string help;
  double min = 0;
  double max = 1e12;
  std::vector<std::string> choices;
  Role role = Role::none;
  Value on;                           ///< For a role that is a switch, a value that turns it on.
  bool nullable = false;              ///< `null` means something of its own, beside a default that is not `null`.
  std::vector<std::string> harmless;  ///< Of an option that is not simulated.
  std::vector<std::string> except;    ///< Of one that is: the values at which it is not.
  Kind kind = Kind::simulated;
  Version since;           ///< The first release that has it,
  Version until = {1000};  ///< and the first that no longer does.
  /// What holds where it is unset, from each release on. The oldest is first, and where there is none `fallback` holds.
  std::vector<std::pair<Version, Value>> default_since;
  bool written_in_full = false;  ///< The end of its name means the policy's option of that name.
  std::string sets;              ///< The key of a cost that follows this option, unless the scenario states it.
  Value sets_to;                 ///< What that cost is while this option is on. If nothing, the option's own value.
  std::string server_cost;       ///< The key of the servers' setting that it carries, if any.
  Needs needs = Needs::nothing;
  Search search = Search::unlisted;

  bool allows_null() const { return nullable || fallback.index() == 0; }
};

std::string_view name_of(Option::Search search);

/// Whether the text is `null` or holds nothing, in YAML's or Python's spelling.
bool is_unset(std::string_view text);

/// Whether two texts spell one value. Numbers are compared as numbers, and words without their case.
bool is_same_value(const std::string& one, const std::string& other);

/// Whether an option that is not simulated is harmless at this value. With an `on`, all others are; without one, only
/// `null`, the default and the `harmless` ones.
bool is_harmless(const Option& option, const std::string& text);

/// The keys outside `config`, which every framework shares.
std::span<const Option> cost_options();

/// The keys of a distribution's mapping.
std::span<const Option> distribution_parts();

/// Reads a scalar, or a list where `items` is given. Throws InputError, starting with `where`.
Value parse_value(const Option& option, const std::string& text, const std::vector<std::string>* items,
                  const std::string& where);

/// As YAML would spell it, so that it reads back the same.
std::string to_text(const Value& value);

}  // namespace grposim
