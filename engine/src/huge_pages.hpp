// Memory in large pages, where the system has them.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory_resource>

namespace grposim::detail {

/// A large fleet visits its rollouts in no order, so with small pages most visits would miss the cache of addresses.
class HugePages final : public std::pmr::memory_resource {
  static constexpr std::size_t kPageBytes = std::size_t{2} << 20U;

  static std::size_t alignment_for(std::size_t bytes, std::size_t least) {
    return bytes < kPageBytes ? least : kPageBytes;
  }

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* block = std::pmr::new_delete_resource()->allocate(bytes, alignment_for(bytes, alignment));
#ifdef MADV_HUGEPAGE
    if (bytes >= kPageBytes) madvise(block, bytes, MADV_HUGEPAGE);
#endif
    return block;
  }

  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(block, bytes, alignment_for(bytes, alignment));
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace grposim::detail
