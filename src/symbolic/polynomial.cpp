#include "symbolic/polynomial.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "dimwise/core/compiler.hpp"
#include "symbolic/memo.hpp"

namespace dimwise::sym {
namespace {

// Past these, an operand is kept whole as a group.
constexpr std::size_t most_product_terms = 64;
constexpr std::size_t most_sum_terms = 256;
constexpr std::size_t highest_degree = 16;

bool by_handle(Expr a, Expr b) { return a.handle() < b.handle(); }
std::int64_t inline_value(Expr expr) { return static_cast<std::int32_t>(expr.handle()) >> 1; }

Expr scaled_sum(Expr a, Expr b, std::int64_t scale) {
  Polynomial sum(a);
  sum.add(b, scale);
  return sum.build();
}

SmallVector<Term, 8> terms_with_constant(const Polynomial& polynomial) {
  SmallVector<Term, 8> terms = polynomial.terms;
  if (polynomial.constant != 0) terms.push_back({1, polynomial.constant});
  return terms;
}

Expr multiply_monomials(Expr a, Expr b) {
  Operands factors = factors_of(a);
  factors.append(factors_of(b));
  if (factors.size() <= highest_degree) return monomial_of(std::move(factors));
  return monomial_of({intern(Kind::group, {a}), intern(Kind::group, {b})});
}

Expr multiply(Expr a, Expr b) {
  if (const auto scale = a.value()) return scaled_sum(0, b, *scale);
  if (const auto scale = b.value()) return scaled_sum(0, a, *scale);
  if (!is_integer(a) || !is_integer(b)) return Expr::unknown();
  const auto left = terms_with_constant(Polynomial(a));
  const auto right = terms_with_constant(Polynomial(b));
  if (left.size() > 1 && right.size() > 1 && left.size() * right.size() > most_product_terms) {
    return monomial_of({intern(Kind::group, {a}), intern(Kind::group, {b})});
  }
  charge(8 * std::ssize(left) * std::ssize(right));
  Polynomial result;
  for (const Term& x : left) {
    for (const Term& y : right) {
      const auto coefficient = detail::checked_mul(x.coefficient, y.coefficient);
      if (!coefficient) return Expr::unknown();
      result.add_term(multiply_monomials(x.monomial, y.monomial), *coefficient);
    }
  }
  return result.build();
}

// Degree first, then the factors: an order that multiplication preserves, as long division needs.
bool precedes(const Term& a, const Term& b) {
  const Operands left = factors_of(a.monomial);
  const Operands right = factors_of(b.monomial);
  if (left.size() != right.size()) return left.size() < right.size();
  return std::ranges::lexicographical_compare(left, right, by_handle);
}

Term leading_term(const Polynomial& polynomial) {
  if (polynomial.terms.empty()) return {1, polynomial.constant};
  charge(4 * std::ssize(polynomial.terms));
  return *std::ranges::max_element(polynomial.terms, precedes);
}

std::optional<Expr> divide_term(const Term& a, const Term& b) {
  if (detail::checked_floor_mod(a.coefficient, b.coefficient) != 0) return std::nullopt;
  const auto coefficient = detail::checked_floor_div(a.coefficient, b.coefficient);
  const Operands above = factors_of(a.monomial);
  const Operands below = factors_of(b.monomial);
  if (!coefficient || !std::ranges::includes(above, below, by_handle)) return std::nullopt;
  Operands left;
  std::ranges::set_difference(above, below, std::back_inserter(left), by_handle);
  return monomial_of(std::move(left)) * *coefficient;
}

}  // namespace

void Polynomial::add(Expr expr, std::int64_t scale) {
  const auto add_scaled = [&](Expr monomial, std::int64_t coefficient) {
    const auto scaled = detail::checked_mul(coefficient, scale);
    valid = valid && scaled;
    if (valid) add_term(monomial, *scaled);
  };
  const Node node = node_of(expr);
  charge(2 + node.count);
  if (!is_integer_kind(node.kind)) {
    valid = false;
  } else if (node.kind == Kind::constant || node.kind == Kind::sum) {
    add_scaled(1, node.number);
    for (std::uint32_t i = 0; i < node.count; ++i) {
      add_scaled(node.operands()[i], node.coefficients()[i]);
    }
  } else {
    add_scaled(expr, 1);
  }
}

void Polynomial::add_term(Expr monomial, std::int64_t coefficient) {
  if (coefficient == 0) return;
  if (monomial.is(1)) {
    valid = valid && !detail::add_overflows(constant, coefficient, constant);
    return;
  }
  Term* place = std::ranges::lower_bound(terms, monomial, by_handle, &Term::monomial);
  if (place == terms.end() || !place->monomial.is(monomial)) {
    place = terms.insert(place, {monomial, 0});
  }
  const auto sum = detail::checked_add(place->coefficient, coefficient);
  valid = valid && monomial.known() && sum && *sum != detail::int64_min;
  place->coefficient = valid ? *sum : 0;
  if (place->coefficient == 0) terms.erase(place);
}

std::int64_t Polynomial::content() const {
  std::int64_t common = 0;
  for (const Term& term : terms) common = std::gcd(common, term.coefficient);
  return common;
}

void Polynomial::divide(std::int64_t divisor) {
  for (Term& term : terms) term.coefficient /= divisor;
  const auto quotient = detail::checked_floor_div(constant, divisor);
  valid = valid && quotient;
  constant = quotient.value_or(0);
}

Operands Polynomial::common_factors() const {
  if (constant != 0 || terms.empty()) return {};
  Operands common = factors_of(terms.front().monomial);
  for (const Term& term : terms) {
    Operands shared;
    std::ranges::set_intersection(common, factors_of(term.monomial), std::back_inserter(shared),
                                  by_handle);
    common = std::move(shared);
  }
  return common;
}

Expr Polynomial::build() const {
  if (!valid) return Expr::unknown();
  if (terms.empty()) return constant;
  if (terms.size() == 1 && constant == 0 && terms[0].coefficient == 1) return terms[0].monomial;
  charge(8 + std::ssize(terms));
  Operands monomials;
  Dims coefficients;
  for (const Term& term : terms) {
    monomials.push_back(term.monomial);
    coefficients.push_back(term.coefficient);
  }
  const Expr sum = Context::active().arena().intern(Kind::sum, monomials, constant, coefficients);
  return terms.size() > most_sum_terms ? intern(Kind::group, {sum}) : sum;
}

std::optional<ShiftedAtom> as_shifted_atom(Expr expr) {
  ShiftedAtom shifted{expr, node_of(expr)};
  if (const Node sum = shifted.node; sum.kind == Kind::sum) {
    if (sum.count != 1 || std::abs(sum.coefficients()[0]) != 1) return std::nullopt;
    shifted = {sum.operands()[0], node_of(sum.operands()[0]), sum.coefficients()[0], sum.number};
  }
  if (shifted.node.kind < Kind::symbol || shifted.node.kind > Kind::integer) return std::nullopt;
  return shifted;
}

LinearForm isolate(Expr expr, Expr atom) {
  const Polynomial whole(expr);
  Polynomial slope;
  Polynomial rest;
  rest.constant = whole.constant;
  rest.valid = whole.valid;
  for (const Term& term : whole.terms) {
    Operands factors = factors_of(term.monomial);
    const Expr* const found = std::ranges::find(factors, atom.handle(), &Expr::handle);
    if (found == factors.end()) {
      rest.add_term(term.monomial, term.coefficient);
    } else {
      factors.erase(found);
      slope.add_term(monomial_of(std::move(factors)), term.coefficient);
    }
  }
  return {slope.build(), rest.build()};
}

Operands atoms_of(Expr expr) {
  Operands atoms;
  for (const Term& term : Polynomial(expr).terms) atoms.append(factors_of(term.monomial));
  std::ranges::sort(atoms, by_handle);
  atoms.resize(std::ranges::unique(atoms, {}, &Expr::handle).begin() - atoms.begin());
  return atoms;
}

Operands factors_of(Expr monomial) {
  if (monomial.is(1)) return {};
  const Node node = node_of(monomial);
  if (node.kind != Kind::product) return {monomial};
  return {node.operands().begin(), node.operands().end()};
}

Expr monomial_of(Operands factors) {
  if (factors.empty()) return 1;
  if (factors.size() == 1) return factors[0];
  std::ranges::sort(factors, by_handle);
  return intern(Kind::product, factors);
}

std::optional<std::int64_t> constant_divisor(const Node& node) {
  if (node.kind != Kind::quotient) return std::nullopt;
  return node.operands()[1].value();
}

Expr Expr::stored_constant(std::int64_t value) {
  return Context::active().arena().intern(Kind::constant, {}, value);
}

std::optional<std::int64_t> Expr::stored_value() const {
  if (!known()) return std::nullopt;
  const Node node = node_of(*this);
  if (node.kind != Kind::constant) return std::nullopt;
  return node.number;
}

Expr operator+(Expr a, Expr b) {
  if (a.is_inline() && b.is_inline()) return inline_value(a) + inline_value(b);
  return memoised(Memoised::add, a.handle(), b.handle(), [&] { return scaled_sum(a, b, 1); });
}

Expr operator-(Expr a, Expr b) {
  if (a.is_inline() && b.is_inline()) return inline_value(a) - inline_value(b);
  return memoised(Memoised::subtract, a.handle(), b.handle(), [&] { return scaled_sum(a, b, -1); });
}

Expr operator-(Expr a) { return 0 - a; }

Expr operator*(Expr a, Expr b) {
  if (a.is_inline() && b.is_inline()) return inline_value(a) * inline_value(b);
  if (a.is(0) || b.is(0)) return 0;
  return memoised(Memoised::multiply, a.handle(), b.handle(), [&] { return multiply(a, b); });
}

Expr product(std::span<const Expr> factors) {
  return std::accumulate(factors.begin(), factors.end(), Expr(1), std::multiplies<>());
}

Expr pow(Expr base, Expr exponent) {
  const auto count = exponent.value();
  if (!count || *count < 0 || *count > 64 || !is_integer(base)) return Expr::unknown();
  Expr result = 1;
  for (std::int64_t i = 0; i < *count; ++i) result *= base;
  return result;
}

std::optional<Expr> exact_quotient(Expr a, Expr b) {
  if (!is_integer(a) || !is_integer(b) || b.is(0)) return std::nullopt;
  if (b.is(1)) return a;
  if (a.is(b)) return 1;
  const Term divisor = leading_term(Polynomial(b));
  Expr quotient = 0;
  for (std::size_t round = 0; round <= most_sum_terms && a.known() && quotient.known(); ++round) {
    if (a.is(0)) return quotient;
    const auto next = divide_term(leading_term(Polynomial(a)), divisor);
    if (!next) break;
    quotient += *next;
    a -= *next * b;
  }
  return std::nullopt;
}

}  // namespace dimwise::sym
