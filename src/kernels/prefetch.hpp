// Asking for memory before it is read.
#pragma once

#include <cstdint>

#include "dimwise/core/compiler.hpp"

namespace dimwise::kernels {

inline constexpr std::int64_t line_bytes = 64;

/// The address may lie outside the array, so it is not formed as a pointer into it.
DIMWISE_INLINE void prefetch(const void* base, std::int64_t bytes_ahead) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + bytes_ahead;
  detail::prefetch<2>(reinterpret_cast<const void*>(address));  // NOLINT(*-no-int-to-ptr)
}

}  // namespace dimwise::kernels
