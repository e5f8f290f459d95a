// A node after inference, as the parts of its operator's record see it.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "infer/traversal.hpp"

namespace dimwise::infer {

/// Positions among a node's inputs.
using InputList = SmallVector<std::size_t, 4>;

inline InputList only_if(bool is_so, std::size_t input) {
  return is_so ? InputList{input} : InputList{};
}

/// Unlike a Site, it demands nothing and never fails. It needs an active context.
struct InferredNode {
  const Traversal& traversal;
  const Scope& scope;
  graph::NodeId id;

  [[nodiscard]] const graph::Model& model() const { return traversal.model(); }
  [[nodiscard]] const graph::Node& node() const { return model().nodes[id]; }
  [[nodiscard]] const graph::Operator& op() const { return model().operators[node().op]; }

  /// `none` if the node, or the call of its function, leaves it out.
  [[nodiscard]] graph::ValueId input_id(std::size_t i) const;
  [[nodiscard]] bool has_input(std::size_t i) const { return input_id(i) != graph::none; }
  // Of unknown kind if it is left out.
  [[nodiscard]] const Value& value(graph::ValueId value) const;
  [[nodiscard]] const Value& input(std::size_t i) const { return value(input_id(i)); }
  [[nodiscard]] const Value& output() const;

  // One unknown size stands in for an unknown rank, and spreads to whatever is computed from it.
  [[nodiscard]] Shape shape(std::size_t i) const;
  [[nodiscard]] Shape output_shape() const;

  /// The elements of a value, if they are few and all are constants.
  [[nodiscard]] std::optional<Elements> constants_of(graph::ValueId id) const;
  [[nodiscard]] std::optional<Elements> constants(std::size_t i) const {
    return constants_of(input_id(i));
  }
  [[nodiscard]] bool is_constant_list(std::size_t i) const {
    return constants(i) && !input(i).shape.empty();
  }
  /// Whether two inputs have different numbers on these axes.
  [[nodiscard]] bool differ(std::size_t one, int axis, std::size_t other, int other_axis) const;
  /// Whether onnx may infer a number for an axis that the node changes.
  [[nodiscard]] bool shows_its_sizes() const;

  [[nodiscard]] const graph::Attribute* attribute(std::string_view name) const {
    return find_attribute(model(), node(), name, scope.frame);
  }
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t fallback = 0) const;
  /// Entry `i` of a list of axes, counted from 0. It is 0 if the list is absent or shorter.
  [[nodiscard]] int axis_in(std::string_view name, std::size_t i, int rank) const;
  /// Empty if absent.
  [[nodiscard]] std::string_view text(std::string_view name) const;
};

/// Each node as ONNX Runtime sees it, which puts each function's body where it is called.
void for_each_node(const graph::Model& model, const Inference& inference,
                   const std::function<void(const InferredNode&)>& visit);

inline bool has_size(const auto& sizes, int wanted) {
  return std::ranges::any_of(sizes, [&](Expr size) { return size.is(wanted); });
}

}  // namespace dimwise::infer
