// Asking for memory before it is read.
#pragma once

#include <cstdint>

namespace dimwise::kernels {

inline constexpr std::int64_t line_bytes = 64;

/// The address may lie outside the array, so it is not formed as a pointer into it.
[[gnu::always_inline]] inline void prefetch(const void* base, std::int64_t bytes_ahead) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + bytes_ahead;
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-no-int-to-ptr)
}

}  // namespace dimwise::kernels
