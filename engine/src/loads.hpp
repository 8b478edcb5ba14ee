// How many rollouts each server has.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace grposim::detail {

/// The servers in a knock-out tournament by load, so that the least loaded of hundreds is known without a look at each.
/// An entry is one number, load then server, so of equal ones the first wins and no match needs a branch.
class Loads {
 public:
  explicit Loads(std::size_t servers) : servers_(servers), entries_(2 * std::bit_ceil(servers), UINT64_MAX) {
    for (std::size_t server = 0; server < servers; ++server) enter(server, server);
  }

  std::size_t size() const { return servers_; }
  std::size_t least_loaded() const { return static_cast<std::uint32_t>(entries_[1]); }
  void add(std::size_t server) { enter(server, entries_[seat_of(server)] + kOneRollout); }
  void remove(std::size_t server) { enter(server, entries_[seat_of(server)] - kOneRollout); }

 private:
  static constexpr std::uint64_t kOneRollout = std::uint64_t{1} << 32U;

  std::size_t seat_of(std::size_t server) const { return entries_.size() / 2 + server; }

  void enter(std::size_t server, std::uint64_t entry) {
    std::uint64_t* entries = entries_.data();
    for (std::size_t place = seat_of(server); place > 1; place /= 2) {
      entries[place] = entry;
      entry = std::min(entry, entries[place ^ 1U]);
    }
    entries[1] = entry;
  }

  std::size_t servers_;
  std::vector<std::uint64_t> entries_;
};

}  // namespace grposim::detail
