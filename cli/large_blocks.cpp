// Asks for huge pages under large allocations. A big model fills a few dozen megabytes once, and
// taking them 4 KiB at a time would be a fifth of the whole run.
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define DIMWISE_ADDRESS_SANITIZER
#endif
#endif

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__) && !defined(DIMWISE_ADDRESS_SANITIZER)
#include <sys/mman.h>

#include <cstdlib>
#include <new>

void* operator new(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  void* block = nullptr;
  if (bytes < huge_page) {
    block = std::malloc(bytes == 0 ? 1 : bytes);
  } else if (posix_memalign(&block, huge_page, bytes) == 0) {
    madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
#endif
