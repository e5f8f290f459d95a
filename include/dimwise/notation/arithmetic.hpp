// What each step of a formula computes. No operand is out of bounds: the worst outcome is a Fault.
// Internal: dimwise::notation may change in any release.
#pragma once

#include <cstdint>

#include "dimwise/core/checked.hpp"
#include "dimwise/core/compiler.hpp"
#include "dimwise/notation/formula.hpp"

namespace dimwise::notation {

enum class Fault : std::uint8_t {
  ok,
  mismatch,  ///< what the instruction checks does not hold
  negative_size,
  no_solution,
  undetermined,
  overflow,
  division_by_zero,
  out_of_domain,
};

DIMWISE_INLINE constexpr Fault unless(bool holds, Fault fault) { return holds ? Fault::ok : fault; }

DIMWISE_INLINE constexpr Fault power(std::int64_t base, std::int64_t exponent, std::int64_t& out) {
  if (exponent < 0) return Fault::out_of_domain;
  for (out = 1; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0 && detail::mul_overflows(out, base, out)) return Fault::overflow;
    if (exponent > 1 && detail::mul_overflows(base, base, base)) return Fault::overflow;
  }
  return Fault::ok;
}

DIMWISE_INLINE constexpr Fault floor_divide(std::int64_t a, std::int64_t b, bool wants_remainder,
                                            std::int64_t& out) {
  if (b == 0) return Fault::division_by_zero;
  // Sizes are nearly always small, and a 32-bit division is quicker.
  if (static_cast<std::uint64_t>(a | b) >> 32U == 0) [[likely]] {
    const auto x = static_cast<std::uint32_t>(a);
    const auto y = static_cast<std::uint32_t>(b);
    out = wants_remainder ? x % y : x / y;
    return Fault::ok;
  }
  const auto result =
      wants_remainder ? detail::checked_floor_mod(a, b) : detail::checked_floor_div(a, b);
  out = result.value_or(0);
  return unless(result.has_value(), Fault::overflow);
}

DIMWISE_INLINE constexpr Fault integer_step(Op op, std::int64_t a, std::int64_t b,
                                            std::int64_t& out) {
  using enum Op;
  switch (op) {
    case add: return unless(!detail::add_overflows(a, b, out), Fault::overflow);
    case subtract: return unless(!detail::sub_overflows(a, b, out), Fault::overflow);
    case multiply: return unless(!detail::mul_overflows(a, b, out), Fault::overflow);
    case floor_divide: return notation::floor_divide(a, b, false, out);
    case modulo: return notation::floor_divide(a, b, true, out);
    case power: return notation::power(a, b, out);
    case min: out = a < b ? a : b; break;
    case max: out = a < b ? b : a; break;
    case broadcast: out = a == 1 ? b : a; break;
    case less: out = a < b; break;
    case less_equal: out = a <= b; break;
    case equal: out = a == b; break;
    case not_equal: out = a != b; break;
    case logical_and: out = a != 0 && b != 0; break;
    default: out = a != 0 || b != 0; break;
  }
  return Fault::ok;
}

struct Outcome {
  std::int64_t value;
  Fault fault;
};

}  // namespace dimwise::notation
