#include "frameworks/frameworks.hpp"

#include <fmt/format.h>

#include "grposim/engine/errors.hpp"

namespace grposim {

std::span<const Framework> frameworks() {
  static const std::vector<Framework> all = {
      trl_async_framework(),        trl_framework(),   ms_swift_framework(),
      pipelinerl_framework(),       verl_framework(),  verl_one_step_off_framework(),
      verl_fully_async_framework(), areal_framework(), custom_framework()};
  return all;
}

const Framework& framework_named(std::string_view name, const std::string& where) {
  for (const Framework& framework : frameworks()) {
    if (framework.name == name) return framework;
  }
  std::vector<std::string> names;
  for (const Framework& framework : frameworks()) names.push_back(framework.name);
  throw InputError(
      fmt::format("{}: unknown framework '{:.60}'; choose one of: {}", where, name, fmt::join(names, ", ")));
}

void adopt_servers(const BatchShape& shape, Scenario& scenario) {
  put_replicas(scenario, shape.replicas);
  adopt_tensor_parallel(shape, scenario);
}

void adopt_tensor_parallel(const BatchShape& shape, Scenario& scenario) {
  if (shape.tensor_parallel == 1) return;
  put(scenario, "hardware.tensor_parallel",
      {.value = static_cast<double>(shape.tensor_parallel), .where = "the batch shape"});
}

std::string paste_text(const Framework& framework, std::string_view key, const Value& value) {
  std::string text = to_text(value);
  if (!key.starts_with("config.")) return fmt::format("{}: {}", key, text);
  key.remove_prefix(std::string_view("config.").size());
  switch (framework.syntax) {
    case Framework::Syntax::python:
      if (const auto* flag = std::get_if<bool>(&value)) text = *flag ? "True" : "False";
      if (const auto* word = std::get_if<std::string>(&value)) text = fmt::format("\"{}\"", *word);
      return fmt::format("{}={}", key, value.index() == 0 ? "None" : text);
    case Framework::Syntax::flags:
      return fmt::format("--{} {}", key, text);
    case Framework::Syntax::hydra:
      return fmt::format("{}={}", key, text);
    case Framework::Syntax::yaml:
      break;
  }
  return fmt::format("{}: {}", key, text);
}

}  // namespace grposim
