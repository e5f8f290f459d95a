// Floor division, and the other divisions and remainders built on it.
#include <numeric>

#include "symbolic/memo.hpp"
#include "symbolic/polynomial.hpp"

namespace dimwise::sym {
namespace {

// (x//a + y)//d = (x + a*y)//(a*d) for positive a and d, and -(x//a) = (a - 1 - x)//a.
std::optional<Expr> fuse(const Polynomial& numerator, std::int64_t divisor) {
  const Term* inner = nullptr;
  for (const Term& term : numerator.terms) {
    if (std::abs(term.coefficient) != 1 || !constant_divisor(node_of(term.monomial))) continue;
    if (inner != nullptr) return std::nullopt;
    inner = &term;
  }
  if (inner == nullptr) return std::nullopt;
  const Expr x = node_of(inner->monomial).operands()[0];
  const Expr a = node_of(inner->monomial).operands()[1];
  const Expr whole = numerator.build();
  const Expr y = whole - inner->monomial * inner->coefficient;
  const Expr signed_x = inner->coefficient > 0 ? x : a - 1 - x;
  const Expr above = signed_x + a * y;
  const Expr fused = floor_div(above, a * divisor);
  return fused.known() ? std::optional(fused) : std::nullopt;
}

// Dividing by a positive constant keeps order, so it moves inside a min or a max, where it fuses.
std::optional<Expr> move_inside(Expr numerator, std::int64_t divisor) {
  const auto shifted = as_shifted_atom(numerator);
  if (!shifted || shifted->sign != 1) return std::nullopt;
  const Kind kind = shifted->node.kind;
  if (kind != Kind::min && kind != Kind::max) return std::nullopt;
  std::optional<Expr> result;
  for (const Expr operand : shifted->node.operands()) {
    const Expr part = floor_div(shifted->with(operand), divisor);
    if (!result) result = part;
    result = kind == Kind::min ? min(*result, part) : max(*result, part);
  }
  return result;
}

// No coefficient is a multiple of the divisor, and the constant is in [0, divisor).
Expr reduced_quotient(Polynomial numerator, std::int64_t divisor) {
  if (numerator.terms.empty()) return 0;
  // (g*x + c)//(g*d) = (x + c//g)//d.
  const std::int64_t common = std::gcd(numerator.content(), divisor);
  numerator.divide(common);
  divisor /= common;

  const Expr whole = numerator.build();
  if (numerator.terms.front().coefficient < 0) return -floor_div(divisor - 1 - whole, divisor);
  if (const auto fused = fuse(numerator, divisor)) return *fused;
  if (const auto moved = move_inside(whole, divisor)) return *moved;
  const Interval range = floor_div(bounds(whole), Interval::exactly(divisor));
  if (range.is_point()) return range.low;
  return intern(Kind::quotient, {whole, divisor});
}

Expr by_constant(Expr a, std::int64_t divisor) {
  if (divisor < 0) {
    const Expr positive = -Expr(divisor);
    return floor_div(-a, positive);
  }
  const Polynomial numerator(a);
  Polynomial multiples;
  Polynomial rest;
  for (const Term& term : numerator.terms) {
    (term.coefficient % divisor == 0 ? multiples : rest).terms.push_back(term);
  }
  multiples.constant = numerator.constant;
  multiples.divide(divisor);
  rest.constant = *detail::checked_floor_mod(numerator.constant, divisor);
  const Expr exact_part = multiples.build();
  return exact_part + reduced_quotient(std::move(rest), divisor);
}

Expr by_formula(Expr a, Expr b) {
  if (const auto exact = exact_quotient(a, b)) return *exact;
  const Polynomial numerator(a);
  const Polynomial divisor(b);

  // A factor of both cancels: it is not zero, or the divisor would be.
  Operands shared = divisor.common_factors();
  if (numerator.constant != detail::int64_min && divisor.constant != detail::int64_min) {
    shared.push_back(std::gcd(std::gcd(numerator.content(), numerator.constant),
                              std::gcd(divisor.content(), divisor.constant)));
  }
  for (const Expr factor : shared) {
    if (factor.is(1)) continue;
    const auto above = exact_quotient(a, factor);
    const auto below = exact_quotient(b, factor);
    if (above && below) return floor_div(*above, *below);
  }

  if (divisor.terms.size() == 1 && divisor.constant == 0) {
    for (const Term& term : numerator.terms) {
      const Expr part = term.monomial * term.coefficient;
      if (const auto exact = exact_quotient(part, b)) return *exact + floor_div(a - part, b);
    }
  }
  if (proves(a >= 0) && proves(a < b)) return 0;
  return intern(Kind::quotient, {a, b});
}

Expr trunc_div_by_positive(Expr a, Expr b) {
  if (proves(a >= 0)) return floor_div(a, b);
  if (proves(a <= 0)) return -floor_div(-a, b);
  if (proves(a > -b)) return max(floor_div(a, b), 0);
  const Cond is_upward = a >= 0;
  const Expr floored = floor_div(a, b);
  return select(is_upward, floored, -floor_div(-a, b));
}

}  // namespace

Expr floor_div(Expr a, Expr b) {
  if (!is_integer(a) || !is_integer(b) || b.is(0)) return Expr::unknown();
  if (b.is(1)) return a;
  const auto divisor = b.value();
  if (const auto numerator = a.value(); numerator && divisor) {
    const auto quotient = detail::checked_floor_div(*numerator, *divisor);
    return quotient ? Expr(*quotient) : Expr::unknown();
  }
  return memoised(Memoised::floor_div, a.handle(), b.handle(),
                  [&] { return divisor ? by_constant(a, *divisor) : by_formula(a, b); });
}

Expr floor_mod(Expr a, Expr b) {
  if (const auto x = a.value(), y = b.value(); x && y) {
    const auto rest = detail::checked_floor_mod(*x, *y);
    return rest ? Expr(*rest) : Expr::unknown();
  }
  return b.is(0) ? Expr::unknown() : a - b * floor_div(a, b);
}

Expr ceil_div(Expr a, Expr b) {
  if (!b.is_constant() && proves(b >= 0)) return floor_div(a + b - 1, b);
  return -floor_div(-a, b);
}

Expr trunc_div(Expr a, Expr b) {
  if (const auto x = a.value(), y = b.value(); x && y) {
    return detail::checked_floor_div(*x, *y) ? Expr(*x / *y) : Expr::unknown();
  }
  if (const auto exact = exact_quotient(a, b)) return *exact;
  if (proves(b >= 0)) return trunc_div_by_positive(a, b);
  if (proves(b <= 0)) return -trunc_div_by_positive(a, -b);
  const Cond is_positive = b >= 0;
  const Expr plain = trunc_div_by_positive(a, b);
  return select(is_positive, plain, -trunc_div_by_positive(a, -b));
}

Expr trunc_mod(Expr a, Expr b) { return b.is(0) ? Expr::unknown() : a - b * trunc_div(a, b); }

}  // namespace dimwise::sym
