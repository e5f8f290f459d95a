// The range of values that a formula can take under the facts.
#include <algorithm>
#include <cmath>
#include <limits>

#include "symbolic/facts.hpp"
#include "symbolic/memo.hpp"
#include "symbolic/polynomial.hpp"
#include "symbolic/real.hpp"
#include "symbolic/real_internals.hpp"

namespace dimwise::sym {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Interval of_sum(Expr expr, const Node& sum) {
  Interval range = Interval::exactly(sum.number);
  for (std::uint32_t i = 0; i < sum.count; ++i) {
    range = range + bounds(sum.operands()[i]) * Interval::exactly(sum.coefficients()[i]);
  }
  // k*d*(x//d) is k*(x - r) with r in [0, d). This is what bounds a remainder.
  for (std::uint32_t i = sum.count; sum.count > 1 && i-- > 0;) {
    const Node atom = node_of(sum.operands()[i]);
    const std::int64_t coefficient = sum.coefficients()[i];
    const auto d = constant_divisor(atom);
    if (!d || coefficient % *d != 0) continue;
    const std::int64_t k = coefficient / *d;
    const Expr others = expr - sum.operands()[i] * coefficient;
    const Expr unrounded = others + atom.operands()[0] * k;
    if (node_of(unrounded).weight >= sum.weight) continue;
    return intersect(range, bounds(unrounded) + Interval{0, *d - 1} * Interval::exactly(-k));
  }
  return range;
}

Interval of_product(std::span<const Expr> factors) {
  Interval range = Interval::exactly(1);
  for (std::size_t first = 0, last = 0; first < factors.size(); first = last) {
    while (last < factors.size() && factors[last].is(factors[first])) ++last;
    range = range * power(bounds(factors[first]), static_cast<int>(last - first));
  }
  return range;
}

Interval of_extreme(const Node& node) {
  Interval range = bounds(node.operands()[0]);
  for (const Expr operand : node.operands()) {
    const Interval next = bounds(operand);
    range = node.kind == Kind::min
                ? Interval{std::min(range.low, next.low), std::min(range.high, next.high)}
                : Interval{std::max(range.low, next.low), std::max(range.high, next.high)};
  }
  return range;
}

Interval of_whole_real(Expr whole) {
  const RealInterval range = real_bounds(whole);
  const auto fits = [](double end) { return std::fabs(end) < 0x1p53; };
  return {fits(range.low) ? static_cast<std::int64_t>(range.low) : Interval::no_low,
          fits(range.high) ? static_cast<std::int64_t>(range.high) : Interval::no_high};
}

Interval of_structure(Expr expr, const Node& node) {
  const auto operands = node.operands();
  const auto of_two = [&](Interval (*join)(Interval, Interval), std::size_t first) {
    const Interval left = bounds(operands[first]);
    return join(left, bounds(operands[first + 1]));
  };
  switch (node.kind) {
    case Kind::constant: return Interval::exactly(node.number);
    case Kind::symbol: return Context::active().facts().symbol(node.only_symbol).range;
    case Kind::sum: return of_sum(expr, node);
    case Kind::product: return of_product(operands);
    case Kind::quotient: return of_two(floor_div, 0);
    case Kind::min:
    case Kind::max: return of_extreme(node);
    case Kind::broadcast: return of_two(hull, 0);
    case Kind::select: return of_two(hull, 1);
    case Kind::group: return bounds(operands[0]);
    case Kind::integer: return of_whole_real(operands[0]);
    default: return {};
  }
}

RealInterval real_product(RealInterval a, RealInterval b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

RealInterval real_quotient(RealInterval a, RealInterval b) {
  if (b.high < 0) return real_quotient({-a.high, -a.low}, {-b.high, -b.low});
  if (b.low <= 0) return {a.low >= 0 && b.low == 0 ? 0 : -infinity, infinity};
  return {a.low / (a.low < 0 ? b.low : b.high), a.high / (a.high > 0 ? b.low : b.high)};
}

double to_float(double end) {
  if (std::fabs(end) > std::numeric_limits<float>::max()) return std::copysign(infinity, end);
  return static_cast<float>(end);
}

RealInterval of_real_operation(const Node& node) {
  const auto operands = node.operands().last(std::min(node.count, 2U));
  const RealInterval a = real_bounds(operands.front());
  const RealInterval b = operands.size() == 2 ? real_bounds(operands.back()) : a;
  switch (node.kind) {
    case Kind::real_add: return {a.low + b.low, a.high + b.high};
    case Kind::real_sub: return {a.low - b.high, a.high - b.low};
    case Kind::real_mul: return real_product(a, b);
    case Kind::real_div: return real_quotient(a, b);
    case Kind::real_min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Kind::real_max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Kind::real_select: return {std::min(a.low, b.low), std::max(a.high, b.high)};
    case Kind::real_sqrt: return {std::sqrt(std::max(a.low, 0.0)), std::sqrt(a.high)};
    case Kind::real_floor: return {std::floor(a.low), std::floor(a.high)};
    case Kind::real_ceil: return {std::ceil(a.low), std::ceil(a.high)};
    case Kind::real_trunc: return {std::trunc(a.low), std::trunc(a.high)};
    case Kind::round32: return {to_float(a.low), to_float(a.high)};
    default: return a;
  }
}

}  // namespace

Interval bounds(Expr expr) {
  const Node node = node_of(expr);
  if (expr.is_inline()) return Interval::exactly(node.number);
  Context& context = Context::active();
  std::vector<Memo::Bounds>& cache = context.memo().bounds;
  const std::uint32_t index = Arena::index_of(expr);
  const std::uint32_t version = context.facts().version();
  if (index < cache.size() && cache[index].version == version) return cache[index].range;
  charge(4 + (2 * node.count));
  const Interval range = intersect(of_structure(expr, node), context.facts().range_of(expr));
  if (index >= cache.size()) cache.resize(context.arena().size() * 2);
  cache[index] = {version, range};
  return range;
}

// Rounding keeps order, so the same operations on the ends bound the result.
RealInterval real_bounds(Expr x) {
  if (const auto value = real_value(x)) return {*value, *value};
  if (!is_real(x)) {
    const Interval range = bounds(x);
    return {range.has_low() ? static_cast<double>(range.low) : -infinity,
            range.has_high() ? static_cast<double>(range.high) : infinity};
  }
  charge(4);
  const RealInterval range = of_real_operation(node_of(x));
  return {std::isnan(range.low) ? -infinity : range.low,
          std::isnan(range.high) ? infinity : range.high};
}

}  // namespace dimwise::sym
