// Turns floating-point arithmetic on sizes into integer arithmetic, where that is provably the
// same.
#include <bit>
#include <cmath>

#include "symbolic/memo.hpp"
#include "symbolic/polynomial.hpp"
#include "symbolic/real.hpp"
#include "symbolic/real_internals.hpp"

namespace dimwise::sym {
namespace {

/// A real formula without the roundings that change nothing.
struct Reduced {
  Expr real;
  /// If both are known, its exact value; `below` is positive.
  Expr above;
  Expr below;

  [[nodiscard]] bool is_exact() const { return above.known() && below.known(); }
};

Reduced reduce(Expr x);

Reduced inexact(Expr real) { return {real, {}, {}}; }

Reduced ratio(Expr above, Expr below, Expr otherwise) {
  if (!above.known() || !below.known()) return inexact(otherwise);
  if (const auto whole = exact_quotient(above, below)) return {*whole, *whole, 1};
  while (below.is_constant() && exact_quotient(above, 2) && exact_quotient(below, 2)) {
    above = *exact_quotient(above, 2);
    below = *exact_quotient(below, 2);
  }
  return {real_div(above, below), above, below};
}

// Only short binary fractions such as 0.5 or 1.25: 0.7f times a size is rounded from size 2 on.
Reduced constant(Expr x) {
  constexpr std::int64_t finest = 1024;
  const double scaled = *real_value(x) * finest;
  if (scaled != std::trunc(scaled) || std::fabs(scaled) > 0x1p53) return inexact(x);
  Reduced reduced = ratio(static_cast<std::int64_t>(scaled), finest, x);
  reduced.real = x;
  return reduced;
}

Reduced arithmetic(Kind kind, const Reduced& a, const Reduced& b) {
  const bool exact = a.is_exact() && b.is_exact();
  const Expr left = exact ? a.above * b.below : Expr::unknown();
  const Expr right = exact ? b.above * a.below : Expr::unknown();
  const Expr below = exact ? a.below * b.below : Expr::unknown();
  const auto over_below = [&](Expr above, Expr (*in_reals)(Expr, Expr)) {
    return ratio(above, below, in_reals(a.real, b.real));
  };
  switch (kind) {
    case Kind::real_add: return over_below(left + right, real_add);
    case Kind::real_sub: return over_below(left - right, real_sub);
    case Kind::real_mul: return over_below(a.above * b.above, real_mul);
    case Kind::real_min: return over_below(min(left, right), real_min);
    case Kind::real_max: return over_below(max(left, right), real_max);
    default: break;
  }
  const Expr quotient = real_div(a.real, b.real);
  if (proves(right > 0)) return ratio(left, right, quotient);
  if (!proves(right < 0)) return inexact(quotient);
  const Expr above = -left;
  return ratio(above, -right, quotient);
}

std::int64_t exact_limit(Kind rounding) {
  return std::int64_t{1} << (rounding == Kind::round32 ? 24 : 53);
}

// A format with p digits holds n/2^k whenever |n| <= 2^p.
Reduced round(Kind rounding, const Reduced& x) {
  const auto below = x.below.value();
  if (x.is_exact() && below && std::has_single_bit(static_cast<std::uint64_t>(*below)) &&
      Context::active().assume_magnitude(x.above, exact_limit(rounding))) {
    return x;
  }
  return inexact(rounded(x.real, rounding == Kind::round32 ? DType::float32 : DType::float64));
}

Reduced whole_part(Kind kind, Expr operand) {
  const Node node = node_of(operand);
  const bool is_rounded = node.kind == Kind::round32 || node.kind == Kind::round64;
  Reduced x = reduce(is_rounded ? node.operands()[0] : operand);
  if (is_rounded) {
    // If n/d is not whole it lies at least 1/d from the whole numbers around it, while rounding
    // moves it by at most |n|/d/2^p. So for |n| < 2^p it stays strictly between them.
    const Reduced after = round(node.kind, x);
    const bool stays_between =
        after.is_exact() ||
        (x.is_exact() && Context::active().assume_magnitude(x.above, exact_limit(node.kind) - 1));
    if (!stays_between) x = after;
  }
  Expr whole;
  if (kind == Kind::real_floor) {
    whole = x.is_exact() ? floor_div(x.above, x.below) : integer_atom(real_floor(x.real));
  } else if (kind == Kind::real_ceil) {
    whole = x.is_exact() ? ceil_div(x.above, x.below) : integer_atom(real_ceil(x.real));
  } else {
    whole = x.is_exact() ? trunc_div(x.above, x.below) : integer_atom(real_trunc(x.real));
  }
  return {whole, whole, 1};
}

Reduced reduce(Expr x) {
  const Node node = node_of(x);
  const auto operands = node.operands();
  switch (node.kind) {
    case Kind::unknown: return {};
    case Kind::real_constant: return constant(x);
    case Kind::real_add:
    case Kind::real_sub:
    case Kind::real_mul:
    case Kind::real_div:
    case Kind::real_min:
    case Kind::real_max: {
      const auto left = reduce(operands[0]);
      return arithmetic(node.kind, left, reduce(operands[1]));
    }
    case Kind::real_sqrt: return inexact(real_sqrt(reduce(operands[0]).real));
    case Kind::real_floor:
    case Kind::real_ceil:
    case Kind::real_trunc: return whole_part(node.kind, operands[0]);
    case Kind::round32:
    case Kind::round64: return round(node.kind, reduce(operands[0]));
    case Kind::real_select: {
      const Expr yes = reduce(operands[1]).real;
      const Expr chosen = select(as_cond(operands[0]), yes, reduce(operands[2]).real);
      return is_integer(chosen) ? Reduced{chosen, chosen, 1} : inexact(chosen);
    }
    default: return {x, x, 1};
  }
}

}  // namespace

Expr to_integer(Expr x) {
  if (is_integer(x)) return x;
  if (real_value(x)) return integer_atom(real_trunc(x));
  return memoised(Memoised::to_integer, x.handle(), 0, [&] { return reduce(real_trunc(x)).above; });
}

Cond real_less(Expr a, Expr b) {
  if (is_integer(a) && is_integer(b)) return a < b;
  if (!a.known() || !b.known()) return Cond::unknown();
  if (const auto x = real_value(a), y = real_value(b); x && y) return *x < *y;
  if (real_bounds(a).high < real_bounds(b).low) return true;
  if (real_bounds(a).low > real_bounds(b).high) return false;
  return to_integer(real_floor(real_sub(a, b))) < 0;
}

Cond real_equal(Expr a, Expr b) {
  if (is_integer(a) && is_integer(b)) return a == b;
  return !real_less(a, b) && !real_less(b, a);
}

}  // namespace dimwise::sym
