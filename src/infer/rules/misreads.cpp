#include "infer/rules/misreads.hpp"

#include <algorithm>

namespace dimwise::infer {
namespace {

using graph::none;
using graph::ValueId;

/// Whether onnx follows the elements from a Shape to this value. It holds them as integers.
bool is_propagated(const graph::Model& model, ValueId value, int steps_left = 6) {
  const graph::NodeId producer = value == none ? none : model.values[value].producer;
  if (value == none || steps_left == 0) return false;
  // ONNX Runtime inlines a function, so whatever a call passes may come from a Shape.
  if (producer == none) return model.graphs[model.values[value].graph].function != none;
  const graph::Operator& op = model.operators[model.nodes[producer].op];
  const auto inputs = model.inputs_of(model.nodes[producer]);
  const auto goes_on = [&](ValueId input) { return is_propagated(model, input, steps_left - 1); };
  if (!op.domain.empty() || inputs.empty()) return false;
  if (has_trait(op, reads_only_shape)) return true;
  if (has_trait(op, casts_elements | moves_elements)) return goes_on(inputs[0]);
  return (has_trait(op, joins_inputs) || op.name == "Add" || op.name == "Sub" || op.name == "Mul" ||
          op.name == "Div") &&
         std::ranges::any_of(inputs.first(std::min<std::size_t>(inputs.size(), 4)), goes_on);
}

/// Before opset 16 onnx gives these comparisons no shape, and so none to what follows from them.
bool lacks_shape(const graph::Model& model, ValueId value, int steps_left = 6) {
  const graph::NodeId producer = value == none ? none : model.values[value].producer;
  if (producer == none || steps_left == 0) return false;
  const graph::Operator& op = model.operators[model.nodes[producer].op];
  if (!op.domain.empty() || op.opset >= 16 || has_trait(op, reads_only_shape)) return false;
  const auto inputs = model.inputs_of(model.nodes[producer]);
  return op.name == "LessOrEqual" || op.name == "GreaterOrEqual" ||
         std::ranges::any_of(
             inputs.first(std::min<std::size_t>(inputs.size(), 4)),
             [&](ValueId input) { return lacks_shape(model, input, steps_left - 1); });
}

/// Folding may then copy an axis that onnx does not know of.
bool changes_rank(const InferredNode& node) {
  return node.input(0).has_rank && node.output().shape.rank() > node.input(0).shape.rank();
}

}  // namespace

Misreads::Misreads(const graph::Model& model, const Inference& inference, bool is_folded)
    : departures_(inference.departures),
      is_more_than_compared_(model.values.size()),
      is_folded_(is_folded) {
  std::ranges::sort(departures_);
  for (const graph::Operator& op : model.operators) {
    records_.push_back(op.function == none ? record_of(op) : nullptr);
  }
  for (const graph::Graph& one : model.graphs) {
    for (const graph::NodeId id : one.nodes) {
      if (model.operators[model.nodes[id].op].name == "Equal") continue;
      for (const ValueId input : model.inputs_of(model.nodes[id])) {
        if (input != none) is_more_than_compared_[input] = true;
      }
    }
  }
}

InputList Misreads::of(const InferredNode& node) const {
  const OperatorRecord* const record = records_[node.node().op];
  if (record == nullptr || !node.has_input(0)) return {};
  InputList inputs = record->loader_fault != nullptr ? record->loader_fault(node) : InputList{};
  if (inputs.empty() && std::ranges::binary_search(departures_, node.id)) {
    inputs = only_if(node.shows_its_sizes() || (is_folded_ && changes_rank(node)), 0);
  }
  return inputs.empty() ? misread_elements(node) : inputs;
}

/// The inputs whose elements onnx gets wrong, or cannot use, when it follows them from a shape.
InputList Misreads::misread_elements(const InferredNode& it) const {
  const auto followed = [&](bool is_misread, std::size_t i) {
    return only_if(is_misread && it.constants(i) && is_propagated(it.model(), it.input_id(i)), i);
  };
  const std::string_view op = it.op().name;
  // It takes sizes of an unknown shape for an empty list.
  if (op == "Resize" && it.has_input(3) && lacks_shape(it.model(), it.input_id(3))) return {3};
  if (op == "Resize" || op == "Upsample")
    return followed(true, it.node().inputs.count == 2 ? 1 : 2);
  // ONNX Runtime multiplies the elements, and does not count them.
  if (op == "Size") {
    const ValueId size = it.model().outputs_of(it.node())[0];
    return followed(size != none && is_more_than_compared_[size], 0);
  }
  // It puts ones among the elements of a list.
  if (op == "Unsqueeze") return followed(!it.input(0).shape.empty(), 0);
  // No Cast changes them, so a size that became a truth is still that size.
  return followed(
      it.input(0).dtype == DType::boolean && records_[it.node().op]->traits.has_any(casts_elements),
      0);
}

}  // namespace dimwise::infer
