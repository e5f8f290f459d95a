#include "rewrite/editor/emitter.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace dimwise::rewrite {
namespace {

constexpr int opset_with_compress = 9;
constexpr int opset_that_infers_compress = 11;

void append_word(std::string& bytes, std::uint64_t word) {
  for (int i = 0; i < 8; ++i, word >>= 8U) bytes += static_cast<char>(word & 0xffU);
}

/// An input of the model that every run feeds and that this graph can read, or `none`.
ValueId fed_input(const graph::Model& model, GraphId graph) {
  if (model.graphs[graph].function != none) return none;
  const auto is_shadowed = [&](std::string_view name) {
    const auto has_name = [&](ValueId id) { return model.values[id].name == name; };
    for (GraphId id = graph; id != graph::main_graph; id = model.graphs[id].parent) {
      if (std::ranges::any_of(model.graphs[id].inputs, has_name) ||
          std::ranges::any_of(model.graphs[id].initializers, has_name)) {
        return true;
      }
    }
    return false;
  };
  for (const ValueId id : model.graphs[graph::main_graph].inputs) {
    const graph::Value& input = model.values[id];
    if (input.initializer != none || input.declared == none || is_shadowed(input.name)) continue;
    const graph::DeclaredType& type = model.types[input.declared];
    if (type.kind == graph::TypeKind::tensor && dtype_bits(type.dtype) >= 8) return id;
  }
  return none;
}

}  // namespace

Emitter::Emitter(Draft& draft, GraphId graph, std::string_view prefix)
    : draft_(draft),
      model_(draft.model()),
      graph_(graph),
      prefix_(prefix),
      opset_(opset_of(model_, graph)) {}

ValueId Emitter::node(std::string_view op, const Inputs& inputs,
                      std::initializer_list<graph::Attribute> attributes, ValueId output) {
  if (output == none) output = draft_.add_value(graph_);
  nodes_.push_back(draft_.add_node(op, opset_, {inputs.data(), inputs.size()}, output, attributes));
  model_.nodes[nodes_.back()].name = prefix_;
  return output;
}

ValueId Emitter::cast(ValueId value, DType to) {
  return node(ops::cast, {value}, {integer_attribute("to", static_cast<int>(to))});
}

ValueId Emitter::concat(const Inputs& lists, int axis) {
  return lists.size() == 1 ? lists[0] : node(ops::concat, lists, {integer_attribute("axis", axis)});
}

ValueId Emitter::constant(DType dtype, Dims dims, std::string bytes) {
  return node(ops::constant, {},
              {{.name = "value",
                .kind = graph::AttributeKind::tensor,
                .integer = draft_.add_tensor(dtype, std::move(dims), std::move(bytes))}});
}

ValueId Emitter::integers(const Dims& elements) {
  if (opset_ < opset_with_integer_constants) {
    return cast(reals({elements.begin(), elements.end()}), DType::int64);
  }
  std::string bytes;
  for (const std::int64_t one : elements) append_word(bytes, static_cast<std::uint64_t>(one));
  return constant(DType::int64, {std::ssize(elements)}, std::move(bytes));
}

ValueId Emitter::reals(const std::vector<double>& elements) {
  std::string bytes;
  for (const double one : elements) append_word(bytes, std::bit_cast<std::uint64_t>(one));
  return constant(DType::float64, {std::ssize(elements)}, std::move(bytes));
}

// Only 0 is an index into a list of one element. ONNX Runtime runs a node that nothing reads.
void Emitter::check(ValueId breaches, std::string_view what) {
  node(ops::gather, {integers({0}), breaches});
  model_.nodes[nodes_.back()].name = draft_.keep(std::string(check_prefix).append(what));
}

// Only a run shows that Compress keeps nothing, and it does so at no cost.
ValueId Emitter::nothing_of(ValueId value, int axis) {
  return node(ops::compress, {value, constant(DType::boolean, {1}, std::string(1, '\0'))},
              {integer_attribute("axis", axis)});
}

// It comes from an input where possible, since the optimizer computes what follows from constants.
ValueId Emitter::empty_list(ValueId fallback) {
  if (empty_list_ != none) return empty_list_;
  const ValueId input = fed_input(model_, graph_);
  const ValueId flat = node(ops::reshape, {input == none ? fallback : input, integers({-1})});
  if (opset_ >= opset_with_compress) return empty_list_ = cast(nothing_of(flat, 0), DType::int64);
  // onnx knows the length of a Slice, but not the sum of its elements.
  const ValueId nothing =
      node(ops::slice, {flat},
           {draft_.list_attribute("starts", {0}), draft_.list_attribute("ends", {0})});
  const ValueId zero = node(ops::reduce_sum, {cast(nothing, DType::int64)});
  return empty_list_ = node(ops::tile, {zero, zero});
}

ValueId Emitter::hide(ValueId value, ValueId output) {
  const ValueId nothing = empty_list(value);
  return node(ops::reshape, {value, concat({node(ops::shape, {value}), nothing})}, {}, output);
}

ValueId Emitter::hide_axis(ValueId value, int axis) {
  if (opset_ >= opset_that_infers_compress) return concat({value, nothing_of(value, axis)}, axis);
  const ValueId no_indices = node(ops::reshape, {empty_list(value), integers({-1})});
  return concat({value, node(ops::gather, {value, no_indices}, {integer_attribute("axis", axis)})},
                axis);
}

void Emitter::prepend() {
  std::vector<NodeId>& order = model_.graphs[graph_].nodes;
  order.insert(order.begin(), nodes_.begin(), nodes_.end());
  nodes_.clear();
}

}  // namespace dimwise::rewrite
