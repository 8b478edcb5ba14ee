// Finds a run's options in its log and in the files beside it.
#include "runs/run_config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "formats/text.hpp"
#include "grposim/engine/errors.hpp"
#include "grposim/replay/log_limits.hpp"
#include "grposim/scenarios/launch.hpp"
#include "grposim/scenarios/yaml_entries.hpp"

namespace grposim::reading {
namespace {

namespace fs = std::filesystem;

/// Where frameworks and trackers save a run's options, best first.
constexpr std::array<std::string_view, 12> kConfigFileNames = {"resolved_config.json",
                                                               "args.json",
                                                               "training_args.json",
                                                               "config.json",
                                                               "config.yaml",
                                                               "config.yml",
                                                               "files/config.yaml",
                                                               ".hydra/config.yaml",
                                                               "exp_config.yaml",
                                                               "conf/exp_config.yaml",
                                                               "configs/orchestrator.json",
                                                               "configs/orchestrator.toml"};

constexpr std::array<std::string_view, 4> kCommonModelOptions = {"model", "model_name_or_path", "_name_or_path",
                                                                 "model_path"};

/// W&B wraps each option: `name: {value: 8, desc: null}`.
Options without_wandb_wrappers(Options options) {
  const auto is_wrapped = [](const Options::value_type& entry) {
    std::string_view path = entry.first;
    if (take_until(path, ".") == "wandb_version") return true;
    const std::string_view field = take_until(path, ".");
    return field == "value" || field == "desc";
  };
  if (!std::ranges::all_of(options, is_wrapped)) return options;
  Options plain;
  for (auto& [key, option] : options) {
    std::string_view path = key;
    const std::string name(take_until(path, "."));
    if (consume(path, "value") && name != "_wandb") plain.emplace(name + std::string(path), std::move(option));
  }
  return plain;
}

/// Hydra's `${other.option}`. A reference to anything else, such as the environment, leaves the option unknown.
void resolve_references(Options& options) {
  constexpr int kLongestChain = 8;
  constexpr std::size_t kMostBytes = 16 * kMaxYamlBytes;
  std::size_t bytes = 0;
  for (auto& [key, option] : options) {
    for (int link = 0; link < kLongestChain && option.text.starts_with("${") && option.text.ends_with('}'); ++link) {
      const auto target = options.find(std::string_view(option.text).substr(2, option.text.size() - 3));
      if (target == options.end()) break;
      bytes += target->second.text.size();
      if (bytes > kMostBytes) {
        throw InputError(fmt::format("{}: with its references followed the file passes the limit of {} MB",
                                     option.where, kMostBytes >> 20U));
      }
      option.text = target->second.text;
    }
  }
  std::erase_if(options,
                [](const auto& entry) { return contains(entry.second.text, "${") || entry.second.text == "???"; });
}

Options read_options_file(const fs::path& file) {
  Options options;
  for (const YamlEntry& entry : read_yaml_entries(file)) {
    if (entry.is_list || entry.key.size() > kMaxLogKeyBytes) continue;
    options.emplace(printable(entry.key), RecordedOption{printable(entry.text), printable(entry.where)});
  }
  options = without_wandb_wrappers(std::move(options));
  resolve_references(options);
  return options;
}

/// Gives bare names to the options that a user's own file keeps in sections, such as `common`, `async` and `sync`.
Options without_sections(const Options& options, const Dialect& dialect) {
  const auto split = [](std::string_view key) {
    const std::size_t dot = key.rfind('.');
    return dot == kNowhere ? std::pair(std::string_view(), key) : std::pair(key.substr(0, dot), key.substr(dot + 1));
  };
  std::set<std::string_view> trainer_sections;
  for (const auto& [key, option] : options) {
    const auto [section, name] = split(key);
    if (std::ranges::count(dialect.signature_options, name) > 0) trainer_sections.insert(section);
  }
  const bool wants_async = dialect.sections == Dialect::Sections::asynchronous;
  Options own_section;
  Options top_level;
  Options shared_sections;
  for (const auto& [key, option] : options) {
    const auto [section, name] = split(key);
    const std::string title = lower_case(section);
    if (contains(title, "sync") && contains(title, "async") != wants_async) continue;
    if (section.empty() || !trainer_sections.contains(section) || contains(title, "eval")) {
      top_level.emplace(key, option);
    } else {
      (contains(title, "sync") ? own_section : shared_sections).emplace(name, option);
    }
  }
  own_section.merge(top_level);
  own_section.merge(shared_sections);
  return own_section;
}

Options in_framework_names(Options options, const Dialect& dialect) {
  return dialect.sections != Dialect::Sections::none ? without_sections(options, dialect) : std::move(options);
}

/// A checkpoint's config.json describes the model, and a scenario's `config` may be a what-if.
bool configures_run(const Options& options, const Dialect& dialect) {
  if (options.contains("framework") && options.contains("version")) return false;
  return std::ranges::any_of(dialect.signature_options, [&](std::string_view key) { return options.contains(key); });
}

/// The log's folder, and those above it that belong to the same run.
std::vector<fs::path> config_folders(const fs::path& log_file) {
  std::vector<fs::path> folders = {log_file.has_parent_path() ? log_file.parent_path() : "."};
  std::error_code error;
  fs::path inner = fs::absolute(log_file, error).lexically_normal().parent_path();
  for (; inner.has_relative_path(); inner = inner.parent_path()) {
    const std::string name = inner.filename().string();
    const bool part_of_run = name.starts_with("checkpoint-") || name == "log" || name == "logs" || name == "latest" ||
                             name.starts_with("attempt_") || name == "finetune";
    if (!part_of_run) break;
    folders.push_back(inner.parent_path());
  }
  return folders;
}

/// Files of any other name that may hold options. They count only if exactly one does.
std::vector<fs::path> other_config_files(const fs::path& folder, const fs::path& log_file) {
  constexpr std::size_t kMostFiles = 16;
  std::vector<fs::path> files;
  std::error_code error;
  std::size_t seen = 0;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end && ++seen < kMaxFolderEntries;
       entry.increment(error)) {
    const fs::path& file = entry->path();
    const std::string name = file.filename().string();
    const bool yaml = name.ends_with(".yaml") || name.ends_with(".yml");
    const bool json = name.ends_with(".json") && (contains(name, "config") || contains(name, "args"));
    std::error_code status_error;
    if ((!yaml && !json) || !entry->is_regular_file(status_error)) continue;
    if (yaml && file.stem() == log_file.stem()) return {file};
    files.push_back(file);
  }
  std::ranges::sort(files);
  if (files.size() > kMostFiles) files.clear();
  return files;
}

Options find_unconventional_config(const fs::path& folder, const fs::path& log_file, const Dialect& dialect,
                                   RawLog& log) {
  Options found;
  fs::path found_in;
  for (const fs::path& file : other_config_files(folder, log_file)) {
    Options options;
    try {
      options = in_framework_names(read_options_file(file), dialect);
    } catch (const InputError&) {
      continue;  // Nothing says that this file is about the run.
    }
    if (!configures_run(options, dialect)) continue;
    if (!found.empty()) {
      log.note(0, "several files beside the log could be its configuration; name the right one with --config");
      return {};
    }
    found = std::move(options);
    found_in = file.filename();
  }
  if (!found.empty()) log.note(0, fmt::format("took {} to be the run's configuration", printable(found_in.string())));
  return found;
}

Options find_config_beside(const fs::path& log_file, const Dialect& dialect, bool already_configured, RawLog& log) {
  const std::vector<fs::path> folders = config_folders(log_file);
  std::error_code error;
  Options found;
  for (const fs::path& folder : folders) {
    for (const std::string_view name : kConfigFileNames) {
      const fs::path file = folder / name;
      if (!fs::is_regular_file(file, error) || fs::equivalent(file, log_file, error)) continue;
      Options options = in_framework_names(read_options_file(file), dialect);
      if (configures_run(options, dialect)) found.merge(options);
    }
  }
  if (!found.empty() || already_configured) return found;
  found = find_unconventional_config(folders.front(), log_file, dialect, log);
  if (found.empty() && fs::exists(folders.front() / "training_args.bin", error)) {
    log.note(0,
             "the only configuration is training_args.bin, a pickle, which is never opened; in Python, write "
             "args.to_json_string() to args.json beside it");
  }
  return found;
}

std::optional<std::string> text_option(const Options& options, std::string_view key) {
  const auto option = options.find(key);
  if (option == options.end() || option->second.text.empty() || option->second.text == "null") return std::nullopt;
  return option->second.text;
}

std::optional<std::string> wandb_gpu(const fs::path& folder) {
  for (const std::string_view name : {"wandb-metadata.json", "files/wandb-metadata.json"}) {
    std::error_code error;
    try {
      if (fs::is_regular_file(folder / name, error)) return text_option(read_options_file(folder / name), "gpu");
    } catch (const InputError&) {
      return std::nullopt;  // A live run rewrites this file, and the GPU's name is not worth a refusal.
    }
  }
  return std::nullopt;
}

}  // namespace

void gather_config(RawLog& log, const Dialect& dialect, const fs::path& named, Recording& recording) {
  const bool is_configured = !named.empty() || !recording.config.empty();
  if (!named.empty()) {
    recording.config.merge(in_framework_names(read_options_file(named), dialect));
    if (std::ranges::none_of(dialect.signature_options, [&](auto key) { return recording.config.contains(key); })) {
      log.note(0, fmt::format("{} sets none of the main options of {}, such as {}", printable(named.string()),
                              dialect.frameworks.front(), dialect.signature_options.front()));
    }
  }
  Options logged = in_framework_names(std::move(log.options), dialect);

  const bool log_states_options = logged.size() >= kWholeConfiguration && configures_run(logged, dialect);
  recording.config.merge(logged);
  if (!recording.source.empty()) {
    recording.config.merge(find_config_beside(recording.source, dialect, log_states_options || is_configured, log));
    if (!log.gpu) log.gpu = wandb_gpu(recording.source.parent_path());
  }
  recording.planned_steps = log.planned_steps;
  recording.gpu = log.gpu ? log.gpu : text_option(recording.config, "gpu");
  std::vector<std::string_view> model_options = dialect.model_options;
  model_options.insert(model_options.end(), kCommonModelOptions.begin(), kCommonModelOptions.end());
  for (const std::string_view key : model_options) {
    if (const std::optional<std::string> name = text_option(recording.config, key); name && !recording.model)
      recording.model = without_secrets(*name);
  }
}

}  // namespace grposim::reading
