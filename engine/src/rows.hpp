// The rows of the micro-batch that is being filled.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace grposim::detail {

/// One training process's part of a micro-batch.
struct Row {
  std::int64_t tokens = 0;
  std::int64_t longest_tokens = 0;
  double load = 0;  ///< Attention work, by which rows are balanced.
  std::int64_t last_group = -1;
};

/// Rows in a knock-out tournament by load, so that the lightest of hundreds is found without a look at each. Of equal
/// ones the first wins.
class Rows {
 public:
  explicit Rows(std::size_t count)
      : count_(count), rows_(std::bit_ceil(count), {.load = HUGE_VAL}), winners_(2 * rows_.size()) {
    clear();
  }

  std::span<Row> all() { return {rows_.data(), count_}; }
  std::size_t size() const { return count_; }
  Row& lightest() { return rows_[winners_[1]]; }

  /// Null if every row holds more.
  Row* lightest_within(std::int64_t most_tokens) {
    if (lightest().tokens <= most_tokens) return &lightest();
    Row* found = nullptr;
    double least_load = HUGE_VAL;
    for (Row& row : all()) {
      const double load = row.tokens <= most_tokens ? row.load : HUGE_VAL;
      found = load < least_load ? &row : found;
      least_load = std::min(least_load, load);
    }
    return found;
  }

  /// To be called once a row's load has risen.
  void rank(const Row& row) {
    auto winner = static_cast<std::size_t>(&row - rows_.data());
    // Loads are never negative, so their bits are in the same order, and one more breaks a tie for the first row.
    auto least_bits = std::bit_cast<std::uint64_t>(row.load);
    for (std::size_t place = rows_.size() + winner; place > 1; place /= 2) {
      const std::size_t rival = winners_[place ^ 1U];
      const auto rival_bits = std::bit_cast<std::uint64_t>(rows_[rival].load);
      winner ^= (winner ^ rival) & -static_cast<std::size_t>(rival_bits < least_bits + place % 2);
      least_bits = std::min(least_bits, rival_bits);
      winners_[place / 2] = winner;
    }
  }

  void clear() {
    std::fill_n(rows_.begin(), count_, Row{});
    for (std::size_t place = winners_.size() - 1; place > 0; --place)
      winners_[place] = place >= rows_.size() ? place - rows_.size() : winners_[2 * place];
  }

 private:
  std::size_t count_;
  std::vector<Row> rows_;  ///< Made up to a power of two with rows that never win.
  std::vector<std::size_t> winners_;
};

}  // namespace grposim::detail
