// Memory by the page.
#pragma once

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <cstddef>
#include <memory>

namespace dimwise::platform {

inline constexpr std::size_t huge_page = std::size_t{1} << 21U;

/// For the huge pages that lie wholly within the bytes. Faulting those in one by one can take
/// longer than filling them.
inline void advise_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t size,
                              [[maybe_unused]] bool are_wanted = true) {
#ifdef MADV_HUGEPAGE
  if (std::align(huge_page, huge_page, start, size) == nullptr) return;
  ::madvise(start, size / huge_page * huge_page, are_wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
}

/// Zeros, which take memory only where they are written to. If the system has huge pages, they
/// begin with one.
std::shared_ptr<char> reserve_zeros(std::size_t size);

}  // namespace dimwise::platform
