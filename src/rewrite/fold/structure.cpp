#include "rewrite/fold/structure.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "rewrite/fold/recipes.hpp"

namespace dimwise::rewrite::folding {
namespace {

constexpr int opset_with_any_identity = 16;

class Inliner {
 public:
  Inliner(Draft& draft, const Knowledge& knowledge)
      : draft_(draft), model_(draft.model()), knowledge_(knowledge) {}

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

  [[nodiscard]] GraphId taken_branch(NodeId node, GraphId graph) const {
    if (standard_op(model_, node) != "If" || knowledge_.is_pinned(node)) return none;
    const Table* const condition = knowledge_.constant_of(input_of(model_, node, 0));
    if (condition == nullptr || condition->elements.size() != 1) return none;
    const graph::Attribute* const taken =
        attribute_of(model_, node, condition->elements[0].is(0) ? "else_branch" : "then_branch");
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
      return knowledge_.of(output).kind != graph::TypeKind::tensor &&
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
      order.push_back(draft_.add_node("Identity", opset, {&results[i], 1}, output));
    }
    draft_.note_removal(node, Removal::decided);
  }

  Draft& draft_;
  graph::Model& model_;
  const Knowledge& knowledge_;
};

class Sweeper {
 public:
  Sweeper(Draft& draft, const Knowledge& knowledge)
      : draft_(draft),
        model_(draft.model()),
        knowledge_(knowledge),
        operators_(model_),
        is_read_(model_.values.size()),
        is_output_(model_.values.size()),
        heirs_(model_.values.size()) {
    std::iota(heirs_.begin(), heirs_.end(), 0);
  }

  void run() {
    for (const GraphId root : root_graphs(model_)) remove_unread(root);
    for (const GraphId graph : graphs_in_use(model_)) absorb_identities(graph);
    for (ValueId& edge : model_.edges) {
      if (edge != none) edge = heir_of(edge);
    }
  }

 private:
  void remove_unread(GraphId graph) {
    for (const ValueId output : model_.graphs[graph].outputs) {
      is_read_[output] = true;
      is_output_[output] = true;
    }
    std::vector<NodeId>& nodes = model_.graphs[graph].nodes;
    const auto is_read = [this](ValueId value) { return value != none && is_read_[value]; };
    for (NodeId& node : nodes | std::views::reverse) {
      if (std::ranges::none_of(outputs_of(model_, node), is_read) && !knowledge_.is_pinned(node) &&
          !operators_.may_have_effects(node)) {
        node = none;
        continue;
      }
      for (const ValueId input : inputs_of(model_, node)) {
        if (input != none) is_read_[input] = true;
      }
      for (const GraphId body : bodies_of(model_, node)) remove_unread(body);
    }
    std::erase(nodes, none);
  }

  [[nodiscard]] ValueId heir_of(ValueId value) const {
    while (heirs_[value] != value) value = heirs_[value];
    return value;
  }

  // The producer takes over the Identity's output, since that name is the one that matters.
  void absorb_identities(GraphId graph) {
    std::erase_if(model_.graphs[graph].nodes, [&](NodeId node) {
      if (standard_op(model_, node) != "Identity" || !operators_.is_modelled(node)) return false;
      const ValueId input = heir_of(inputs_of(model_, node)[0]);
      const ValueId output = outputs_of(model_, node)[0];
      const graph::Value& source = model_.values[input];
      if (output == none || source.producer == none || source.graph != graph) return false;
      if (is_output_[input] || knowledge_.is_exempt(output)) return false;
      heirs_[input] = output;
      model_.values[output].producer = source.producer;
      draft_.note_removal(node, Removal::idle);
      return true;
    });
  }

  Draft& draft_;
  graph::Model& model_;
  const Knowledge& knowledge_;
  Operators operators_;
  std::vector<bool> is_read_;
  std::vector<bool> is_output_;
  std::vector<ValueId> heirs_;
};

/// Gives the basis of the graph's outputs.
Basis find_bases(const graph::Model& model, GraphId graph, std::vector<Basis>& bases) {
  const auto basis_of = [&](std::span<const ValueId> values) {
    Basis basis = Basis::constants;
    for (const ValueId value : values) {
      if (value == none || is_literal(model, value)) continue;
      const NodeId producer = model.values[value].producer;
      basis = std::max(basis, producer == none ? Basis::contents : bases[producer]);
    }
    return basis;
  };
  for (const NodeId node : model.graphs[graph].nodes) {
    const std::string_view op = standard_op(model, node);
    bases[node] = op == "Shape" || op == "Size" ? Basis::shapes : basis_of(inputs_of(model, node));
    for (const GraphId body : bodies_of(model, node)) {
      bases[node] = std::max(find_bases(model, body, bases), Basis{bases[node]});
    }
  }
  return basis_of(model.graphs[graph].outputs);
}

}  // namespace

void inline_decided_branches(Draft& draft, const Knowledge& knowledge) {
  Inliner(draft, knowledge).run();
}

void sweep(Draft& draft, const Knowledge& knowledge) { Sweeper(draft, knowledge).run(); }

Weight weigh(const graph::Model& model) {
  Weight weight;
  for (const GraphId graph : graphs_in_use(model)) {
    for (const NodeId node : model.graphs[graph].nodes) {
      const std::string_view op = standard_op(model, node);
      weight.branches += op == "If" ? 1 : 0;
      weight.price += Prices{}.of(model, op, input_of(model, node, 0));
      weight.computations += op == "Constant" ? 0 : 1;
      weight.reads += std::ranges::count_if(inputs_of(model, node), [&](ValueId input) {
        return input != none && !is_literal(model, input);
      });
      ++weight.nodes;
    }
  }
  return weight;
}

std::vector<Basis> bases_of_nodes(const graph::Model& model) {
  std::vector<Basis> bases(model.nodes.size(), Basis::contents);
  for (const GraphId root : root_graphs(model)) find_bases(model, root, bases);
  return bases;
}

std::vector<bool> values_read(const graph::Model& model) {
  std::vector<bool> is_read(model.values.size());
  for (const GraphId graph : graphs_in_use(model)) {
    for (const ValueId output : model.graphs[graph].outputs) is_read[output] = true;
    for (const NodeId node : model.graphs[graph].nodes) {
      for (const ValueId input : inputs_of(model, node)) {
        if (input != none) is_read[input] = true;
      }
    }
  }
  return is_read;
}

}  // namespace dimwise::rewrite::folding
