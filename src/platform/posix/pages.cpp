#include "platform/pages.hpp"

#include <sys/mman.h>

#include <new>

namespace dimwise::platform {

std::shared_ptr<char> reserve_zeros(std::size_t size) {
  const std::size_t room = size + (2 * huge_page);
  void* start = ::mmap(nullptr, room, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<void> owner(start, [room](void* all) { ::munmap(all, room); });
  advise_huge_pages(start, room, false);
  std::size_t left = room;
  return {owner, static_cast<char*>(std::align(huge_page, size, start, left))};
}

}  // namespace dimwise::platform
