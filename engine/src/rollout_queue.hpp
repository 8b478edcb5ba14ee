// The queue between scoring and training.
#pragma once

#include <span>
#include <vector>

#include "admission.hpp"

namespace grposim::detail {

/// Scored samples, between the scorer and the trainer.
class RolloutQueue {
 public:
  RolloutQueue(World& world, Admission& admission);

  bool blocks_producer() const;
  /// Takes as many as there is room for, and returns how many.
  std::size_t push(std::span<const Sample> samples);
  /// The next sample that the order allows, valid until the next push or pop. Null if it has not arrived.
  const Sample* pop();
  /// Applies the drop-oldest rule, once the trainer has had its chance at a push. Returns whether any were dropped.
  bool evict_overflow();
  /// The trainer has finished with this many samples, which makes room in the committed stage.
  void processed(std::int64_t samples);

 private:
  struct Ranked {
    std::int64_t rank;
    std::int64_t arrival;
    Sample sample;

    bool operator<(const Ranked& other) const {
      return rank != other.rank ? rank > other.rank : arrival > other.arrival;
    }
  };

  std::int64_t size() const { return in_order_.size() + std::ssize(ranked_); }
  bool has_next() const;
  Sample take_next();
  void commit();

  World& world_;
  Admission& admission_;
  const Queueing& policy_;
  std::int64_t batch_groups_ = 1;

  Ring<Sample> in_order_;       ///< In completion order.
  std::vector<Ranked> ranked_;  ///< A heap, for the other orders.
  std::int64_t arrivals_ = 0;
  std::int64_t taken_samples_ = 0;

  Sample popped_;
  Ring<Sample> committed_;
  std::int64_t released_samples_ = 0;
  std::int64_t processed_samples_ = 0;
};

}  // namespace grposim::detail
