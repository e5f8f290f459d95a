#include "symbolic/print/terms.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace dimwise::sym::print {
namespace {

constexpr Coefficient largest = Coefficient{1} << 63;

std::uint64_t magnitude(Coefficient value) {
  return static_cast<std::uint64_t>(value < 0 ? -value : value);
}

/// The coefficient of the highest power of `factor`, and the derivative by it. A sum that does not
/// mention the factor divides the first if it divides `terms`; a repeated one divides the second.
std::pair<Terms, Terms> likely_divisors(const Terms& terms, FactorId factor) {
  Terms leading;
  Terms derivative;
  std::ptrdiff_t highest = 1;
  for (const auto& [monomial, coefficient] : terms) {
    const std::ptrdiff_t power = std::count(monomial.begin(), monomial.end(), factor);
    if (power == 0) continue;
    add_term(derivative, *divided(monomial, {factor}), coefficient * power);
    if (power > highest) leading.clear();
    highest = std::max(highest, power);
    if (power == highest) add_term(leading, monomial, coefficient);
  }
  return {leading, derivative};
}

}  // namespace

Terms constant_terms(Coefficient value) { return plus({}, value); }

Coefficient constant_of(const Terms& terms) {
  return !terms.empty() && terms.rbegin()->first.empty() ? terms.rbegin()->second : 0;
}

std::size_t variable_count(const Terms& terms) {
  return terms.size() - (constant_of(terms) != 0 ? 1 : 0);
}

bool fits(const Terms& terms) {
  return std::all_of(terms.begin(), terms.end(), [](const auto& term) {
    return term.second >= -largest && term.second <= largest;
  });
}

void add_term(Terms& terms, const Monomial& monomial, Coefficient coefficient) {
  const auto term = terms.try_emplace(monomial, 0).first;
  term->second += coefficient;
  if (term->second == 0) terms.erase(term);
}

void add_multiple(Terms& terms, const Terms& other, Coefficient coefficient,
                  const Monomial& monomial) {
  for (const auto& term : other) {
    add_term(terms, times(term.first, monomial), term.second * coefficient);
  }
}

Terms plus(Terms terms, Coefficient constant) {
  add_term(terms, {}, constant);
  return terms;
}

Terms negated(const Terms& terms) {
  Terms result;
  add_multiple(result, terms, -1);
  return result;
}

Monomial times(const Monomial& a, const Monomial& b) {
  Monomial product;
  std::merge(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(product));
  return product;
}

std::optional<Monomial> divided(const Monomial& a, const Monomial& b) {
  if (!std::includes(a.begin(), a.end(), b.begin(), b.end())) return std::nullopt;
  Monomial rest;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(rest));
  return rest;
}

std::optional<Terms> divided(Terms a, const Terms& b) {
  // A longer quotient would be of no use to a reader, and this bounds the loop.
  const std::size_t most_terms = a.size();
  Terms quotient;
  while (!a.empty()) {
    const std::optional<Monomial> monomial = divided(a.begin()->first, b.begin()->first);
    if (!monomial || a.begin()->second % b.begin()->second != 0) return std::nullopt;
    const Coefficient coefficient = a.begin()->second / b.begin()->second;
    add_term(quotient, *monomial, coefficient);
    add_multiple(a, b, -coefficient, *monomial);
    if (quotient.size() > most_terms || (b.size() > 1 && !fits(a))) return std::nullopt;
  }
  return quotient;
}

Terms common_term(const Terms& terms) {
  Monomial shared = terms.begin()->first;
  std::uint64_t divisor = 0;
  bool all_negative = true;
  for (const auto& [monomial, coefficient] : terms) {
    Monomial kept;
    std::set_intersection(shared.begin(), shared.end(), monomial.begin(), monomial.end(),
                          std::back_inserter(kept));
    shared = std::move(kept);
    divisor = std::gcd(divisor, magnitude(coefficient));
    all_negative = all_negative && coefficient < 0;
  }
  return {{shared, all_negative ? -Coefficient{divisor} : Coefficient{divisor}}};
}

std::optional<Terms> find_divisor(const Terms& terms) {
  if (terms.size() < 3) return std::nullopt;
  // A divisor has a part in the leading term, so only that term's factors need trying.
  for (const FactorId factor : terms.begin()->first) {
    const auto [leading, derivative] = likely_divisors(terms, factor);
    for (const Terms* candidate : {&leading, &derivative}) {
      if (candidate->size() < 2 || !fits(*candidate)) continue;
      Terms divisor = *divided(*candidate, common_term(*candidate));
      if (divisor.begin()->second < 0) divisor = negated(divisor);
      if (divided(terms, divisor)) return divisor;
    }
  }
  return std::nullopt;
}

}  // namespace dimwise::sym::print
