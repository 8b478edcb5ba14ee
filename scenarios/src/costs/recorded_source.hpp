// Recorded rollouts as the engine's source.
#pragma once

#include "grposim/scenarios/costs.hpp"
#include "grposim/scenarios/rollouts.hpp"

namespace grposim {

/// Gives the groups in their order, and starts over at their end. What the file has no column for is drawn.
class RecordedSource final : public RolloutSource {
 public:
  struct Factors {
    double prompt_tokens = 1;
    double completion_tokens = 1;
    double tool_tokens = 1;
    double tool_s = 1;
    double reset_s = 1;
    double reward_s = 1;

    bool operator==(const Factors&) const = default;
  };

  struct Thinning {
    std::int64_t whole_groups = 0;
    std::int64_t block_groups = 1;
    double pace = 1;
    double phase = 0.5;
  };

  /// A turn of `recorded_cap` tokens was cut there.
  RecordedSource(std::shared_ptr<const Rollouts> rollouts, Workload drawn, double recorded_cap);

  /// Adds groups that the file lacks: this share that went stale and was this much longer, and the tied ones that the
  /// workload has beyond the file's.
  void add_missing(double stale_fraction, double stretch);
  std::optional<std::size_t> recorded_group(std::int64_t group) const;

  Prompt prompt(std::int64_t group, Random& random) const override;
  bool has_equal_rewards(std::int64_t group) const override;
  Attempt attempt(const GroupKey& group, RolloutKey& rollout) const override;
  double reset_s(const GroupKey& group, RolloutKey& rollout) const override;
  [[gnu::flatten]] std::int64_t completion_tokens(const GroupKey& group, RolloutKey& rollout) const override;
  ToolCall tool_call(const GroupKey& group, RolloutKey& rollout) const override;
  bool may_call_out() const override;
  bool computes_rewards() const override { return !drawn_.reward_s.is_zero(); }
  double reward_s(const GroupKey& group, RolloutKey& rollout) const override;

  Factors factors;
  Thinning thinning;

 private:
  enum class Fate { recorded, stale, tied };

  /// The recorded group that a simulated one is, or that it is modelled on.
  struct Place {
    std::size_t group = 0;
    Fate fate = Fate::recorded;
  };

  struct Pick {
    std::span<const std::uint32_t> turns;
    double stretch = 1;
  };

  Place place_of(std::int64_t group) const;
  std::size_t member_of(std::size_t group, std::int64_t member) const;
  double mean_turn_tokens(std::size_t group) const;
  Pick pick(const GroupKey& group, const RolloutKey& rollout) const;
  [[gnu::noinline]] Pick pick_further(std::size_t own, const RolloutKey& rollout, double stretch) const;
  const RecordedTurn& turn_of(const Pick& picked, std::int32_t turn) const;

  std::shared_ptr<const Rollouts> rollouts_;
  Workload drawn_;
  double recorded_cap_;
  double missing_fraction_ = 0;
  double stale_among_missing_ = 0;
  double missing_stretch_ = 1;
};

/// Multiplies the stage's times in the model's recorded rollouts, if it has any.
void scale_rollouts(Model& model, Stage stage, double factor);

}  // namespace grposim
