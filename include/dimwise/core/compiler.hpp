// All that differs among compilers. Each hint and built-in function has a form in standard C++,
// which MSVC gets; DIMWISE_STANDARD_ONLY makes any compiler take it, so that it can be tested.
// Internal: these names may change in any release.
#pragma once

#include <cstdint>

#if defined(__GNUC__) && !defined(DIMWISE_STANDARD_ONLY)
#define DIMWISE_HAS_BUILTINS 1
#else
#define DIMWISE_HAS_BUILTINS 0
#endif

#if !DIMWISE_HAS_BUILTINS || !defined(__SIZEOF_INT128__)
#include "dimwise/core/two_words.hpp"
#endif
#if !DIMWISE_HAS_BUILTINS
#include <cmath>
#endif

#if DIMWISE_HAS_BUILTINS
#define DIMWISE_PRAGMA(text) _Pragma(#text)
#define DIMWISE_UNROLL(count) DIMWISE_PRAGMA(GCC unroll count)
#define DIMWISE_NOINLINE [[gnu::noinline]]
#define DIMWISE_COLD [[gnu::cold]]
#elif defined(_MSC_VER)
#define DIMWISE_UNROLL(count)
#define DIMWISE_NOINLINE __declspec(noinline)
#define DIMWISE_COLD
#else
#define DIMWISE_UNROLL(count)
#define DIMWISE_NOINLINE
#define DIMWISE_COLD
#endif

// For thin layers, which cost nothing only once they are merged with their caller.
#if DIMWISE_HAS_BUILTINS && defined(__OPTIMIZE__)
#define DIMWISE_INLINE [[gnu::always_inline]] inline
#elif defined(_MSC_VER)
#define DIMWISE_INLINE __forceinline
#else
#define DIMWISE_INLINE inline
#endif

namespace dimwise::detail {

#if DIMWISE_HAS_BUILTINS && defined(__SIZEOF_INT128__)
__extension__ using Int128 = __int128;
#else
using Int128 = TwoWords;
#endif

// The three functions that report an overflow leave the wrapped result in `out`.
#if DIMWISE_HAS_BUILTINS

DIMWISE_INLINE constexpr bool add_overflows(std::int64_t a, std::int64_t b, std::int64_t& out) {
  return __builtin_add_overflow(a, b, &out);
}
DIMWISE_INLINE constexpr bool sub_overflows(std::int64_t a, std::int64_t b, std::int64_t& out) {
  return __builtin_sub_overflow(a, b, &out);
}
DIMWISE_INLINE constexpr bool mul_overflows(std::int64_t a, std::int64_t b, std::int64_t& out) {
  return __builtin_mul_overflow(a, b, &out);
}

/// std::sqrt, without the time that its header takes to compile.
DIMWISE_INLINE double processor_sqrt(double value) { return __builtin_sqrt(value); }

/// Asks for memory before it is read: into every cache with 3, and with 2 into all but the first.
template <int Locality = 3>
DIMWISE_INLINE void prefetch(const void* address) {
  __builtin_prefetch(address, 0, Locality);
}

#else

constexpr bool narrowing_overflows(Int128 exact, std::int64_t& out) {
  out = static_cast<std::int64_t>(exact);
  return exact != out;
}
constexpr bool add_overflows(std::int64_t a, std::int64_t b, std::int64_t& out) {
  return narrowing_overflows(Int128{a} + b, out);
}
constexpr bool sub_overflows(std::int64_t a, std::int64_t b, std::int64_t& out) {
  return narrowing_overflows(Int128{a} - b, out);
}
constexpr bool mul_overflows(std::int64_t a, std::int64_t b, std::int64_t& out) {
  if (static_cast<std::uint64_t>(a | b) >> 31U != 0) return narrowing_overflows(Int128{a} * b, out);
  out = a * b;
  return false;
}

inline double processor_sqrt(double value) { return std::sqrt(value); }

template <int Locality = 3>
void prefetch(const void* /*address*/) {}

#endif

}  // namespace dimwise::detail
