// Reads the frameworks' embedded files of options. Variants of a framework share one, and the trainers that are built
// on transformers also share transformers.yaml. A row under `options` has these fields:
// - `kind`: Left out for an option that is simulated. Otherwise `not_simulated`, `memory` (it serves only the memory
//   check), `server` (a scenario holds it as a cost) or `no_effect`.
// - `type`: `integer`, `number`, `flag`, `text` or `choice`.
// - `default`, `default_since`: The default, which is `null` if left out; and the defaults from given releases on,
//   where they differ.
// - `min`, `max`, `choices`, `nullable`: The values that it takes. Numbers run from 0 to 1e9 unless the row says
//   otherwise.
// - `unit`, `help`: What `grposim options` and the schema show.
// - `role`, `turned_on`: Its `Role`, and a value that turns a switch on. A `memory` switch without a role also
//   changes the speed, so an answer names it when it is on.
// - `harmless`: Values besides the default at which an option that is not simulated changes nothing.
// - `except`: The values at which an option that is simulated is not.
// - `since`, `until`: The first release that has it, and the first that no longer does.
// - `also`, `formerly`: Its other names; and its earlier names, each with the last release that used it.
// - `in_full`: That it has no short name, because that would also fit an option of the policy.
// - `sets`, `to`: The key of a cost that follows the option; and its value while the option is on, if that is not the
//   option's own.
// - `needs`: `vllm`, `sglang`, `megatron` or `no_megatron`, if it counts only under that engine or trainer.
// - `server`: The key of the servers' setting that it carries.
// - `only`, `for`: The variants that have the row; and the fields in which one of them differs.
//
// Under `search`, each `Option::Search` lists the patterns of its options, and the first that fits counts. The other
// keys classify options that need no row:
// - `named`: Options that are not simulated and widen no interval, by the block that they are in. Each has its
//   default, or a list of its default and its harmless values.
// - `no_effect`: Patterns for those that are known not to affect timing, or that count only while another option,
//   which has a row, is on.
// - `in_costs`: Patterns for those that describe the model, the data, the rewards or the evaluation, which a scenario
//   holds as its workload and its costs.
// - `servers`: The prefixes under which the framework hands flags to its servers, each with `vllm.yaml` or
//   `sglang.yaml`.
// - `optional_prefix`: A start that one of the framework's files leaves out of its names.
//
// In a pattern, `*` stands for any text. It fits a whole name, or its end from any dot on. A row wins over a pattern,
// and common.yaml has those for every framework.
#include <fmt/format.h>
#include <fnmatch.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <map>
#include <mutex>
#include <sstream>
#include <stdexcept>

#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/framework.hpp"
#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim {
namespace {

const std::map<std::string_view, const char*>& option_files() {
  static const std::map<std::string_view, const char*> files = {
#include "option_files.inc"
  };
  return files;
}

template <typename Enum>
using Spellings = std::map<std::string_view, Enum>;

constexpr auto kSearchNames = std::to_array<std::string_view>(
    {"unlisted",   "kept",       "rules",          "split",       "rows",     "row_gpus", "memory_share",
     "seats",      "prefill",    "eager",          "turn_on",     "turn_off", "sleep",    "packing",
     "gpu_tokens", "tokens",     "cutting_tokens", "samples",     "follows",  "tensor",   "pipeline",
     "context",    "experts",    "sharding",       "recompute",   "offload",  "lower",    "offered",
     "staler_on",  "staler_off", "precision",      "speculation", "upkeep"});
static_assert(kSearchNames.size() == static_cast<std::size_t>(Option::Search::upkeep) + 1);

/// The fields of one row, as one framework has them. Each is taken once, so that a misspelt one is left over.
class RowFields {
 public:
  RowFields(const YAML::Node& row, const std::string& framework) {
    add(row);
    if (const YAML::Node variants = take("for"); variants.IsMap() && variants[framework]) add(variants[framework]);
  }

  /// Null where the row does not have it.
  YAML::Node take(const std::string& name) {
    const auto field = fields_.extract(name);
    return field ? field.mapped() : YAML::Node();
  }

  template <typename Type>
  void read(const std::string& name, Type& value) {
    if (const YAML::Node field = take(name); !field.IsNull()) value = field.as<Type>();
  }

  template <typename Enum>
  void read(const std::string& name, const Spellings<Enum>& spellings, Enum& value) {
    if (const YAML::Node field = take(name); !field.IsNull()) value = spellings.at(field.Scalar());
  }

  void read(const std::string& name, Version& release) {
    if (const YAML::Node field = take(name); !field.IsNull()) release = Version::parse(field.Scalar());
  }

  void check_all_taken() const {
    if (!fields_.empty()) throw std::logic_error("no field is called " + fields_.begin()->first);
  }

 private:
  void add(const YAML::Node& row) {
    // Assigning to a node would change the document.
    for (const auto& field : row) fields_[field.first.Scalar()].reset(field.second);
  }

  std::map<std::string, YAML::Node> fields_;
};

Option option_of_row(const std::string& key, RowFields& fields) {
  using Kind = Option::Kind;
  using Type = Option::Type;
  static const Spellings<Kind> kinds = {{"memory", Kind::memory},
                                        {"not_simulated", Kind::not_simulated},
                                        {"server", Kind::server},
                                        {"no_effect", Kind::no_effect}};
  static const Spellings<Type> types = {{"integer", Type::integer},
                                        {"number", Type::number},
                                        {"flag", Type::flag},
                                        {"text", Type::text},
                                        {"choice", Type::choice}};
  static const Spellings<Role> roles = {{"group_size", Role::group_size},
                                        {"batch", Role::batch},
                                        {"accumulation", Role::accumulation},
                                        {"processes", Role::processes},
                                        {"generation_gpus", Role::generation_gpus},
                                        {"save_interval", Role::save_interval},
                                        {"save_switch", Role::save_switch},
                                        {"evaluation_interval", Role::evaluation_interval},
                                        {"evaluation_switch", Role::evaluation_switch},
                                        {"reference_pass", Role::reference_pass},
                                        {"gradient_checkpointing", Role::gradient_checkpointing},
                                        {"staleness_limit", Role::staleness_limit},
                                        {"engine_switch", Role::engine_switch},
                                        {"host_optimizer", Role::host_optimizer},
                                        {"turns", Role::turns},
                                        {"full_tuning", Role::full_tuning}};
  using Needs = Option::Needs;
  static const Spellings<Needs> needs = {{"vllm", Needs::vllm},
                                         {"sglang", Needs::sglang},
                                         {"megatron", Needs::megatron},
                                         {"no_megatron", Needs::no_megatron}};
  Option option{.key = key, .type = Type::any, .max = 1e9};
  fields.read("kind", kinds, option.kind);
  fields.read("type", types, option.type);
  fields.read("role", roles, option.role);
  fields.read("needs", needs, option.needs);
  if (option.kind == Kind::not_simulated) option.help = "Not simulated; it widens the intervals";
  fields.read("help", option.help);
  fields.read("unit", option.unit);
  fields.read("min", option.min);
  fields.read("max", option.max);
  fields.read("choices", option.choices);
  fields.read("nullable", option.nullable);
  fields.read("harmless", option.harmless);
  fields.read("except", option.except);
  fields.read("server", option.server_cost);
  fields.read("in_full", option.written_in_full);
  fields.read("sets", option.sets);
  if (const YAML::Node to = fields.take("to"); !to.IsNull())
    option.sets_to = parse_value(option_of(cost_key(option.sets).value()), to.Scalar(), nullptr, "its row");
  fields.read("since", option.since);
  fields.read("until", option.until);
  const auto value = [&](const YAML::Node& node) {
    return node.IsNull() ? Value() : parse_value(option, node.Scalar(), nullptr, "its row");
  };
  option.fallback = value(fields.take("default"));
  option.on = value(fields.take("turned_on"));
  for (const auto& release : fields.take("default_since"))
    option.default_since.emplace_back(Version::parse(release.first.Scalar()), value(release.second));
  return option;
}

/// `usual` is the default, or a list of the default and the harmless values.
Option named_option(const std::string& key, const YAML::Node& usual) {
  Option option{
      .key = key, .type = Option::Type::any, .help = "Not simulated", .nullable = true, .kind = Option::Kind::named};
  const YAML::Node fallback = usual.IsSequence() ? usual[0] : usual;
  if (!fallback.IsNull()) option.fallback = parse_value(option, fallback.Scalar(), nullptr, key);
  for (std::size_t i = 1; i < usual.size(); ++i) option.harmless.push_back(usual[i].Scalar());
  return option;
}

/// A pattern fits a whole name, or its end from any dot on.
bool fits_pattern(const std::string& name, const std::string& pattern) {
  for (std::size_t start = 0;; ++start) {
    if (fnmatch(pattern.c_str(), name.c_str() + start, 0) == 0) return true;
    start = name.find('.', start);
    if (start == std::string::npos) return false;
  }
}

/// Whether the name is the key with one or two letters of its last part mistyped.
bool is_slip_for(std::string_view name, std::string_view key) {
  constexpr std::size_t kShortestPart = 6;
  const std::size_t start = key.rfind('.') + 1;
  return key.size() - start >= kShortestPart && name.starts_with(key.substr(0, start)) &&
         name.size() + 2 >= key.size() && name.size() <= key.size() + 2 &&
         edit_distance(name.substr(start), key.substr(start)) <= 2;
}

/// A secret may stand where a name belongs. A name is made of short words, each in one case and with few digits.
bool looks_like_a_name(const std::string& name) {
  constexpr std::size_t kLongestName = 120;
  constexpr std::size_t kLongestWord = 18;
  constexpr std::ptrdiff_t kMostDigits = 3;
  if (name.empty() || name.size() > kLongestName || boost::is_digit()(name[0]) || boost::is_upper()(name[0]))
    return false;
  std::vector<std::string> words;
  boost::split(words, name, boost::is_any_of("._-"));
  return std::ranges::all_of(words, [](const std::string& word) {
    const auto digit = boost::is_from_range('0', '9');
    return word.size() <= kLongestWord && std::ranges::count_if(word, digit) <= kMostDigits &&
           (boost::all(word, digit || boost::is_from_range('a', 'z')) ||
            boost::all(word, digit || boost::is_from_range('A', 'Z')));
  });
}

}  // namespace

std::string_view name_of(Option::Search search) { return kSearchNames.at(static_cast<std::size_t>(search)); }

struct OptionTable::Content {
  std::string framework;
  std::vector<std::string> files;
  std::once_flag once;
  std::vector<Option> rows;  ///< Those that are described in full, those that are only named, and the rest.
  std::size_t described = 0;
  std::size_t settable = 0;
  std::map<std::string, std::size_t, std::less<>> places;  ///< In `rows`, by key.
  std::vector<OtherName> other_names;
  std::vector<std::string> passed_over;  ///< The patterns of `no_effect` and `in_costs`.

  const Option* row(std::string_view key) const {
    const auto found = places.find(key);
    return found != places.end() ? &rows[found->second] : nullptr;
  }

  void add(Option option) {
    if (!places.emplace(option.key, rows.size()).second) throw std::logic_error(option.key + " has two rows");
    rows.push_back(std::move(option));
  }

  void add_row(const std::string& key, const YAML::Node& node) {
    RowFields fields(node, framework);
    std::vector<std::string> only = {framework};
    fields.read("only", only);
    // Variants share their configuration, and each ignores what is for another.
    if (std::ranges::count(only, framework) == 0) return passed_over.push_back(key);
    add(option_of_row(key, fields));
    for (const auto& name : fields.take("also")) other_names.push_back({name.Scalar(), key});
    for (const auto& name : fields.take("formerly"))
      other_names.push_back({name.first.Scalar(), key, name.second.Scalar()});
    fields.check_all_taken();
  }

  void add_names_without(const std::string& prefix) {
    std::vector<OtherName> names = other_names;
    for (const Option& option : rows) names.push_back({option.key, option.key});
    for (const OtherName& whole : names) {
      if (whole.name.starts_with(prefix)) other_names.push_back({whole.name.substr(prefix.size()), whole.key});
    }
  }

  void add_own_rows(const std::string& file, const YAML::Node& root) {
    for (const auto& entry : root["options"]) {
      try {
        add_row(entry.first.Scalar(), entry.second);
      } catch (const std::exception& error) {
        throw std::logic_error(fmt::format("{}: the row of {} is wrong: {}", file, entry.first.Scalar(), error.what()));
      }
    }
    for (const auto& block : root["named"]) {
      for (const auto& entry : block.second)
        add(named_option(block.first.Scalar() + entry.first.Scalar(), entry.second));
    }
    for (const char* list : {"no_effect", "in_costs"}) {
      std::istringstream patterns(root[list].as<std::string>(""));
      for (std::string pattern; patterns >> pattern;) passed_over.push_back(pattern);
    }
  }

  /// The first pattern that fits an option counts.
  void add_search_methods(const YAML::Node& root) {
    for (const auto& entry : root["search"]) {
      const auto* method = std::ranges::find(kSearchNames, entry.first.Scalar());
      if (method == kSearchNames.end()) throw std::logic_error("no way to search is called " + entry.first.Scalar());
      std::istringstream patterns(entry.second.Scalar());
      for (std::string pattern; patterns >> pattern;) {
        for (Option& option : rows) {
          if (option.kind <= Option::Kind::memory && option.search == Option::Search::unlisted &&
              fits_pattern(option.key, pattern))
            option.search = static_cast<Option::Search>(method - kSearchNames.begin());
        }
      }
    }
  }

  /// The flags that a framework hands to its servers under a prefix. Only those with a row of its own are simulated.
  void add_server_flags(const std::string& prefix, const std::string& file) {
    Content server;
    server.add_own_rows(file, YAML::Load(option_files().at(file)));
    for (const Option& flag : server.rows) {
      if (row(prefix + flag.key) != nullptr) continue;
      Option option = named_option(prefix + flag.key, YAML::Node());
      option.fallback = flag.fallback;
      option.harmless = flag.harmless;
      add(std::move(option));
    }
    for (const std::string& pattern : server.passed_over) passed_over.push_back(prefix + pattern);
  }

  void put_in_order() {
    using Kind = Option::Kind;
    // What only the memory check reads comes after the other options that are described.
    const auto rank = [](const Option& option) {
      return option.kind == Kind::not_simulated ? Kind::simulated : option.kind;
    };
    std::ranges::stable_sort(rows, {}, rank);
    for (std::size_t place = 0; place < rows.size(); ++place) {
      places[rows[place].key] = place;
      if (rows[place].kind < Kind::named) ++described;
      if (rows[place].kind <= Kind::named) ++settable;
    }
  }

  void read() {
    files.emplace_back("common.yaml");
    std::vector<YAML::Node> roots;
    for (const std::string& file : files) add_own_rows(file, roots.emplace_back(YAML::Load(option_files().at(file))));
    for (const YAML::Node& root : roots) {
      add_search_methods(root);
      for (const auto& server : root["servers"]) add_server_flags(server.first.Scalar(), server.second.Scalar());
      if (const YAML::Node prefix = root["optional_prefix"]) add_names_without(prefix.Scalar());
    }
    put_in_order();
  }
};

OptionTable::OptionTable(std::string framework, std::vector<std::string> files)
    : content_(std::make_shared<Content>()) {
  content_->framework = std::move(framework);
  content_->files = std::move(files);
}

const OptionTable::Content& OptionTable::content() const {
  std::call_once(content_->once, &Content::read, *content_);
  return *content_;
}

const Option* OptionTable::begin() const { return content().rows.data(); }

const Option* OptionTable::end() const { return begin() + content().described; }

const Option* OptionTable::find(std::string_view key) const {
  const Option* option = content().row(key);
  return option != nullptr && option->kind <= Option::Kind::named ? option : nullptr;
}

std::span<const Option> OptionTable::settable() const { return rows().first(content().settable); }

std::span<const Option> OptionTable::rows() const { return content().rows; }

std::span<const OtherName> OptionTable::other_names() const { return content().other_names; }

bool OptionTable::must_name(const std::string& name, const std::string& text) const {
  using Kind = Option::Kind;
  if (is_unset(text) || !looks_like_a_name(name)) return false;
  const Content& table = content();
  if (const Option* option = table.row(name)) {
    const bool changes_speed = option->kind == Kind::memory && option->role == Role::none && option->on != Value();
    if (changes_speed || option->kind == Kind::named || option->kind == Kind::server)
      return !is_harmless(*option, text);
    return std::ranges::any_of(option->except, [&](const std::string& value) { return is_same_value(text, value); });
  }
  if (std::ranges::count(table.other_names, name, &OtherName::name) > 0) return false;
  // A server's flags may be spelt with dashes.
  const std::string plain = boost::replace_all_copy(name, "-", "_");
  if (const Option* flag = table.row(plain)) return flag->kind != Kind::named || !is_harmless(*flag, text);
  // A wide pattern would also hide the misspelling of an option that matters.
  const bool is_misspelt =
      std::ranges::any_of(*this, [&](const Option& option) { return is_slip_for(plain, option.key); });
  return std::ranges::none_of(table.passed_over, [&](const std::string& pattern) {
    return fits_pattern(plain, pattern) && !(is_misspelt && pattern.ends_with('*'));
  });
}

std::string unsimulated_words(std::span<const std::string> names) {
  constexpr std::size_t kRoomForNames = 100;
  std::size_t shown = 1;
  for (std::size_t length = names[0].size(); shown < names.size(); ++shown) {
    length += names[shown].size() + 2;
    if (length > kRoomForNames) break;
  }
  return fmt::format(
      "these options are not simulated, and may change the speed: {}{}", fmt::join(names.first(shown), ", "),
      shown < names.size() ? fmt::format(" and {} more (inspect --json lists all)", names.size() - shown) : "");
}

}  // namespace grposim
