// Weighs the recent groups by their ages, and copies them by their weights.
#include "stand_ins.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace grposim::detail {
namespace {

/// Two ages within this share count as the same.
constexpr double kAlikeShare = 0.03;
/// Small groups are copied a few at a time, so that the work does not grow as groups get smaller.
constexpr double kSamplesBetweenCopies = 8;

/// Enough that the longest of a micro-batch is among them, and no more, since the lengths change in a run.
std::size_t remembered_samples(const Model& model) {
  const Batching& batching = model.policies.batching;
  const std::int64_t rivals = batching.layout == Batching::Layout::packed ? batching.rows : batching.samples;
  return static_cast<std::size_t>(std::max(32 * model.workload.group_size, 2 * rivals));
}

}  // namespace

StandIns::StandIns(const World& world)
    : world_(world), random_(world.random.derive("stand-ins")), spell_samples_(remembered_samples(world.model)) {
  if (world.scale == 1) return;
  // Ages are evenly spaced below this, where a share of them would be too fine.
  const double unit = expected_sample_tokens(world.model.workload) / 16;
  for (std::size_t age = 0; age < kAges; ++age)
    least_ages_[age] = unit * std::expm1(kAlikeShare * static_cast<double>(age));
}

void StandIns::file_group() {
  const GroupLives::Life& life = world_.group_lives.begun()[static_cast<std::size_t>(current_.samples.back().group)];
  now_ = std::max(now_, life.end);
  const auto age = static_cast<std::size_t>(std::ranges::upper_bound(least_ages_, life.end - life.begin) -
                                            std::next(least_ages_.begin()));
  const std::size_t first = std::exchange(filed_samples_, current_.samples.size());
  current_.ended[age].push_back({first, filed_samples_ - first});
  new_ages_.push_back(age);
}

void StandIns::count_ages() {
  const Staleness& policy = world_.policies.staleness;
  const bool drops = (policy.rule == Staleness::Rule::drop || policy.rule == Staleness::Rule::cancel) &&
                     policy.stamp != Staleness::Stamp::token;
  const std::span<const GroupLives::Life> lives = world_.group_lives.begun();
  while (drops && stale_ < lives.size() && world_.version - lives[stale_].version > policy.limit) ++stale_;
  std::size_t counted = stale_;
  for (std::size_t age = kAges; age-- > 0;) {
    std::size_t& older = older_[age];
    while (older < lives.size() && now_ - lives[older].begin >= least_ages_[age]) ++older;
    groups_[age] = static_cast<double>(std::max(older, counted) - counted);
    counted = std::max(older, counted);
  }
  // Where groups reach the trainer out of the order in which they ended, the clock is already past theirs.
  for (const std::size_t age : new_ages_) groups_[age] = std::max(1.0, groups_[age]);
  new_ages_.clear();
}

double StandIns::weigh() {
  count_ages();
  // Groups that end in one iteration must still have some exposure.
  const double elapsed = std::max(1e-3, now_ - std::exchange(weighed_at_, now_));
  double total = 0;
  for (std::size_t age = 0; age < kAges; ++age) {
    if (groups_[age] > 0) {
      current_.exposure[age] += groups_[age] * elapsed;
      total += groups_[age] * static_cast<double>(current_.ended[age].size() + previous_.ended[age].size()) /
               (current_.exposure[age] + previous_.exposure[age]);
    }
    weights_up_to_[age] = total;
  }
  return total;
}

std::span<const Sample> StandIns::next_group(double total_weight) {
  // Steps of the golden ratio cover the weights more evenly than draws would.
  phase_ = std::fmod(phase_ + std::numbers::phi, 1);
  const auto age = static_cast<std::size_t>(std::ranges::lower_bound(weights_up_to_, (1 - phase_) * total_weight) -
                                            weights_up_to_.begin());
  const std::size_t newer = current_.ended[age].size();
  const std::size_t turn = turns_[age]++ % (newer + previous_.ended[age].size());
  const Spell& spell = turn < newer ? current_ : previous_;
  const Members& members = spell.ended[age][turn < newer ? turn : turn - newer];
  return std::span(spell.samples).subspan(members.first, members.count);
}

std::int32_t StandIns::other_prompt_tokens(std::span<const Sample> group) {
  std::int32_t longest_tokens = 0;
  for (const Sample& sample : group) longest_tokens = std::max(longest_tokens, sample.total_tokens);
  const Sample& first = group.front();
  const std::int64_t tokens = std::max<std::int64_t>(1, world_.source->prompt(first.group, random_).tokens);
  const std::int64_t total_tokens = longest_tokens - first.prompt_tokens + tokens;
  const std::int64_t budget = world_.policies.batching.token_budget;
  // A completion that the context limit cut short would have grown to fill the room that a shorter prompt leaves.
  const bool fits = std::max<std::int64_t>(total_tokens, longest_tokens) < world_.context_limit_tokens() &&
                    (budget == 0 || total_tokens <= budget);
  return fits ? static_cast<std::int32_t>(tokens) : first.prompt_tokens;
}

void StandIns::add_copies(Batcher& batcher) {
  const double total_weight = weigh();
  const double for_next =
      (world_.scale - 1) * std::max(kSamplesBetweenCopies, static_cast<double>(world_.model.workload.group_size));
  const auto is_owed = [&] { return owed_ + for_next >= 0.5; };
  while (is_owed()) {
    const std::span<const Sample> group = next_group(total_weight);
    const std::int32_t more_tokens = other_prompt_tokens(group) - group.front().prompt_tokens;
    ++copies_;
    // All are changed before any is added: copying a value whose fields were just written stalls the processor.
    copy_.assign(group.begin(), group.end());
    for (Sample& sample : copy_) {
      sample.group = -1 - copies_;
      sample.placeholder = true;
      sample.prompt_tokens += more_tokens;
      sample.total_tokens += more_tokens;
    }
    for (const Sample& sample : copy_) {
      if (!is_owed()) break;
      batcher.add(sample);
      --owed_;
    }
  }
}

void StandIns::precede(const Sample& sample, Batcher& batcher) {
  // All of a group's go before its first sample, so that its own samples stay together and can share a row.
  if (!current_.samples.empty() && current_.samples.back().group != sample.group) {
    file_group();
    if (owed_ >= -0.5) {
      add_copies(batcher);
      if (filed_samples_ >= spell_samples_) {
        previous_ = std::exchange(current_, {});
        filed_samples_ = 0;
      }
    }
  }
  current_.samples.push_back(sample);
  owed_ += world_.scale - 1;
}

}  // namespace grposim::detail
