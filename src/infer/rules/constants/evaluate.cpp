#include "infer/rules/constants/evaluate.hpp"

#include <cmath>
#include <numbers>
#include <utility>

#include "graph/tensor.hpp"
#include "infer/rules/constants/call.hpp"

namespace dimwise::infer::constants {
namespace {

void fill(Call& call) {
  const graph::Attribute* const value = call.node.attribute("value");
  if (value == nullptr) return;
  const auto filler = Array::of(call.node.model().tensors[value->integer]);
  require(filler && filler->count() == 1);
  for (std::int64_t i = 0; filler && i < call.output().count(); ++i)
    call.output().copy(i, *filler, 0);
}

void count_up(Call& call) {
  Array& result = call.output();
  const Number start = call.numbers(0).at(0);
  const Number step = call.node.has_input(2) ? call.numbers(2).at(0) : Number::whole(1);
  const bool is_whole = std::trunc(start.real) == start.real && std::trunc(step.real) == step.real;
  for (std::int64_t i = 0; i < result.count(); ++i) {
    const auto steps = static_cast<double>(i);
    const std::uint64_t sum = start.integer + (static_cast<std::uint64_t>(step.integer) * i);
    Number next{start.real + (steps * step.real), static_cast<std::int64_t>(sum), start.error};
    if (i > 0) next.error += steps * step.error;
    // A kernel adds the step again and again, and rounds each time.
    const double unit = epsilon_of(result.dtype()) * (std::abs(start.real) + std::abs(next.real));
    if (is_floating(result.dtype()) && !(is_whole && unit < 1)) next.error += steps * unit;
    result.set(i, next);
  }
}

void window(Call& call) {
  Array& result = call.output();
  const auto period = static_cast<double>(result.count() - 1 + call.node.integer("periodic", 1));
  const bool is_blackman = call.op() == "BlackmanWindow";
  const double mean = is_blackman ? 0.42 : call.op() == "HannWindow" ? 0.5 : 25.0 / 46;
  require(is_floating(result.dtype()) && has_numbers(result.dtype()) && period > 0);
  for (std::int64_t i = 0; i < result.count(); ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
    const double ripple = is_blackman ? 0.08 : 0;
    result.set(i, {mean - ((1 - mean - ripple) * std::cos(angle)) + (ripple * std::cos(2 * angle)),
                   0, 1e-5});
  }
}

void measure(Call& call) {
  auto sizes = Array::of(call.node.output());
  if (!sizes) throw NotComputed();
  call.output() = std::move(*sizes);
}

/// Only its input's elements show its size.
Array nonzero(const Array& input, std::int64_t most_bytes) {
  require(input.rank() > 0 && input.is_exact());
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < input.count(); ++i) count += input.at(i).real != 0 ? 1 : 0;
  require(count * input.rank() <= most_bytes / 8);
  Array result(DType::int64, {input.rank(), count});
  std::int64_t column = 0;
  for_each_index(input.dims(), [&](const Dims& index, std::int64_t offset) {
    if (input.at(offset).real == 0) return;
    for (int axis = 0; axis < input.rank(); ++axis)
      result.set((axis * count) + column, Number::whole(index[axis]));
    ++column;
  });
  return result;
}

void compute(Call& call, std::int64_t most_bytes) {
  if (call.op() == "NonZero") return call.outputs.push_back(nonzero(call.numbers(0), most_bytes));
  for (const graph::ValueId id : call.node.model().outputs_of(call.node.node())) {
    const Value& value = call.node.value(id);
    const auto dims = value.shape.constants();
    require(value.kind == TypeKind::tensor && value.has_rank && dims &&
            dtype_bits(value.dtype) >= 8);
    const graph::Tensor type{.dtype = value.dtype, .dims = dims.value_or(Dims{})};
    require(graph::byte_count(type).value_or(most_bytes + 1) <= most_bytes);
    call.outputs.emplace_back(type.dtype, type.dims);
  }
  if (compute_quantized(call)) return;
  require(call.node.op().domain.empty());
  switch (call.axes.family()) {
    case Family::fill: return fill(call);
    case Family::range: return count_up(call);
    case Family::window: return window(call);
    case Family::measure: return measure(call);
    case Family::resize: return resize(call);
    default: require(compute_movement(call) || compute_elementwise(call) || compute_sums(call));
  }
}

}  // namespace

const Array& Call::input(std::size_t i) const {
  const Array* const array = node.has_input(i) ? lookup(node.input_id(i)) : nullptr;
  if (array == nullptr) throw NotComputed();
  return *array;
}

const Array& Call::numbers(std::size_t i) const {
  require(has_numbers(input(i).dtype()));
  return input(i);
}

Dims Call::integers(std::size_t i, std::string_view attribute) const {
  if (const graph::Attribute* const list =
          attribute.empty() ? nullptr : node.attribute(attribute)) {
    const auto listed = graph::Model::view(node.model().integers, list->list);
    return {listed.begin(), listed.end()};
  }
  Dims list;
  if (!node.has_input(i)) return list;
  const Array& given = numbers(i);
  require(given.is_exact() && !is_floating(given.dtype()));
  for (std::int64_t at = 0; at < given.count(); ++at) list.push_back(given.at(at).integer);
  return list;
}

double Call::real(std::string_view attribute, double fallback) const {
  const graph::Attribute* const given = node.attribute(attribute);
  return given != nullptr ? given->real : fallback;
}

const Axes& Call::named_axes() const {
  const std::optional<Axes>& named = axes.named();
  if (!named) throw NotComputed();
  return *named;
}

int Call::axis() const {
  require(named_axes().size() == 1);
  return named_axes().front();
}

bool reads_elements(const Kinship& kinship, std::size_t input) {
  return kinship.family != Family::measure && kinship.family != Family::eye &&
         (kinship.family != Family::cast_like || input == 0);
}

std::optional<std::vector<Array>> evaluate(const InferredNode& node, const Kinship& kinship,
                                           const Lookup& lookup, std::int64_t most_bytes) {
  if (kinship.family == Family::unknown) return std::nullopt;
  const MappedAxes axes(node, kinship);
  Call call{node, axes, lookup, {}};
  try {
    compute(call, most_bytes);
    return std::move(call.outputs);
  } catch (const NotComputed&) {
    return std::nullopt;
  }
}

}  // namespace dimwise::infer::constants
