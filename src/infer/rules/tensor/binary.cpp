// Element-wise operators of several inputs, which broadcast together.
#include <cmath>
#include <functional>

#include "dimwise/core/checked.hpp"
#include "infer/formulas.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"
#include "infer/rules/tensor/ranges.hpp"
#include "infer/rules/workspaces.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::tensor {
namespace {

/// What an operator does to two elements, exactly, and to two ranges. Null where not followed.
struct Operation {
  Expr (*on_integers)(Expr, Expr) = nullptr;
  Expr (*on_reals)(Expr, Expr) = nullptr;
  ElementRange (*on_ranges)(const RangePair&) = nullptr;
};

Value& set_broadcast_output(Site& site) {
  Shape shape = site.shape(0);
  for (int i = 1; i < site.input_count(); ++i) shape = site.broadcast(shape, site.shape(i));
  return site.set_output(0, std::move(shape));
}

bool all_readable(Site& site) {
  for (int i = 0; i < site.input_count(); ++i) {
    if (!is_readable(site, i)) return false;
  }
  return true;
}

void combine_elements(Site& site, Value& result, Expr (*function)(Expr, Expr)) {
  const Grid first(site, 0);
  tabulate(result, [&](const Dims& index) { return first.at(index); });
  for (int i = 1; i < site.input_count(); ++i) {
    const Grid next(site, i);
    const Expr* so_far = result.elements.data();
    tabulate(result, [&](const Dims& index) {
      return stored(function(*so_far++, next.at(index)), result.dtype);
    });
  }
}

void combine_ranges(Site& site, Value& result, ElementRange (*function)(const RangePair&)) {
  result.range = range_of(site, 0);
  for (int i = 1; i < site.input_count(); ++i) {
    const Shape& so_far = i == 1 ? site.shape(0) : result.shape;
    const RangePair pair =
        pair_up(result.range, so_far, range_of(site, i), site.shape(i), result.shape);
    result.range = stored(function(pair), result.dtype);
  }
}

void apply(Site& site, const Operation& operation) {
  Value& result = set_broadcast_output(site);
  const auto function = is_floating(site.dtype(0)) ? operation.on_reals : operation.on_integers;
  if (function != nullptr && is_tracked(result) && all_readable(site)) {
    combine_elements(site, result, function);
  }
  if (operation.on_ranges != nullptr && wants_range(result)) {
    combine_ranges(site, result, operation.on_ranges);
  }
}

template <const Operation& operation>
void rule(Site& site) {
  apply(site, operation);
}

void require_equal_shapes(Site& site) {
  for (int i = 1; i < site.input_count(); ++i) site.require_shape(i, site.shape(0), "each input");
}

template <const Operation& operation>
void variadic(Site& site) {
  if (site.opset() < 8) require_equal_shapes(site);
  apply(site, operation);
}

void gated_activation(Site& site) {
  site.set_output(0, site.shape(0));
  require_equal_shapes(site);
}

// Arithmetic.

constexpr Operation shape_only{};
constexpr Operation addition{sym::operator+, sym::real_add, range_sum};
constexpr Operation subtraction{sym::operator-, sym::real_sub, range_difference};
constexpr Operation multiplication{sym::operator*, sym::real_mul, range_product};
constexpr Operation minimum{sym::min, sym::real_min, range_min};
constexpr Operation maximum{sym::max, sym::real_max, range_max};

// A zero among the contents of an input is the caller's to avoid; one that the graph computes is
// not.
void leave_divisor_open(Site& site) {
  if (site.input(1).from_contents) return site.divide_by_contents(1);
  site.incomplete("divides by integers that may be 0");
}

void require_nonzero(Site& site, Cond nonzero) {
  if (proves(nonzero)) return;
  if (!nonzero.known() || mentions_data(sym::as_operand(nonzero))) return leave_divisor_open(site);
  site.require(implies(is_filled(site.shape(0)), nonzero), "needs a divisor other than 0");
  site.caution_in(release_1_32, nonzero, "needs a divisor other than 0 even for no elements");
}

void require_divisors(Site& site) {
  if (!is_integer(site.dtype(1))) return;
  if (is_readable(site, 1)) {
    for (const Expr divisor : site.elements(1)) require_nonzero(site, divisor != 0);
    return;
  }
  const ElementRange range = range_of(site, 1);
  if (proves(range.low > 0) || proves(range.high < 0)) return;
  if (!range.attained) return leave_divisor_open(site);
  const Cond avoids_zero = range.step.is(1) || range.step.is(-1)
                               ? range.low > 0 || range.high < 0
                               : range.low != 0 && range.high != 0;
  if (!range.step.is(1) && !range.step.is(-1) && !proves(range.low >= 0) &&
      !proves(range.high <= 0))
    leave_divisor_open(site);
  require_nonzero(site, implies(is_filled(site.shape(1)), avoids_zero));
}

void divide(Site& site) {
  require_divisors(site);
  apply(site, {sym::trunc_div, finite_quotient, range_quotient});
}

Expr real_trunc_mod(Expr a, Expr b) {
  return real_sub(a, real_mul(real_trunc(finite_quotient(a, b)), b));
}

Expr real_fmod(Expr a, Expr b) {
  const auto x = real_value(a);
  const auto y = real_value(b);
  // The remainder is exact, whereas a constant quotient would be rounded to a double.
  return x && y ? sym::real_constant(std::fmod(*x, *y)) : real_trunc_mod(a, b);
}

void modulo(Site& site) {
  require_divisors(site);
  if (site.flag("fmod")) return apply(site, {sym::trunc_mod, real_fmod, range_remainder});
  site.require(!is_floating(site.dtype(0)) || site.opset() >= 28, "needs fmod=1 for floats");
  apply(site, {sym::floor_mod, nullptr, range_remainder});
}

/// The kernel computes in double precision.
Expr integer_power(Expr base, Expr exponent) {
  constexpr std::int64_t exact_limit = std::int64_t{1} << 53;
  const auto number = real_value(exponent);
  if (!number || *number != std::floor(*number) || std::abs(*number) > 64) return Expr::unknown();
  const Expr power = pow(base, static_cast<std::int64_t>(*number));
  const std::int64_t value = power.value().value_or(0);
  return -exact_limit <= value && value <= exact_limit ? power : Expr::unknown();
}

Expr real_power(Expr base, Expr exponent) {
  const auto number = real_value(exponent);
  if (number == 1) return base;
  if (number == 2) return real_mul(base, base);
  if (number == 0.5) return finite_sqrt(base);
  // Libraries may differ in the last bit of a power, unless it is exact.
  const auto value = real_value(base);
  if (!number || !value || *number != std::floor(*number)) return Expr::unknown();
  const double power = std::pow(*value, *number);
  constexpr double exact_limit = 1 << 24;
  int binary_exponent = 0;
  const bool is_exact =
      std::frexp(*value, &binary_exponent) == 0.5 ||
      (*value == std::floor(*value) && *number >= 0 && std::abs(power) <= exact_limit);
  return is_exact ? sym::real_constant(power) : Expr::unknown();
}

constexpr Operation exponentiation{integer_power, real_power};

// Comparisons and logic. A bool tensor has a range only if it was computed from bounded indices.

ElementRange verdict(const RangePair& pair, Cond always, Cond never) {
  if (proves(always)) return uniform(1);
  if (proves(never)) return uniform(0);
  if (!is_bounded(pair.a) || !is_bounded(pair.b)) return {};
  return is_uniform(pair.a) && is_uniform(pair.b) ? uniform(indicator(always)) : within(0, 1);
}

ElementRange range_less(const RangePair& pair) {
  const Cond always = pair.a.high < pair.b.low;
  return verdict(pair, always, pair.a.low >= pair.b.high);
}

ElementRange range_at_least(const RangePair& pair) {
  const Cond always = pair.a.low >= pair.b.high;
  return verdict(pair, always, pair.a.high < pair.b.low);
}

ElementRange range_equal(const RangePair& pair) {
  const auto& [a, b, all_meet] = pair;
  const Cond always = is_uniform(a) && is_uniform(b) ? a.low == b.low : Cond(false);
  return verdict(pair, always, a.high < b.low || b.high < a.low);
}

ElementRange range_of_mask(const RangePair& pair) {
  return is_bounded(pair.a) || is_bounded(pair.b) ? within(0, 1) : ElementRange{};
}

constexpr Operation equal{[](Expr a, Expr b) { return indicator(a == b); },
                          [](Expr a, Expr b) { return indicator(real_equal(a, b)); }, range_equal};
constexpr Operation less{[](Expr a, Expr b) { return indicator(a < b); },
                         [](Expr a, Expr b) { return indicator(real_less(a, b)); }, range_less};
constexpr Operation at_least{[](Expr a, Expr b) { return indicator(a >= b); },
                             [](Expr a, Expr b) { return indicator(!real_less(a, b)); },
                             range_at_least};

template <const Operation& operation>
constexpr Operation mirrored{
    [](Expr a, Expr b) { return operation.on_integers(b, a); },
    [](Expr a, Expr b) { return operation.on_reals(b, a); },
    [](const RangePair& pair) { return operation.on_ranges({pair.b, pair.a, pair.all_meet}); }};

constexpr Operation conjunction{[](Expr a, Expr b) { return indicator(a != 0 && b != 0); }, nullptr,
                                range_of_mask};
constexpr Operation disjunction{[](Expr a, Expr b) { return indicator(a != 0 || b != 0); }, nullptr,
                                range_of_mask};
constexpr Operation exclusion{[](Expr a, Expr b) { return indicator(a != b); }, nullptr,
                              range_of_mask};

// Bits.

template <class Function>
Expr on_constants(Expr a, Expr b) {
  const auto x = a.value();
  const auto y = b.value();
  return x && y ? Expr(Function{}(*x, *y)) : Expr::unknown();
}

Expr bitwise_and(Expr a, Expr b) {
  if (a.is_constant()) std::swap(a, b);
  const auto is_low_mask = [](std::int64_t mask) {
    return mask >= 0 && mask < detail::int64_max && (mask & (mask + 1)) == 0;
  };
  if (const auto mask = b.value()) {
    if (is_low_mask(*mask)) return floor_mod(a, *mask + 1);
    if (is_low_mask(~*mask)) return a - floor_mod(a, ~*mask + 1);
  }
  return on_constants<std::bit_and<>>(a, b);
}

constexpr Operation bits_and{bitwise_and};
constexpr Operation bits_or{on_constants<std::bit_or<>>};
constexpr Operation bits_xor{on_constants<std::bit_xor<>>};

Expr power_of_two(Expr exponent) {
  const std::int64_t number = exponent.value().value_or(-1);
  return 0 <= number && number < 63 ? Expr(std::int64_t{1} << number) : Expr::unknown();
}

void bit_shift(Site& site) {
  const std::string_view direction = site.text("direction");
  if (direction == "LEFT") return apply(site, {[](Expr a, Expr b) { return a * power_of_two(b); }});
  site.require(direction == "RIGHT", "needs the direction LEFT or RIGHT");
  apply(site, {[](Expr a, Expr b) { return floor_div(a, power_of_two(b)); }});
}

ElementRange range_of_choice(Site& site, const Shape& result) {
  const ElementRange mask = range_of(site, 0);
  const auto arm = [&](int i) { return spread(range_of(site, i), site.shape(i), result); };
  if (mask.low.is(1)) return arm(1);
  if (mask.high.is(0)) return arm(2);
  // A mask computed from indices usually keeps each arm from its own extremes, as in
  // `Where(i < 8, i, 7)`, so the bounds of the arms would raise false alarms.
  if (is_bounded(mask) && !is_uniform(mask)) return {};
  const ElementRange yes = arm(1);
  return hull(yes, arm(2));
}

void where(Site& site) {
  Value& result = set_broadcast_output(site);
  if (is_tracked(result) && all_readable(site)) {
    const Grid mask(site, 0);
    const Grid yes(site, 1);
    const Grid no(site, 2);
    tabulate(result, [&](const Dims& index) {
      return select(mask.at(index) != 0, yes.at(index), no.at(index));
    });
  }
  if (wants_range(result)) result.range = range_of_choice(site, result.shape);
}

void parametric_relu(Site& site) {
  if (!site.has(quirk::prelu_broadcasts_its_input)) {
    return site.require_broadcast_to(site.shape(1), site.set_output(0, site.shape(0)).shape,
                                     "its slope");
  }
  const Shape& shape = set_broadcast_output(site).shape;
  const Shape& input = site.shape(0);
  Cond grows = shape.rank() != input.rank();
  for (int axis = 0; axis < input.rank() && !grows.is_true(); ++axis) {
    if (!shape[axis].is(input[axis])) grows = grows || shape[axis] != input[axis];
  }
  if (grows.known()) site.differs_from_specification(grows, "broadcasts its input to its slope");
}

/// onnx gives the result the shape of the input.
InputList stretched_input(const InferredNode& node) {
  const auto is_kept = [](Expr from, Expr to) { return !from.is(1) || to.is(1); };
  return only_if(!std::ranges::equal(node.shape(0), node.output_shape(), is_kept), 0);
}

}  // namespace

void add_binary_rules(OperatorTable& table) {
  using domain::onnx;
  table.add(onnx, "Add", rule<addition>, no_products, is_total | rounds_exactly);
  table.add(onnx, "Sub", rule<subtraction>, no_products, is_total | rounds_exactly);
  table.add(onnx, "Mul", rule<multiplication>, no_products, is_total | rounds_exactly);
  table.add(onnx, "Div", divide, no_products, is_total_in_data | rounds_exactly);
  table.add(onnx, "Mod", modulo, no_products, has_half_kernel);
  table.add(onnx, "Pow", rule<exponentiation>, no_products, is_total);
  table.add(onnx, "Sum", variadic<addition>, no_products.with(workspace::partial_results),
            no_traits);
  table.add(onnx, "Min", variadic<minimum>, no_products.with(workspace::partial_results),
            is_total | rounds_exactly | has_half_kernel_from_opset_12);
  table.add(onnx, "Max", variadic<maximum>, no_products.with(workspace::partial_results),
            is_total | rounds_exactly | has_half_kernel_from_opset_12);
  table.add(onnx, "Mean", variadic<shape_only>, no_products.with(workspace::partial_results),
            no_traits);
  table.add(onnx, "Equal", rule<equal>, no_products, is_total);
  table.add(onnx, "Less", rule<less>, no_products, is_total);
  table.add(onnx, "Greater", rule<mirrored<less>>, no_products, is_total);
  table.add(onnx, "GreaterOrEqual", rule<at_least>, no_products, is_total);
  table.add(onnx, "LessOrEqual", rule<mirrored<at_least>>, no_products, is_total);
  table.add(onnx, "And", rule<conjunction>, no_products, is_total);
  table.add(onnx, "Or", rule<disjunction>, no_products, is_total);
  table.add(onnx, "Xor", rule<exclusion>, no_products, no_traits);
  table.add(onnx, "BitwiseAnd", rule<bits_and>, no_products, no_traits);
  table.add(onnx, "BitwiseOr", rule<bits_or>, no_products, no_traits);
  table.add(onnx, "BitwiseXor", rule<bits_xor>, no_products, no_traits);
  table.add(onnx, "BitShift", bit_shift, no_products, no_traits);
  table.add(onnx, "Where", where, no_products.with(workspace::masked_operands),
            picks_by_mask | is_total);
  table.add(onnx, "PRelu", parametric_relu, no_products, no_traits, stretched_input);
  table.add(onnx, {"GeGLU", "SwiGLU"}, gated_activation, no_products, no_traits);
}

}  // namespace dimwise::infer::tensor
