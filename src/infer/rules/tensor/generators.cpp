// Operators that make a tensor from attributes and sizes.
#include <algorithm>
#include <utility>

#include "infer/formulas.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"
#include "infer/rules/tensor/ranges.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::tensor {
namespace {

void constant(Site& site) {
  const graph::Model& model = site.model();
  const auto attributes = model.attributes_of(model.nodes[site.id()]);
  site.require(attributes.size() == 1, "needs exactly one value attribute");
  const std::string_view name = attributes.front().name;
  Value& result = site.output(0);
  if (name == "value" || name == "sparse_value") {
    result = site.tensor(name);
  } else if (name == "value_int") {
    site.set_output(0, DType::int64, {}).set_elements({site.integer(name)});
  } else if (name == "value_float") {
    site.set_output(0, DType::float32, {}).set_elements({sym::real_constant(site.real(name, 0))});
  } else if (name == "value_ints") {
    const auto numbers = site.integers(name);
    site.set_output(0, DType::int64, {numbers.size()});
    if (std::ssize(numbers) <= most_read_elements) {
      result.set_elements({numbers.begin(), numbers.end()});
    } else {
      const auto [low, high] = std::ranges::minmax(numbers);
      result.range = {low, high, true, {}};
    }
  } else if (name == "value_floats") {
    const auto numbers = site.reals(name);
    site.set_output(0, DType::float32, {numbers.size()});
    if (!is_tracked(result)) return;
    tabulate(result, [&](const Dims& index) { return sym::real_constant(numbers[index[0]]); });
  } else if (name == "value_strings") {
    site.set_output(0, DType::string, {site.texts(name).size()});
  } else {
    site.set_output(0, DType::string, {});
  }
}

void constant_of_shape(Site& site) {
  Expr filler = 0;
  site.output(0).dtype = DType::float32;
  if (site.has_attribute("value")) {
    const Value value = site.tensor("value");
    site.require(value.shape.count() == 1, "needs its attribute value to hold one element");
    site.output(0).dtype = value.dtype;
    filler = value.has_elements ? value.elements.front() : Expr::unknown();
  }
  if (site.has_rank(0)) site.shape(0, 1, any_rank);
  Value& result = site.set_output(0, requested_shape(site, 0));
  if (is_tracked(result) && filler.known()) tabulate(result, [&](const Dims&) { return filler; });
  if (wants_range(result)) result.range = uniform(filler);
}

void real_range(Site& site, Expr start, Expr limit, Expr delta) {
  const DType type = site.dtype(0);
  site.require(is_nonzero(delta, type), "needs a step other than 0");
  // The kernel counts in double precision, and then adds up the elements in their own type.
  const Expr span = rounded(real_sub(limit, start), DType::float64);
  const Expr count = max(to_integer(real_ceil(rounded(real_div(span, delta), DType::float64))), 0);
  const bool is_run_time = !start.known() || !limit.known() || !delta.known();
  Value& result = site.set_output(0, {is_run_time ? site.data_size("steps", 0, Expr::unknown())
                                                  : plain_size(site, count, "steps", {})});
  if (!is_tracked(result) || dtype_bits(type) < 32) return;
  Expr next = start;
  tabulate(result,
           [&](const Dims&) { return std::exchange(next, rounded(real_add(next, delta), type)); });
}

void range(Site& site) {
  require_single(site, 0, "its start");
  require_single(site, 1, "its limit");
  require_single(site, 2, "its step");
  site.set_output(0, Shape::unknown(1));
  const Expr start = site.scalar(0);
  const Expr limit = site.scalar(1);
  const Expr delta = site.has_input(2) ? site.scalar(2) : 1;
  if (is_floating(site.dtype(0))) return real_range(site, start, limit, delta);
  site.require(delta != 0, "needs a step other than 0");
  const Expr steps = ceil_div(limit - start, delta);
  Value& result = site.set_output(0, {plain_size(site, max(steps, 0), "steps", {})});
  if (is_tracked(result)) {
    tabulate(result, [&](const Dims& index) { return start + index[0] * delta; });
  }
  if (wants_range(result)) result.range = ramp(start, start + (steps - 1) * delta, delta);
}

void shape_of(Site& site) {
  if (!site.has_rank(0)) site.set_output(0, Shape::unknown(1));
  const Shape& shape = site.shape(0);
  const std::int64_t rank = shape.rank();
  const auto bound = [&](std::string_view name, std::int64_t fallback) {
    const std::int64_t axis = site.integer(name, fallback);
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t first = bound("start", 0);
  const std::int64_t last = std::max(first, bound("end", rank));
  site.set_output(0, {last - first}).set_elements({shape.begin() + first, shape.begin() + last});
}

void size_of(Site& site) {
  Value& result = site.set_output(0, {});
  result.set_elements({site.has_rank(0) ? site.shape(0).count() : Expr::unknown()});
}

void check_interval(Site& site) {
  site.refuse(site.real("low", 0) > site.real("high", 1), "needs low to be at most high");
}

void random(Site& site) {
  check_interval(site);
  const auto sizes = site.integers("shape");
  checked_rank(site, sizes.size());
  for (const std::int64_t size : sizes) site.require(size >= 0, "needs sizes of at least 0");
  site.set_output(0, site.dtype("dtype", DType::float32), {sizes.begin(), sizes.end()});
}

void random_like(Site& site) {
  check_interval(site);
  site.output(0).dtype = site.dtype("dtype", site.dtype(0));
  site.set_output(0, site.shape(0));
}

void eye_like(Site& site) {
  Value& result = site.set_output(0, site.dtype("dtype", site.dtype(0)), site.shape(0, 2));
  const std::int64_t diagonal = site.integer("k", 0);
  if (is_tracked(result)) {
    tabulate(result, [&](const Dims& index) { return index[1] - index[0] == diagonal ? 1 : 0; });
  }
  if (wants_range(result)) result.range = within(0, 1);
}

void multinomial(Site& site) {
  const Shape weights = site.shape(0, 2);
  const std::int64_t samples = site.integer("sample_size", 1);
  site.require(samples >= 1, "needs a sample_size of at least 1");
  site.require_for_kernel(weights[0] >= 1, "needs a batch that is not empty");
  site.require(weights[1] >= 1, "needs at least one class");
  site.set_output(0, site.dtype("dtype", DType::int32), {weights[0], samples}).range =
      within(0, weights[1] - 1);
}

void one_hot(Site& site) {
  require_single(site, 1, "its depth");
  site.require_shape(2, {2}, "the pair of values");
  Expr depth = site.scalar(1);
  if (is_floating(site.dtype(1))) {
    depth = site.has_elements(1) ? sym::to_integer(depth) : site.data_size("depth", 1, {});
  }
  site.require(depth >= (site.has(quirk::one_hot_needs_a_class) ? 1 : 0),
               "needs a depth of at least 1");
  Shape shape = site.shape(0);
  site.caution_in(release_1_32, !shape.empty(), "needs indices with at least one axis");
  site.caution_in(release_1_24, is_filled(shape), "needs indices that are not empty");
  const int axis = site.axis("axis", -1, checked_rank(site, shape.size() + 1));
  shape.insert(shape.begin() + axis, plain_size(site, depth, "depth", {}));
  Value& result = site.set_output(0, std::move(shape));
  if (is_tracked(result) && is_integer(site.dtype(0)) && is_readable(site, 0) &&
      is_readable(site, 2)) {
    const Grid indices(site, 0);
    const Elements values = site.elements(2);
    tabulate(result, [&](Dims index) {
      const std::int64_t place = index[axis];
      index.erase(index.begin() + axis);
      const Expr chosen = indices.at(index);
      // Before opset 11 the standard and the kernel differ on an index from the end.
      if (site.opset() < 11 && !proves(chosen >= 0)) return Expr::unknown();
      const Cond is_hot = chosen == place || chosen + depth == place;
      if (is_hot.is_true() || is_hot.is_false()) return values[is_hot.is_true() ? 1 : 0];
      return is_floating(result.dtype) ? Expr::unknown() : select(is_hot, values[1], values[0]);
    });
  }
  if (wants_range(result)) result.range = subset(range_of(site, 2));
}

InputList lists_for_scalars(const InferredNode& node) {
  return only_if(
      node.constants(0) && node.constants(1) && node.constants(2) &&
          (node.is_constant_list(0) || node.is_constant_list(1) || node.is_constant_list(2)),
      0);
}

/// onnx refuses them before opset 11.
InputList negative_indices(const InferredNode& node) {
  const auto indices = node.op().opset < 11 ? node.constants(0) : std::nullopt;
  return only_if(indices && !std::ranges::all_of(*indices, [](Expr i) { return i.value() >= 0; }),
                 0);
}

}  // namespace

void add_generator_rules(OperatorTable& table) {
  using domain::onnx;
  table.add(onnx, "Constant", constant, no_products, holds_constant | rounds_exactly);
  table.add(onnx, "ConstantOfShape", constant_of_shape, no_products,
            fills_shape | is_total | has_half_kernel | sizes_from(0));
  table.add(onnx, "Range", range, no_products, sizes_from(0, 1, 2), lists_for_scalars);
  table.add(domain::microsoft, "Range", range, no_products, sizes_from(0, 1, 2), lists_for_scalars);
  table.add(onnx, "Shape", shape_of, no_products, reads_only_shape | has_half_kernel);
  table.add(onnx, "Size", size_of, no_products, reads_only_shape);
  table.add(onnx, {"RandomNormal", "RandomUniform"}, random, no_products, is_random);
  table.add(onnx, {"RandomNormalLike", "RandomUniformLike"}, random_like, no_products,
            is_random | has_half_kernel);
  table.add(onnx, "Bernoulli", random_like, no_products, is_random);
  table.add(onnx, "EyeLike", eye_like, no_products, no_traits);
  table.add(onnx, "Multinomial", multinomial, no_products, is_random);
  table.add(onnx, "OneHot", one_hot, no_products, sizes_from(1), negative_indices);
}

}  // namespace dimwise::infer::tensor
