#include "platform/pages.hpp"

#include <new>

#include "platform/windows/win32.hpp"

namespace dimwise::platform {

std::shared_ptr<char> reserve_zeros(std::size_t size) {
  void* const start = ::VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) throw std::bad_alloc();
  return {static_cast<char*>(start), [](char* all) { ::VirtualFree(all, 0, MEM_RELEASE); }};
}

}  // namespace dimwise::platform
