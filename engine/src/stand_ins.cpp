// Weighs the recent groups, and copies them by their weights.
#include "stand_ins.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace grposim::detail {
namespace {

/// Two ages within this share count as the same.
constexpr double kAlikeShare = 0.1;

/// Enough that the longest of a micro-batch is among them, and no more, since the servers' speed changes.
std::size_t remembered_samples(const Batching& batching) {
  const std::int64_t rivals = batching.layout == Batching::Layout::packed ? batching.rows : batching.samples;
  return static_cast<std::size_t>(std::max<std::int64_t>(64, 2 * rivals));
}

std::size_t least_samples_of(const Model& model) {
  const auto group = static_cast<std::size_t>(model.workload.group_size);
  const std::size_t least = std::max<std::size_t>(8, remembered_samples(model.policies.batching) / 64);
  return (least + group - 1) / group * group;
}

}  // namespace

StandIns::StandIns(const World& world)
    : world_(world),
      least_samples_(least_samples_of(world.model)),
      most_recent_(remembered_samples(world.policies.batching) / least_samples_ + 1) {}

void StandIns::list_ages(double now_s) {
  const Staleness& policy = world_.policies.staleness;
  const bool drops = (policy.rule == Staleness::Rule::drop || policy.rule == Staleness::Rule::cancel) &&
                     policy.stamp != Staleness::Stamp::token;
  const auto is_gone = [&](const GroupLife& group) {
    return group.end_s < now_s || (drops && world_.version - group.version > policy.limit);
  };
  const std::vector<GroupLife>& lives = world_.group_lives;
  while (oldest_ < lives.size() && is_gone(lives[oldest_])) ++oldest_;
  ages_s_.clear();
  for (std::size_t index = oldest_; index < lives.size() && lives[index].start_s <= now_s; ++index) {
    if (!is_gone(lives[index])) ages_s_.push_back(now_s - lives[index].start_s);
  }
}

double StandIns::groups_aged(double age_s) const {
  // Which way a search goes cannot be predicted, so this one has no branch for it.
  const auto older_than = [&](double limit_s) {
    std::size_t first = 0;
    for (std::size_t count = ages_s_.size(); count > 1; count -= count / 2)
      first += ages_s_[first + count / 2 - 1] > limit_s ? count / 2 : 0;
    return first + (!ages_s_.empty() && ages_s_[first] > limit_s ? 1 : 0);
  };
  return static_cast<double>(older_than((1 - kAlikeShare) * age_s) - older_than((1 + kAlikeShare) * age_s));
}

double StandIns::weigh() {
  Recent& last = recent_.back();
  const GroupLife& life = world_.group_lives[static_cast<std::size_t>(last.samples.back().group)];
  list_ages(life.end_s);
  last.duration_s = life.end_s - life.start_s;
  last.peers = std::max(1.0, groups_aged(last.duration_s));
  double total = 0;
  for (Recent& group : recent_) {
    group.weight = &group == &last ? 1 : groups_aged(group.duration_s) / group.peers;
    total += group.weight;
  }
  return total;
}

void StandIns::add_copies(Batcher& batcher) {
  const double total = weigh();
  const double for_next = (world_.scale - 1) * static_cast<double>(least_samples_);
  const auto is_owed = [&] { return owed_ + for_next >= 0.5; };
  while (is_owed()) {
    // Steps of the golden ratio cover the weights more evenly than draws would.
    phase_ = std::fmod(phase_ + std::numbers::phi, 1);
    auto group = recent_.begin();
    for (double rest = phase_ * total; group + 1 != recent_.end() && rest >= group->weight; ++group)
      rest -= group->weight;
    for (auto sample = group->samples.begin(); sample != group->samples.end() && is_owed(); ++sample, --owed_) {
      Sample copy = *sample;
      if (sample == group->samples.begin() || sample[-1].group != sample->group) ++copies_;
      copy.group = -1 - copies_;
      copy.placeholder = true;
      batcher.add(copy);
    }
  }
}

void StandIns::precede(const Sample& sample, Batcher& batcher) {
  // All of a group's go before its first sample, so that its own samples stay together and can share a row.
  const auto ends = [&](const std::vector<Sample>& samples) {
    return samples.back().group != sample.group &&
           samples.size() + static_cast<std::size_t>(world_.model.workload.group_size) > least_samples_;
  };
  if (recent_.empty() || ends(recent_.back().samples)) {
    if (!recent_.empty()) add_copies(batcher);
    if (recent_.size() == most_recent_) recent_.pop_front();
    recent_.emplace_back();
  }
  recent_.back().samples.push_back(sample);
  owed_ += world_.scale - 1;
}

}  // namespace grposim::detail
