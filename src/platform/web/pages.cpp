#include "platform/pages.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace dimwise::platform {

// The module's memory takes room only where it is written to, and calloc would write to all of it.
// What lies past the heap's end is still zero.
std::shared_ptr<char> reserve_zeros(std::size_t size) {
  const auto unused = reinterpret_cast<std::uintptr_t>(::sbrk(0));
  std::shared_ptr<char> memory(new char[size], std::default_delete<char[]>());
  const auto start = reinterpret_cast<std::uintptr_t>(memory.get());
  const std::size_t used = start < unused ? std::min(size, unused - start) : 0;
  // Through a volatile pointer, since the compiler takes new memory to hold nothing.
  volatile char* const bytes = memory.get();
  std::size_t done = 0;
  for (; done + sizeof(std::uint64_t) <= used; done += sizeof(std::uint64_t)) {
    volatile auto& word = reinterpret_cast<volatile std::uint64_t&>(bytes[done]);
    if (word != 0) word = 0;
  }
  std::fill(bytes + done, bytes + used, 0);
  return memory;
}

}  // namespace dimwise::platform
