// What must hold of any recording that is read.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>

#include "grposim/engine/errors.hpp"
#include "grposim/replay/recording.hpp"

namespace grposim::fuzz {

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline void require_printable(const std::string& text) {
  require(std::ranges::none_of(text, [](char letter) { return letter == '\x1B' || letter == '\0'; }));
}

inline void require_sane(const std::optional<double>& figure) {
  require(!figure || (std::isfinite(*figure) && *figure >= 0));
}

/// Any bytes give either a refusal or a Recording that keeps its promises.
inline void check_recording(const std::string& bytes) {
  try {
    const Recording recording = read_run_text(bytes, "log");
    require(!recording.steps.empty());
    std::int64_t previous = 0;
    for (const RecordedStep& step : recording.steps) {
      require(step.span >= 1 && step.number >= previous + step.span);
      previous = step.number;
      for (const auto& figure : {step.seconds, step.eval_s, step.save_s, step.mean_completion_tokens,
                                 step.mean_prompt_tokens, step.samples, std::optional(step.seconds_error)}) {
        require_sane(figure);
      }
      for (const auto& [key, value] : step.metrics) {
        require(std::isfinite(value));
        require_printable(key);
      }
    }
    for (const auto& figure : {recording.wall_time_s, recording.seconds_per_step, recording.mean_completion_tokens,
                               recording.samples_per_step}) {
      require_sane(figure);
    }
    for (const auto& [key, option] : recording.config) require_printable(key + option.text + option.where);
    for (const std::string& warning : recording.warnings) require_printable(warning);
  } catch (const InputError& error) {
    require_printable(error.what());
  }
}

}  // namespace grposim::fuzz
