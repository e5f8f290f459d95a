#include "infer/rules/optimizer_faults.hpp"

#include <algorithm>

#include "infer/formulas.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer {
namespace {

using graph::none;
using graph::ValueId;

/// The inputs of the value's producer, if that is this standard operator.
std::span<const ValueId> made_by(const graph::Model& model, ValueId value, std::string_view op) {
  const graph::NodeId producer = value == none ? none : model.values[value].producer;
  if (producer == none) return {};
  const graph::Operator& used = model.operators[model.nodes[producer].op];
  return used.name == op && used.domain.empty() ? model.inputs_of(model.nodes[producer])
                                                : std::span<const ValueId>{};
}

std::optional<Elements> elements_of(const InferredNode& node, ValueId id) {
  Value value = node.value(id);
  if (!load_elements(node.model(), value, max_tracked_elements)) return std::nullopt;
  return value.elements;
}

/// A Gather of a Range becomes a Slice, to which a bound below 0 counts from the end.
Cond slice_takes_the_same(const InferredNode& gather) {
  const auto bounds = made_by(gather.model(), gather.input_id(1), "Range");
  const auto is_literal = [&](ValueId id) { return gather.value(id).constant != none; };
  if (bounds.size() != 3 || std::ranges::all_of(bounds, is_literal)) return true;
  const auto start = elements_of(gather, bounds[0]);
  const auto limit = elements_of(gather, bounds[1]);
  if (!start || !limit || start->size() != 1 || limit->size() != 1) return true;
  return (start->front() >= 0 && limit->front() >= 0) || (start->front() < 0 && limit->front() < 0);
}

/// The one computed size in a Reshape's target becomes -1, which needs the others not to be 0.
Cond minus_one_can_be_solved(const InferredNode& reshape) {
  const Shape& output = reshape.output().shape;
  const auto may_be_zero = [](Expr size) { return sym::bounds(size).low < 1; };
  if (std::ranges::none_of(output, may_be_zero)) return true;
  std::vector<int> computed;
  int axis = 0;
  for (const ValueId piece : made_by(reshape.model(), reshape.input_id(1), "Concat")) {
    const auto sizes = elements_of(reshape, piece);
    if (!sizes || has_size(*sizes, -1)) return true;
    const bool is_copy = is_picked_from_a_shape(reshape.model(), piece) && sizes->size() == 1 &&
                         sizes->front().is(reshape.input(0).shape.at(axis));
    if (reshape.value(piece).constant == none && !is_copy) computed.push_back(axis);
    axis += static_cast<int>(sizes->size());
  }
  Cond are_filled = true;
  for (int other = 0; other < output.rank() && computed.size() == 1; ++other) {
    if (other != computed[0]) are_filled = are_filled && output[other] >= 1;
  }
  return are_filled;
}

/// An Expand to a constant is dropped unless some size grows.
Cond expand_is_kept(const InferredNode& expand) {
  if (expand.input(1).constant == none || expand.output().shape.is(expand.input(0).shape))
    return true;
  const auto target = expand.constants(1);
  return !target || !has_size(*target, 0);
}

/// `1 / x * y` becomes `y / x`, in integers too.
Cond quotient_is_exact(const InferredNode& divide) {
  if (!is_integer(divide.input(0).dtype) || divide.input(0).constant == none) return true;
  const auto dividend = divide.constants(0);
  return !dividend || dividend->size() != 1 || !has_size(*dividend, 1);
}

/// The same rewrite forgets the axes that only the 1 had.
Cond product_keeps_its_rank(const InferredNode& product) {
  for (std::size_t i = 0; i < 2; ++i) {
    const auto parts = made_by(product.model(), product.input_id(i), "Div");
    const auto rank_of = [&](ValueId id) { return product.value(id).shape.rank(); };
    if (parts.size() != 2 ||
        rank_of(parts[0]) <= std::max(rank_of(parts[1]), rank_of(product.input_id(1 - i))))
      continue;
    const auto dividend = product.constants_of(parts[0]);
    if (dividend && dividend->size() == 1 &&
        (has_size(*dividend, 1) || sym::real_value(dividend->front()) == 1.0))
      return false;
  }
  return true;
}

struct Fault {
  std::string_view op;
  Cond (*is_avoided)(const InferredNode&);
  std::string_view why;
};

constexpr std::array faults{
    Fault{
        "Gather", slice_takes_the_same,
        "needs its Range not to cross 0, since ONNX Runtime's optimizer makes a Slice of the two"},
    Fault{"Reshape", minus_one_can_be_solved,
          "needs no size of 0, since ONNX Runtime's optimizer writes -1 for the size that is "
          "computed"},
    Fault{"Div", quotient_is_exact,
          "needs a dividend other than 1, since ONNX Runtime's optimizer may skip the rounding"},
    Fault{"Mul", product_keeps_its_rank,
          "needs no factor that is a list of 1 over a scalar, whose axes ONNX Runtime's optimizer "
          "drops"},
    Fault{"Expand", expand_is_kept,
          "needs no size of 0, which ONNX Runtime's optimizer takes for no change"},
};

}  // namespace

bool is_picked_from_a_shape(const graph::Model& model, ValueId value) {
  for (const std::string_view op : {"Unsqueeze", "Gather", "Shape"}) {
    const auto inputs = made_by(model, value, op);
    if (inputs.empty()) return false;
    value = inputs[0];
  }
  return true;
}

void caution_against_optimizer(const graph::Model& model, Inference& result) {
  std::vector<const Fault*> by_operator;
  for (const graph::Operator& op : model.operators) {
    const auto fault = std::ranges::find(faults, op.name, &Fault::op);
    by_operator.push_back(fault != faults.end() && op.domain.empty() ? &*fault : nullptr);
  }
  for_each_node(model, result, [&](const InferredNode& node) {
    const Fault* const fault = by_operator[node.node().op];
    if (fault == nullptr || !node.scope.has_values) return;
    const Cond holds = sym::simplify(fault->is_avoided(node));
    if (holds.is_true() || !holds.known() || sym::proves(holds)) return;
    result.has_met_caution = true;
    result.demands.push_back({sym::tidy(holds), Demand::Kind::caution, false,
                              node.scope.place_of(node.id), std::string(fault->why)});
  });
}

}  // namespace dimwise::infer
