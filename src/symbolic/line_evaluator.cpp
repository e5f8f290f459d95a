#include "symbolic/line_evaluator.hpp"

#include <algorithm>
#include <numeric>

#include "symbolic/memo.hpp"

namespace dimwise::sym {
namespace {

constexpr std::int64_t longest_period = 8192;
// A formula that is not linear is evaluated member by member, for a run no longer than this.
constexpr std::int64_t most_single_steps = 8192;

}  // namespace

Piece LineEvaluator::piece(Cond cond, std::int64_t first, std::int64_t period, std::int64_t steps) {
  first_ = first;
  period_ = period;
  piece_ = {.steps = steps};
  piece_.holds = holds(cond);
  return piece_;
}

bool LineEvaluator::holds(Cond cond) {
  const Node node = node_of(cond);
  const auto part_holds = [this](Expr part) { return holds(as_cond(part)); };
  switch (node.kind) {
    case Kind::constant: return cond.is_true();
    case Kind::non_negative: return is_non_negative(evaluate(node.operands()[0]));
    case Kind::zero: return is_zero(evaluate(node.operands()[0]));
    case Kind::non_zero: return !is_zero(evaluate(node.operands()[0]));
    case Kind::all: return std::ranges::all_of(node.operands(), part_holds);
    case Kind::any: return std::ranges::any_of(node.operands(), part_holds);
    default: fail(); return false;
  }
}

bool LineEvaluator::is_non_negative(Line line) {
  if (line.value >= 0 && line.slope < 0) shorten(line.value / -line.slope);
  if (line.value < 0 && line.slope > 0) shorten((-line.value - 1) / line.slope);
  return line.value >= 0;
}

bool LineEvaluator::is_zero(Line line) {
  if (line.slope != 0 && line.value % line.slope == 0) {
    const std::int64_t crossing = -line.value / line.slope;
    if (crossing >= 0) shorten(std::max<std::int64_t>(crossing - 1, 0));
  }
  return line.value == 0;
}

LineEvaluator::Line LineEvaluator::evaluate(Expr expr) {
  if (--budget_ < 0) return fail();
  charge(2);
  if (piece_.period_factor != 1) return {};
  const Node node = node_of(expr);
  const auto operands = node.operands();
  Line line;
  switch (node.kind) {
    case Kind::symbol: return {first_, piece_.steps == 0 ? 0 : period_};
    case Kind::constant:
    case Kind::sum:
      line = plus({}, {node.number, 0}, 1);
      for (std::uint32_t i = 0; i < node.count; ++i) {
        line = plus(line, evaluate(operands[i]), node.coefficients()[i]);
      }
      return line;
    case Kind::product:
      line = {1, 0};
      for (const Expr factor : operands) line = times(line, evaluate(factor));
      return line;
    case Kind::quotient: line = evaluate(operands[0]); return quotient(line, evaluate(operands[1]));
    case Kind::min:
    case Kind::max:
      line = evaluate(operands[0]);
      for (const Expr operand : operands.subspan(1)) {
        const Line next = evaluate(operand);
        if (is_non_negative(plus(next, line, -1)) == (node.kind == Kind::max)) line = next;
      }
      return line;
    case Kind::broadcast:
      line = evaluate(operands[0]);
      return is_zero(plus(line, {1, 0}, -1)) ? evaluate(operands[1]) : line;
    case Kind::select: return evaluate(operands[holds(as_cond(operands[0])) ? 1 : 2]);
    case Kind::group: return evaluate(operands[0]);
    case Kind::integer: return at_first(expr);
    default: return fail();
  }
}

// No result is the least int64, so that each can be negated.
LineEvaluator::Line LineEvaluator::plus(Line a, Line b, std::int64_t scale) {
  const auto combine = [scale](std::int64_t x, std::int64_t y) {
    const auto scaled = detail::checked_mul(y, scale);
    return (scaled ? detail::checked_add(x, *scaled) : scaled).value_or(detail::int64_min);
  };
  const Line sum{combine(a.value, b.value), combine(a.slope, b.slope)};
  return sum.value == detail::int64_min || sum.slope == detail::int64_min ? fail() : sum;
}

LineEvaluator::Line LineEvaluator::times(Line a, Line b) {
  if (a.slope == 0) return plus({}, b, a.value);
  if (b.slope != 0) keep_to_first();
  return plus({}, a, b.value);
}

LineEvaluator::Line LineEvaluator::quotient(Line a, Line b) {
  if (b.value == 0) return fail();
  if (b.slope != 0) keep_to_first();
  if (b.value < 0) return quotient({-a.value, -a.slope}, {-b.value, 0});
  const std::int64_t divisor = b.value;
  const std::int64_t value = *detail::checked_floor_div(a.value, divisor);
  if (piece_.steps == 0) return {value, 0};
  if (a.slope % divisor == 0) return {value, a.slope / divisor};

  // Either a longer period makes the slope whole, or the quotient is taken one value at a time.
  const std::int64_t factor = divisor / std::gcd(a.slope, divisor);
  const std::int64_t steps_per_value = std::max<std::int64_t>(divisor / std::abs(a.slope), 1);
  const std::int64_t values = piece_.steps / steps_per_value;
  if (values > factor && factor <= longest_period / period_) {
    if (piece_.period_factor == 1) piece_.period_factor = factor;
    return {};
  }
  if (values > most_single_steps) return fail();
  const std::int64_t rest = *detail::checked_floor_mod(a.value, divisor);
  shorten(a.slope > 0 ? (divisor - 1 - rest) / a.slope : rest / -a.slope);
  return {value, 0};
}

LineEvaluator::Line LineEvaluator::at_first(Expr expr) {
  constexpr std::int64_t cost_of_rebuilding = 8;
  keep_to_first();
  if (piece_.period_factor != 1) return {};
  budget_ -= node_of(expr).weight * cost_of_rebuilding;
  const auto value = substitute(expr, [this](SymbolId) { return Expr(first_); }).value();
  return value ? plus({}, {*value, 0}, 1) : fail();
}

void LineEvaluator::keep_to_first() {
  if (piece_.steps > most_single_steps) fail();
  shorten(0);
}

void LineEvaluator::shorten(std::int64_t steps) { piece_.steps = std::min(piece_.steps, steps); }

// After a request for a longer period the values are meaningless, and so is their failure.
LineEvaluator::Line LineEvaluator::fail() {
  if (piece_.period_factor == 1) piece_.period_factor = 0;
  return {};
}

}  // namespace dimwise::sym
