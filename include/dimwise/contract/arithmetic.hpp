// The inverses by which a contract solves for a size. Internal: dimwise::contract may change in any
// release.
#pragma once

#include <cstdint>
#include <type_traits>

#include "dimwise/core/compiler.hpp"
#include "dimwise/notation/arithmetic.hpp"

namespace dimwise::contract {

using notation::Fault;
using notation::Outcome;
using notation::power;
using notation::unless;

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

/// The x for which x ** degree == number; of two, the positive one.
DIMWISE_INLINE constexpr Fault exact_root(std::int64_t number, std::int64_t degree,
                                          std::int64_t& out) {
  // A quick guess, which is right for nearly every size that has a root.
  if (degree == 2 && number >= 0 && number < 1LL << 52 && !std::is_constant_evaluated()) {
    out = static_cast<std::int64_t>(detail::processor_sqrt(static_cast<double>(number)));
    if (out * out == number) [[likely]]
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
