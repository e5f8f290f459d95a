#include "infer/inferred_node.hpp"

#include "infer/formulas.hpp"

namespace dimwise::infer {
namespace {

Shape derived_shape(const Value& value) {
  return value.has_rank && !value.is_declared ? value.shape : Shape::unknown(1);
}

}  // namespace

graph::ValueId InferredNode::input_id(std::size_t i) const {
  const graph::ValueId input = i < node().inputs.count ? model().inputs_of(node())[i] : graph::none;
  const bool is_left_out = input != graph::none && scope.frame != nullptr &&
                           model().values[input].is_input &&
                           traversal.value(input).kind == TypeKind::unknown;
  return is_left_out ? graph::none : input;
}

const Value& InferredNode::value(graph::ValueId value) const {
  static const Value nothing;
  return value == graph::none ? nothing : traversal.value(value);
}

const Value& InferredNode::output() const {
  return value(node().outputs.count == 0 ? graph::none : model().outputs_of(node())[0]);
}

Shape InferredNode::shape(std::size_t i) const { return derived_shape(input(i)); }
Shape InferredNode::output_shape() const { return derived_shape(output()); }

std::optional<Elements> InferredNode::constants_of(graph::ValueId id) const {
  Value known = value(id);
  const auto is_fixed = [](Expr one) {
    return one.known() && sym::node_of(one).only_symbol == sym::Node::no_symbol;
  };
  if (!load_elements(model(), known, max_tracked_elements) ||
      !std::ranges::all_of(known.elements, is_fixed)) {
    return std::nullopt;
  }
  return known.elements;
}

bool InferredNode::differ(std::size_t one, int axis, std::size_t other, int other_axis) const {
  const Expr a = input(one).shape.at(axis);
  const Expr b = input(other).shape.at(other_axis);
  return a.is_constant() && b.is_constant() && !a.is(b);
}

bool InferredNode::shows_its_sizes() const {
  const Shape& before = input(0).shape;
  const Shape& after = output().shape;
  const auto is_unseen = [](Expr from, Expr to) { return !to.is_constant() || to.is(from); };
  return std::ranges::any_of(before, &Expr::is_constant) &&
         (after.constants() || !std::ranges::equal(before, after, is_unseen));
}

std::int64_t InferredNode::integer(std::string_view name, std::int64_t fallback) const {
  const graph::Attribute* const found = attribute(name);
  return found != nullptr ? found->integer : fallback;
}

int InferredNode::axis_in(std::string_view name, std::size_t i, int rank) const {
  const graph::Attribute* const axes = attribute(name);
  const std::int64_t axis =
      axes != nullptr && i < axes->list.count ? model().integers[axes->list.first + i] : 0;
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::string_view InferredNode::text(std::string_view name) const {
  const graph::Attribute* const found = attribute(name);
  return found != nullptr ? found->text : "";
}

void for_each_node(const graph::Model& model, const Inference& inference,
                   const std::function<void(const InferredNode&)>& visit) {
  Traversal traversal(model, &inference);
  const std::function<void(const Scope&)> walk = [&](const Scope& scope) {
    for (const graph::NodeId node : model.graphs[scope.graph].nodes) {
      visit({traversal, scope, node});
      if (model.graphs.size() == 1) continue;
      for (const Scope& body : traversal.bodies(scope, node)) {
        if (model.graphs[body.graph].owner == node) traversal.enter(body, [&] { walk(body); });
      }
      if (model.operators[model.nodes[node].op].function == graph::none) continue;
      traversal.call(scope, node, [&](const Scope& body) {
        if (body.has_values) walk(body);
      });
    }
  };
  walk(traversal.main_scope());
}

}  // namespace dimwise::infer
