// What the rest of the fleet would have sent a miniature's trainer.
#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "batcher.hpp"
#include "world.hpp"

namespace grposim::detail {

/// Fills the trainer's rows with copies of recent groups. A smaller trainer would not do, since a micro-batch lasts as
/// long as its slowest row, and the slowest of many is slower.
///
/// Groups that end together are as long as they are old. Behind a full queue they start in waves, so only some ages
/// occur at any moment. A recent group is therefore copied in proportion to how many groups are now as old as it was
/// when it ended, over how many were so then.
class StandIns {
 public:
  explicit StandIns(const World& world);

  /// Adds to the batcher those that go before this sample.
  [[gnu::noinline]] void precede(const Sample& sample, Batcher& batcher);

 private:
  /// A group, or several small ones that came in a row. The last gives it its duration.
  struct Recent {
    std::vector<Sample> samples;
    double duration_s = 0;
    double peers = 1;  ///< Of its age when it ended, itself included.
    double weight = 0;
  };

  void list_ages(double now_s);
  double groups_aged(double age_s) const;
  /// Returns the sum of the weights.
  double weigh();
  void add_copies(Batcher& batcher);

  const World& world_;
  std::size_t least_samples_;  ///< Of a `Recent`, so that the work does not grow as groups get smaller.
  std::size_t most_recent_;
  std::deque<Recent> recent_;
  std::vector<double> ages_s_;  ///< Of the groups that may still reach the trainer, the oldest first.
  std::size_t oldest_ = 0;      ///< In `World::group_lives`.
  double owed_ = 0;
  double phase_ = 0;
  std::int64_t copies_ = 0;
};

}  // namespace grposim::detail
