// Operators whose result has the shape of their first input.
#include <cmath>

#include "infer/formulas.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"
#include "infer/rules/tensor/ranges.hpp"
#include "infer/rules/workspaces.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::tensor {
namespace {

using ElementFunction = Expr (*)(Expr);
using RangeFunction = ElementRange (*)(const ElementRange&);

void same_shape(Site& site) { site.set_output(0, site.shape(0)); }

/// Either function may be null, for elements that are not followed.
void map_elements(Site& site, ElementFunction on_integer, ElementFunction on_real,
                  RangeFunction on_range = nullptr) {
  Value& result = site.set_output(0, site.shape(0));
  const ElementFunction function = is_floating(site.dtype(0)) ? on_real : on_integer;
  if (function != nullptr && is_tracked(result) && is_readable(site, 0)) {
    result.set_elements(site.elements(0));
    for (Expr& element : result.elements) element = stored(function(element), result.dtype);
  }
  if (on_range != nullptr && wants_range(result)) {
    result.range = stored(on_range(range_of(site, 0)), result.dtype);
  }
}

Expr negative(Expr x) { return -x; }
Expr real_abs(Expr x) { return real_max(x, real_neg(x)); }
Expr positive_part(Expr x) { return max(x, 0); }
Expr real_positive_part(Expr x) { return real_max(x, 0); }
Expr sign(Expr x) { return max(min(x, 1), -1); }
Expr real_sign(Expr x) {
  const Cond is_positive = real_less(0, x);
  return select(is_positive, 1, select(real_less(x, 0), -1, 0));
}
Expr real_reciprocal(Expr x) { return finite_quotient(1, x); }
Expr logical_not(Expr x) { return indicator(x == 0); }
Expr complement(Expr x) { return -x - 1; }

/// Halves go to the even neighbour.
Expr real_round(Expr x) {
  if (const auto number = real_value(x)) return sym::real_constant(std::nearbyint(*number));
  const Expr raised = real_add(x, sym::real_constant(0.5));
  const Expr nearest = to_integer(real_floor(raised));
  return nearest - indicator(real_equal(raised, nearest) && !divisible(nearest, 2));
}

ElementRange range_positive_part(const ElementRange& range) {
  return range_max({range, uniform(0), true});
}

ElementRange range_not(const ElementRange& range) {
  return range_difference({uniform(1), range, true});
}

void identity(Site& site) { site.output(0) = site.input(0); }

/// Whether an element of this type may be past the largest int64, which no formula can be.
bool may_be_vast(Expr element, DType type) {
  return type == DType::uint64 && mentions_data(element) && !sym::bounds(element).has_high();
}

Expr converted(Expr element, DType from, DType to) {
  if (to == DType::int64 && may_be_vast(element, from)) return Expr::unknown();
  if (to == DType::boolean) return indicator(is_nonzero(element, from));
  if (!is_floating(from) || is_floating(to)) return stored(element, to);
  // A float beyond the integer type converts to whatever the hardware likes.
  const Expr whole = sym::to_integer(element);
  return fits(whole, to) ? whole : Expr::unknown();
}

void convert(Site& site, DType to) {
  const DType from = site.dtype(0);
  if (from == to) return identity(site);
  if (from == DType::string && !site.input(0).from_contents)
    site.incomplete("reads strings that may be no numbers");
  site.output(0).dtype = to;
  Value& result = site.set_output(0, site.shape(0));
  if (is_tracked(result) && is_readable(site, 0)) {
    result.set_elements(site.elements(0));
    for (Expr& element : result.elements) element = converted(element, from, to);
  }
  if (!wants_range(result)) return;
  const ElementRange range = range_of(site, 0);
  if (to == DType::boolean) {
    if (proves(range.low >= 1)) result.range = uniform(1);
    if (is_uniform(range)) result.range = uniform(indicator(range.low != 0));
    return;
  }
  if (from == DType::uint64 && (!is_bounded(range) || may_be_vast(range.high, from))) return;
  result.range = from == DType::boolean && !is_bounded(range) ? within(0, 1) : stored(range, to);
  const bool is_intact = result.range.low.is(range.low) && result.range.high.is(range.high);
  if (to == DType::int64 || is_intact) result.extras = site.input(0).extras;
}

DType target_type(Site& site) {
  const DType to = site.dtype("to", DType::unknown);
  if (to == DType::unknown) site.fail("needs an element type in its attribute to");
  return to;
}

void cast_to(Site& site, DType to) {
  site.refuse(!site.flag("saturate", true) && (!is_floating(to) || dtype_bits(to) > 8),
              "needs a float of 8 bits to turn saturate off");
  convert(site, to);
}

void cast(Site& site) { cast_to(site, target_type(site)); }
void cast_like(Site& site) { cast_to(site, site.dtype(1)); }

void bit_cast(Site& site) {
  const DType from = site.dtype(0);
  const DType to = target_type(site);
  site.require(from == DType::unknown || dtype_bits(from) == dtype_bits(to),
               "needs types of one width, but got {} and {}", dtype_name(from), dtype_name(to));
  if (is_integer(from) && is_integer(to)) return convert(site, to);
  site.output(0).dtype = to;
  same_shape(site);
}

void clip(Site& site) {
  constexpr float endless = std::numeric_limits<float>::infinity();
  site.refuse(site.real("min", -endless) > site.real("max", endless),
              "needs min to be at most max");
  require_single(site, 1, "its minimum");
  require_single(site, 2, "its maximum");
  Value& result = site.set_output(0, site.shape(0));
  const bool real = is_floating(result.dtype);
  const auto limit = [&](std::string_view name, int i) -> std::optional<Expr> {
    if (site.has_attribute(name)) return sym::real_constant(site.real(name, 0));
    if (!site.has_input(i)) return std::nullopt;
    return is_readable(site, i) ? site.elements(i).front() : Expr::unknown();
  };
  if (is_tracked(result) && is_readable(site, 0)) {
    const auto low = limit("min", 1);
    const auto high = limit("max", 2);
    result.set_elements(site.elements(0));
    for (Expr& element : result.elements) {
      if (low) element = real ? real_max(element, *low) : max(element, *low);
      if (high) element = real ? real_min(element, *high) : min(element, *high);
      element = stored(element, result.dtype);
    }
  }
  if (!wants_range(result)) return;
  result.range = range_of(site, 0);
  if (site.has_input(1)) result.range = range_max({result.range, range_of(site, 1), true});
  if (site.has_input(2)) result.range = range_min({result.range, range_of(site, 2), true});
}

void dropout(Site& site) {
  require_single(site, 1, "its ratio", any_rank);
  require_single(site, 2, "its training mode", any_rank);
  same_shape(site);
  site.set_output(1, site.shape(0));
}

void image_scaler(Site& site) {
  const Shape& image = site.set_output(0, site.shape(0, 4)).shape;
  const std::size_t biases = site.reals("bias").size();
  site.require(biases == 0 || image[1] == biases, "needs one bias for each channel");
}

void softmax(Site& site) {
  site.axis("axis", site.opset() >= 13 ? -1 : 1, site.shape(0).rank());
  same_shape(site);
}

void log_cumulative_sum_exp(Site& site) {
  site.axis("axis", 0, site.shape(0).rank());
  same_shape(site);
}

void trilu(Site& site) {
  require_single(site, 1, "its diagonal");
  Value& result = site.set_output(0, site.shape(0, 2, any_rank));
  if (is_tracked(result) && is_readable(site, 0) && (!site.has_input(1) || is_readable(site, 1))) {
    const Grid source(site, 0);
    const Expr diagonal = site.has_input(1) ? site.scalar(1) : 0;
    const bool upper = site.flag("upper", true);
    tabulate(result, [&](const Dims& index) {
      const std::int64_t above = index.back() - index[index.size() - 2];
      return select(upper ? diagonal <= above : diagonal >= above, source.at(index), 0);
    });
  }
  if (wants_range(result)) {
    const ElementRange zeros = uniform(0);
    result.range = hull(range_of(site, 0), zeros);
  }
}

}  // namespace

void add_unary_rules(OperatorTable& table) {
  using domain::onnx;
  table.add(onnx, {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh"},
            same_shape, no_products, is_total);
  table.add(onnx, {"Tan", "Erf", "Exp", "Expm1", "Log", "Log1p"}, same_shape, no_products,
            is_total);
  table.add(onnx, "Tanh", same_shape, no_products, is_total | may_work_in_place);
  table.add(onnx, {"IsInf", "IsNaN"}, same_shape, no_products, is_total | has_half_kernel);
  table.add(onnx, "Gelu", same_shape, no_products, is_total);
  table.add(onnx, {"HardSwish", "Mish"}, same_shape,
            no_products.with(workspace::of_defining_graph<1>), is_total);
  table.add(onnx, {"Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu"}, same_shape, no_products,
            is_total | may_work_in_place);
  table.add(onnx, "Shrink", same_shape, no_products, is_total | has_half_kernel);
  table.add(onnx, "Swish", same_shape, no_products.with(workspace::of_defining_graph<1>), is_total);
  table.add(onnx, {"Sigmoid", "Softplus", "Softsign", "ThresholdedRelu"}, same_shape, no_products,
            is_total | may_work_in_place);
  // Early experiments and placement markers, which ONNX Runtime still runs.
  table.add(onnx, {"Affine", "ParametricSoftplus", "Scale", "ScaledTanh"}, same_shape, no_products,
            no_traits);
  table.add(onnx, {"MemcpyFromHost", "MemcpyToHost"}, identity, no_products, no_traits);
  table.add(onnx, "ImageScaler", image_scaler, no_products, no_traits);
  table.add(
      onnx, "Abs", [](Site& site) { map_elements(site, sym::abs, real_abs, absolute); },
      no_products, is_total | rounds_exactly);
  table.add(
      onnx, "Neg", [](Site& site) { map_elements(site, negative, sym::real_neg, negated); },
      no_products, is_total | rounds_exactly);
  table.add(
      onnx, "Relu",
      [](Site& site) {
        map_elements(site, positive_part, real_positive_part, range_positive_part);
      },
      no_products, is_total | may_work_in_place);
  table.add(
      onnx, "Sign", [](Site& site) { map_elements(site, sign, real_sign); }, no_products,
      has_half_kernel);
  table.add(
      onnx, "Floor", [](Site& site) { map_elements(site, nullptr, sym::real_floor); }, no_products,
      is_total | rounds_exactly);
  table.add(
      onnx, "Ceil", [](Site& site) { map_elements(site, nullptr, sym::real_ceil); }, no_products,
      is_total | rounds_exactly);
  table.add(
      onnx, "Round", [](Site& site) { map_elements(site, nullptr, real_round); }, no_products,
      has_half_kernel);
  table.add(
      onnx, "Sqrt", [](Site& site) { map_elements(site, nullptr, finite_sqrt); }, no_products,
      is_total | rounds_one_exactly);
  table.add(
      onnx, "Reciprocal", [](Site& site) { map_elements(site, nullptr, real_reciprocal); },
      no_products, rounds_one_exactly);
  table.add(
      onnx, "Not", [](Site& site) { map_elements(site, logical_not, nullptr, range_not); },
      no_products, is_total);
  table.add(
      onnx, "BitwiseNot", [](Site& site) { map_elements(site, complement, nullptr); }, no_products,
      no_traits);
  table.add(onnx, "Identity", identity, no_products,
            moves_elements | is_identity | keeps_axes | has_half_kernel | shares_its_input);
  table.add(onnx, "Cast", cast, no_products,
            casts_elements | keeps_axes | has_half_kernel | may_work_in_place);
  table.add(onnx, "CastLike", cast_like, no_products, casts_elements | keeps_axes);
  table.add(onnx, "BitCast", bit_cast, no_products, has_half_kernel);
  table.add(onnx, "Clip", clip, no_products, has_half_kernel_from_opset_12 | may_work_in_place);
  table.add(onnx, "Dropout", dropout, no_products,
            may_be_random | has_half_kernel | shares_its_input);
  table.add(onnx, {"Softmax", "LogSoftmax", "Hardmax"}, softmax,
            no_products.with(workspace::axis_moved_last), is_total);
  table.add(onnx, "LogCumSumExp", log_cumulative_sum_exp, no_products, no_traits);
  table.add(onnx, "Trilu", trilu, no_products, may_work_in_place);
  table.add(domain::microsoft, "Trilu", trilu, no_products, no_traits);
}

}  // namespace dimwise::infer::tensor
