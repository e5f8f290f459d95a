#include "rewrite/editor/inlining.hpp"

#include <algorithm>
#include <utility>

namespace dimwise::rewrite {
namespace {

constexpr int opset_with_any_identity = 16;

class Inliner {
 public:
  Inliner(Draft& draft, const infer::Inference& inference, const Decider& decide,
          bool keeps_rounding)
      : draft_(draft),
        model_(draft.model()),
        inference_(inference),
        decide_(decide),
        keeps_rounding_(keeps_rounding) {}

  void run() {
    for (const GraphId root : root_graphs(model_)) visit(root);
  }

 private:
  void visit(GraphId graph) {
    std::vector<NodeId> order;
    append(order, graph, graph);
    model_.graphs[graph].nodes = std::move(order);
  }

  /// Appends the nodes of `from` to the order of `graph`.
  void append(std::vector<NodeId>& order, GraphId graph, GraphId from) {
    for (const NodeId node : model_.graphs[from].nodes) {
      model_.nodes[node].graph = graph;
      for (const ValueId output : outputs_of(model_, node)) {
        if (output != none) model_.values[output].graph = graph;
      }
      if (const GraphId branch = taken_branch(node, graph); branch != none) {
        append(order, graph, branch);
        replace(order, node, graph, branch);
        continue;
      }
      for (const GraphId body : bodies_of(model_, node)) {
        model_.graphs[body].parent = graph;
        visit(body);
      }
      order.push_back(node);
    }
  }

  /// A float16 is rounded where it enters or leaves a body, and might not be without the body.
  [[nodiscard]] bool rounds_at_its_border(NodeId node) const {
    const auto is_half = [&](ValueId id) {
      return id < inference_.values.size() && inference_.values[id].dtype == DType::float16;
    };
    const auto reads_half = [&](NodeId one) {
      return std::ranges::any_of(inputs_of(model_, one), is_half);
    };
    return std::ranges::any_of(outputs_of(model_, node), is_half) ||
           std::ranges::any_of(bodies_of(model_, node), [&](GraphId body) {
             return std::ranges::any_of(model_.graphs[body].nodes, reads_half);
           });
  }

  [[nodiscard]] GraphId taken_branch(NodeId node, GraphId graph) const {
    const auto is_then =
        has_trait(model_, node, infer::takes_a_branch) ? decide_(node) : std::nullopt;
    if (!is_then || (keeps_rounding_ && rounds_at_its_border(node))) return none;
    const graph::Attribute* const taken =
        attribute_of(model_, node, *is_then ? "then_branch" : "else_branch");
    if (taken == nullptr || taken->is_reference || taken->kind != graph::AttributeKind::graph) {
      return none;
    }
    const graph::Graph& branch = model_.graphs[taken->integer];
    if (!branch.inputs.empty() || branch.outputs.size() != outputs_of(model_, node).size()) {
      return none;
    }
    if (!branch.initializers.empty() && !takes_initializers(model_, graph)) return none;
    // An Identity stays for a value that is returned twice, and older ones take only tensors.
    const auto keeps_identity = [&](ValueId output) {
      return inference_.values[output].kind != graph::TypeKind::tensor &&
             std::ranges::count(branch.outputs, output) > 1;
    };
    const bool is_old = model_.operators[model_.nodes[node].op].opset < opset_with_any_identity;
    if (is_old && std::ranges::any_of(branch.outputs, keeps_identity)) return none;
    return static_cast<GraphId>(taken->integer);
  }

  void replace(std::vector<NodeId>& order, NodeId node, GraphId graph, GraphId branch) {
    for (const ValueId weight : model_.graphs[branch].initializers) {
      model_.values[weight].graph = graph;
      model_.graphs[graph].initializers.push_back(weight);
    }
    const int opset = model_.operators[model_.nodes[node].op].opset;
    const std::vector<ValueId>& results = model_.graphs[branch].outputs;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const ValueId output = outputs_of(model_, node)[i];
      if (output == none) continue;
      order.push_back(draft_.add_node(ops::identity, opset, {&results[i], 1}, output));
    }
    draft_.note_removal(node, Removal::decided);
  }

  Draft& draft_;
  graph::Model& model_;
  const infer::Inference& inference_;
  const Decider& decide_;
  bool keeps_rounding_;
};

}  // namespace

void inline_branches(Draft& draft, const infer::Inference& inference, const Decider& decide) {
  Inliner(draft, inference, decide, true).run();
}

bool inline_settled_branches(Draft& draft, const infer::Inference& inference) {
  const graph::Model& model = draft.model();
  const std::size_t before = graphs_in_use(model).size();
  const Decider decide = [&](NodeId node) -> std::optional<bool> {
    const auto is_left_out = [&](std::string_view name) {
      return inference.fates[attribute_of(model, node, name)->integer] ==
             infer::Fate::never_entered;
    };
    if (model.graphs[model.nodes[node].graph].function != none ||
        is_left_out("then_branch") == is_left_out("else_branch"))
      return std::nullopt;
    return is_left_out("else_branch");
  };
  Inliner(draft, inference, decide, false).run();
  return graphs_in_use(model).size() < before;
}

}  // namespace dimwise::rewrite
