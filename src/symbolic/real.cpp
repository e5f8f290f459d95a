// Building real formulas. They stay as the graph computes them until an integer is asked for.
#include "symbolic/real.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "symbolic/polynomial.hpp"
#include "symbolic/real_internals.hpp"

namespace dimwise::sym {
namespace {

struct Format {
  int digits;
  double largest;
  double least_normal;
};

std::optional<Format> format_of(DType type) {
  constexpr double largest_float = std::numeric_limits<float>::max();
  switch (type) {
    case DType::float64: return Format{53, std::numeric_limits<double>::max(), 0x1p-1022};
    case DType::float32: return Format{24, largest_float, 0x1p-126};
    case DType::float16: return Format{11, 65504, 0x1p-14};
    case DType::bfloat16: return Format{8, largest_float, 0x1p-126};
    default: return std::nullopt;
  }
}

Expr rounded_constant(double value, const Format& format) {
  int exponent = 0;
  std::frexp(std::max(std::fabs(value), format.least_normal), &exponent);
  const int shift = format.digits - exponent;
  const double nearest = std::ldexp(std::nearbyint(std::ldexp(value, shift)), -shift);
  return std::fabs(nearest) <= format.largest ? real_constant(nearest) : Expr::unknown();
}

// Whether a format with this many digits holds x exactly, so that rounding changes nothing.
bool is_held(Expr x, int digits) {
  const Node node = node_of(x);
  const auto operands = node.operands();
  switch (node.kind) {
    case Kind::round32: return digits >= 24;
    case Kind::round64: return digits >= 53;
    case Kind::real_floor:
    case Kind::real_ceil:
    case Kind::real_trunc: return is_held(operands[0], digits);
    case Kind::real_min:
    case Kind::real_max: return is_held(operands[0], digits) && is_held(operands[1], digits);
    default: break;
  }
  const Interval range = bounds(x);
  const std::int64_t limit = std::int64_t{1} << digits;
  return is_integer_kind(node.kind) && range.low >= -limit && range.high <= limit;
}

template <class Fold>
Expr binary(Kind kind, Expr a, Expr b, const Fold& fold) {
  if (const auto x = real_value(a), y = real_value(b); x && y) return real_constant(fold(*x, *y));
  return intern(kind, {a, b});
}

Expr whole_part(Kind kind, Expr x, double (*fold)(double)) {
  if (is_integer(x)) return x;
  if (const auto value = real_value(x)) return real_constant(fold(*value));
  const Kind inner = node_of(x).kind;
  if (inner == Kind::real_floor || inner == Kind::real_ceil || inner == Kind::real_trunc) return x;
  return intern(kind, {x});
}

// Constants are left to `binary`, as the sum of two large ones may pass int64 but not double.
bool is_integer_arithmetic(Expr a, Expr b) {
  return is_integer(a) && is_integer(b) && !(a.is_constant() && b.is_constant());
}

}  // namespace

Expr real_constant(double value) {
  if (!std::isfinite(value)) return Expr::unknown();
  if (value == std::trunc(value) && std::fabs(value) <= 0x1p53) {
    return static_cast<std::int64_t>(value);
  }
  return Context::active().arena().intern(Kind::real_constant, {},
                                          std::bit_cast<std::int64_t>(value));
}

std::optional<double> real_value(Expr x) {
  const Node node = node_of(x);
  if (node.kind == Kind::constant) return static_cast<double>(node.number);
  if (node.kind == Kind::real_constant) return std::bit_cast<double>(node.number);
  return std::nullopt;
}

bool is_real(Expr x) { return x.known() && !is_integer(x); }

Expr real_add(Expr a, Expr b) {
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  return is_integer_arithmetic(a, b) ? a + b : binary(Kind::real_add, a, b, std::plus<>());
}

Expr real_sub(Expr a, Expr b) {
  if (b.is(0)) return a;
  return is_integer_arithmetic(a, b) ? a - b : binary(Kind::real_sub, a, b, std::minus<>());
}

Expr real_mul(Expr a, Expr b) {
  if (!a.known() || !b.known()) return Expr::unknown();
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  return is_integer_arithmetic(a, b) ? a * b : binary(Kind::real_mul, a, b, std::multiplies<>());
}

Expr real_div(Expr a, Expr b) {
  if (b.is(0)) return Expr::unknown();
  return b.is(1) ? a : binary(Kind::real_div, a, b, std::divides<>());
}

Expr real_neg(Expr x) { return real_sub(0, x); }

Expr real_min(Expr a, Expr b) {
  if (is_integer(a) && is_integer(b)) return min(a, b);
  if (a.known() && b.known()) {
    if (a.is(b) || real_bounds(a).high < real_bounds(b).low) return a;
    if (real_bounds(b).high < real_bounds(a).low) return b;
  }
  return intern(Kind::real_min, {a, b});
}

Expr real_max(Expr a, Expr b) {
  if (is_integer(a) && is_integer(b)) return max(a, b);
  if (a.known() && b.known()) {
    if (a.is(b) || real_bounds(a).low > real_bounds(b).high) return a;
    if (real_bounds(b).low > real_bounds(a).high) return b;
  }
  return intern(Kind::real_max, {a, b});
}

Expr real_sqrt(Expr x) {
  if (const auto value = real_value(x)) return real_constant(std::sqrt(*value));
  return intern(Kind::real_sqrt, {x});
}

Expr real_floor(Expr x) {
  return whole_part(Kind::real_floor, x, [](double value) { return std::floor(value); });
}

Expr real_ceil(Expr x) {
  return whole_part(Kind::real_ceil, x, [](double value) { return std::ceil(value); });
}

Expr real_trunc(Expr x) {
  return whole_part(Kind::real_trunc, x, [](double value) { return std::trunc(value); });
}

Expr rounded(Expr x, DType type) {
  const auto format = format_of(type);
  if (!format || !x.known()) return Expr::unknown();
  // Through double, a large integer would be rounded twice.
  if (const auto value = x.value(); value && type == DType::float32) {
    return real_constant(static_cast<float>(*value));
  }
  if (const auto value = real_value(x)) return rounded_constant(*value, *format);
  if (is_held(x, format->digits)) return x;
  if (type == DType::float32) return intern(Kind::round32, {x});
  return type == DType::float64 ? intern(Kind::round64, {x}) : Expr::unknown();
}

Expr integer_atom(Expr whole) {
  if (is_integer(whole)) return whole;
  if (const auto value = real_value(whole)) {
    return std::fabs(*value) < 0x1p63 ? Expr(static_cast<std::int64_t>(*value)) : Expr::unknown();
  }
  return intern(Kind::integer, {whole});
}

bool has_reals(Expr formula) {
  if (formula.is_inline()) return false;
  const Node node = node_of(formula);
  return (node.kind >= Kind::real_constant && node.kind <= Kind::round64) ||
         std::ranges::any_of(node.operands(), has_reals);
}

}  // namespace dimwise::sym
