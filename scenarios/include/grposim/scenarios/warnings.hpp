// Warnings, each with a kind.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace grposim {

enum class WarningKind {
  other,           ///< Added as plain text.
  log,             ///< Part of a log was skipped or repaired.
  release,         ///< The framework's release was assumed, or is unknown to this program.
  assumed_option,  ///< Nothing states an option that matters.
  ignored_option,  ///< An option is set and is not simulated.
  assumed_cost,    ///< Nothing shows a cost that matters.
  hardware,        ///< About the estimate from the GPU and the model.
  moved,           ///< The run was moved to another framework.
  changed_batch,   ///< A move could not keep what a step trains on.
  moved_costs,     ///< A change takes the costs away from where they were measured.
  misfit,          ///< The fitted model does not reproduce the log.
  missed_clock,    ///< The same for its step time, so nothing is recommended.
  no_clock,
  simulation,  ///< Something that happened in the simulated runs.
};

/// A list of texts that also knows each one's kind, so that none has to be found by its wording.
class Warnings : public std::vector<std::string> {
 public:
  using vector::vector;
  Warnings() = default;
  Warnings(std::vector<std::string> texts) : vector(std::move(texts)) {}  // NOLINT: stands in for a plain list

  /// A text that is already listed is not listed again.
  void add(WarningKind kind, std::string text);
  void add(WarningKind kind, std::span<const std::string> texts);
  void add(const Warnings& others);
  /// Returns how many there were.
  std::size_t remove(WarningKind kind);
  WarningKind kind_of(std::string_view text) const;

 private:
  std::map<std::string, WarningKind, std::less<>> kinds_;
};

}  // namespace grposim
