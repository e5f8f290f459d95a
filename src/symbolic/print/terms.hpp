// The polynomials that the printer rearranges. They live outside the arena, because its
// constructors would undo each rearrangement, and because printing must not change a context.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "dimwise/core/compiler.hpp"

namespace dimwise::sym::print {

using FactorId = std::uint32_t;
/// Sorted; a power repeats its factor. Empty for the constant term.
using Monomial = std::vector<FactorId>;
/// Wide enough for the product of two that fit.
using Coefficient = detail::Int128;

/// Highest degree first. Multiplying by a monomial keeps this order, which division relies on.
struct ByDegree {
  bool operator()(const Monomial& a, const Monomial& b) const {
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  }
};

/// No coefficient is zero.
using Terms = std::map<Monomial, Coefficient, ByDegree>;

Terms constant_terms(Coefficient value);
Coefficient constant_of(const Terms& terms);
/// The terms other than the constant.
std::size_t variable_count(const Terms& terms);
/// Whether no coefficient is beyond 2**63 either way. Operands must fit; results may not.
bool fits(const Terms& terms);

void add_term(Terms& terms, const Monomial& monomial, Coefficient coefficient);
/// terms += coefficient * monomial * other
void add_multiple(Terms& terms, const Terms& other, Coefficient coefficient,
                  const Monomial& monomial = {});
Terms plus(Terms terms, Coefficient constant);
Terms negated(const Terms& terms);

Monomial times(const Monomial& a, const Monomial& b);
std::optional<Monomial> divided(const Monomial& a, const Monomial& b);
/// Empty if there is a remainder.
std::optional<Terms> divided(Terms a, const Terms& b);

/// The greatest single term that divides them all; negative if they all are.
Terms common_term(const Terms& terms);

/// A sum that divides `terms` and leaves another sum, if one of a few likely candidates does.
/// `terms` must have no common term.
std::optional<Terms> find_divisor(const Terms& terms);

}  // namespace dimwise::sym::print
