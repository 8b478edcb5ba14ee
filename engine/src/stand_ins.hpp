// What the rest of the fleet would have sent a miniature's trainer.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "batcher.hpp"
#include "world.hpp"

namespace grposim::detail {

/// Fills the trainer's rows with copies of recent groups. A smaller trainer would not do, since a micro-batch lasts as
/// long as its slowest row, and the slowest of many is slower.
///
/// Groups that end together are as long as they are old. Behind a full queue they start in waves, so only some ages
/// occur at any moment. Recent groups are therefore filed by the age at which they ended. Each age is copied in
/// proportion to how many groups would now have it, times the rate at which such groups have lately ended.
class StandIns {
 public:
  explicit StandIns(const World& world);

  /// Adds to the batcher those that go before this sample.
  [[gnu::noinline]] void precede(const Sample& sample, Batcher& batcher);

 private:
  static constexpr std::size_t kAges = 256;

  /// A group's place among the samples of its spell.
  struct Members {
    std::size_t first = 0;
    std::size_t count = 0;
  };

  /// The groups of a stretch of the run. The stretch in progress and the one before it are remembered.
  struct Spell {
    std::vector<Sample> samples;
    std::array<std::vector<Members>, kAges> ended;
    std::array<double, kAges> exposure{};  ///< The groups of each age, summed over the clock.
  };

  void file_group();
  void count_ages();
  /// Returns the sum of the weights.
  double weigh();
  std::span<const Sample> next_group(double total_weight);
  /// Each age has few groups to copy, and their prompts alone would lack the longest of a micro-batch. So a copy gets
  /// a prompt of its own, unless it reaches a limit on its length with either one.
  std::int32_t other_prompt_tokens(std::span<const Sample> group);
  void add_copies(Batcher& batcher);

  const World& world_;
  Random random_;
  std::size_t spell_samples_;
  std::array<double, kAges> least_ages_{};
  Spell current_;
  Spell previous_;
  std::size_t filed_samples_ = 0;  ///< Of the spell in progress.
  double now_ = 0;                 ///< The end of the latest group, on the clock of `GroupLives`.
  double weighed_at_ = 0;
  std::array<std::size_t, kAges> older_{};  ///< The groups that began longer ago than each least age.
  std::size_t stale_ = 0;                   ///< The groups that the trainer would no longer take.
  std::array<double, kAges> groups_{};      ///< Of each age now, whether or not they have ended.
  std::array<double, kAges> weights_up_to_{};
  std::array<std::size_t, kAges> turns_{};
  std::vector<std::size_t> new_ages_;  ///< Of the groups since the last copies.
  double owed_ = 0;
  double phase_ = 0;
  std::int64_t copies_ = 0;
  std::vector<Sample> copy_;
};

}  // namespace grposim::detail
