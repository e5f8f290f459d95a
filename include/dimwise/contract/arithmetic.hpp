// The arithmetic of contracts. No operand is out of bounds: the worst outcome is a Fault. Internal:
// dimwise::contract may change in any release.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "dimwise/contract/program.hpp"
#include "dimwise/core/checked.hpp"

namespace dimwise::contract {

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
    if (exponent % 2 != 0 && __builtin_mul_overflow(out, base, &out)) return Fault::overflow;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return Fault::overflow;
  }
  return Fault::ok;
}

DIMWISE_INLINE constexpr Fault floor_divide(std::int64_t a, std::int64_t b, bool wants_remainder,
                                            std::int64_t& out) {
  if (b == 0) return Fault::division_by_zero;
  const auto result =
      wants_remainder ? detail::checked_floor_mod(a, b) : detail::checked_floor_div(a, b);
  out = result.value_or(0);
  return unless(result.has_value(), Fault::overflow);
}

DIMWISE_INLINE constexpr Fault integer_step(notation::Op op, std::int64_t a, std::int64_t b,
                                            std::int64_t& out) {
  using enum notation::Op;
  switch (op) {
    case add: return unless(!__builtin_add_overflow(a, b, &out), Fault::overflow);
    case subtract: return unless(!__builtin_sub_overflow(a, b, &out), Fault::overflow);
    case multiply: return unless(!__builtin_mul_overflow(a, b, &out), Fault::overflow);
    case floor_divide: return contract::floor_divide(a, b, false, out);
    case modulo: return contract::floor_divide(a, b, true, out);
    case power: return contract::power(a, b, out);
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

/// The x for which x * factor == product.
DIMWISE_INLINE constexpr Fault exact_quotient(std::int64_t product, std::int64_t factor,
                                              std::int64_t& out) {
  if (factor == 0) return product == 0 ? Fault::undetermined : Fault::no_solution;
  // Sizes are nearly always small, and a 32-bit division is quicker.
  if (static_cast<std::uint64_t>(product | factor) >> 32U == 0) [[likely]] {
    const auto x = static_cast<std::uint32_t>(product);
    const auto y = static_cast<std::uint32_t>(factor);
    out = x / y;
    return unless(x % y == 0, Fault::no_solution);
  }
  if (factor == -1 && product == detail::int64_min) return Fault::overflow;
  out = product / factor;
  return unless(product % factor == 0, Fault::no_solution);
}

struct Outcome {
  std::int64_t value;
  Fault fault;
};

/// Inlined, since even a call that is never made would cost its caller registers.
DIMWISE_INLINE constexpr Outcome root_by_bisection(std::int64_t number, std::int64_t degree) {
  if (degree < 0) return {0, Fault::out_of_domain};
  if (degree == 0) return {0, number == 1 ? Fault::undetermined : Fault::no_solution};
  if (degree == 1) return {number, Fault::ok};
  const std::int64_t sign = number < 0 ? -1 : 1;
  std::int64_t low = 0;
  std::int64_t high = std::int64_t{1} << (63 / degree + 1);
  while (low <= high) {
    const std::int64_t middle = (low + high) / 2;
    std::int64_t raised = 0;
    const bool fits = power(sign * middle, degree, raised) == Fault::ok;
    if (fits && raised == number) return {sign * middle, Fault::ok};
    if (fits && (number < 0 ? raised > number && raised <= 0 : raised < number)) {
      low = middle + 1;
    } else {
      high = middle - 1;
    }
  }
  return {0, Fault::no_solution};
}

/// Cubing permutes the residues of a prime of the form 3k + 2, so a cube's residue tells its
/// root's.
inline constexpr std::uint32_t cube_prime = 251;
inline constexpr auto cube_roots = [] {
  std::array<std::uint8_t, cube_prime> roots{};
  for (std::uint32_t x = 0; x < cube_prime; ++x) {
    roots[x * x * x % cube_prime] = static_cast<std::uint8_t>(x);
  }
  return roots;
}();

/// The x for which x ** degree == number; of two, the positive one.
DIMWISE_INLINE constexpr Fault exact_root(std::int64_t number, std::int64_t degree,
                                          std::int64_t& out) {
  // A quick guess, which is right for nearly every size that has a root.
  if (degree == 2 && number >= 0 && number < 1LL << 52 && !std::is_constant_evaluated()) {
    out = static_cast<std::int64_t>(__builtin_sqrt(static_cast<double>(number)));
    if (out * out == number) [[likely]]
      return Fault::ok;
  } else if (degree == 3) {
    out = cube_roots[static_cast<std::uint32_t>(number) % cube_prime];
    if (out * out * out == number) [[likely]]
      return Fault::ok;
  }
  const Outcome outcome = root_by_bisection(number, degree);
  out = outcome.value;
  return outcome.fault;
}

/// The x for which base ** x == number. The base is at least 2.
constexpr Fault exact_logarithm(std::int64_t number, std::int64_t base, std::int64_t& out) {
  for (out = 0; number >= base && number % base == 0; number /= base) ++out;
  return unless(number == 1, Fault::no_solution);
}

}  // namespace dimwise::contract
