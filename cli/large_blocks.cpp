// Asks for huge pages under large allocations. A big model fills a few dozen megabytes once, and
// taking them 4 KiB at a time would be a fifth of the whole run.
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define DIMWISE_ADDRESS_SANITIZER
#endif
#endif

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__) && !defined(DIMWISE_ADDRESS_SANITIZER)
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <new>

namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;

#if defined(__GLIBC__)
// Smaller blocks come from the heap. It grows ahead of need, to ask for huge pages past the first
// megabyte, which is all that a small model uses. It keeps what is freed, for the next to reuse.
bool prepare_heap() {
  constexpr std::size_t reserve = 16 * huge_page;
  mallopt(M_MMAP_THRESHOLD, huge_page);
  mallopt(M_TRIM_THRESHOLD, 2 * reserve);
  mallopt(M_TOP_PAD, reserve);
  char* const old_end = static_cast<char*>(sbrk(0));
  void* volatile const grows_it = std::malloc(huge_page / 2);
  std::free(grows_it);
  void* start = old_end + (huge_page / 2);
  const std::ptrdiff_t room = static_cast<char*>(sbrk(0)) - static_cast<char*>(start);
  auto bytes = static_cast<std::size_t>(room);
  return room > 0 && std::align(huge_page, huge_page, start, bytes) != nullptr &&
         madvise(start, bytes, MADV_HUGEPAGE) == 0;
}

[[maybe_unused]] const bool has_huge_heap = prepare_heap();
#endif

}  // namespace

void* operator new(std::size_t bytes) {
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
