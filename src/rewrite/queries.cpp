#include "rewrite/queries.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace dimwise::rewrite {
namespace {

bool has_fixed_shape(const graph::Model& model, ValueId value) {
  const graph::TypeId type = model.values[value].declared;
  if (type == none || !model.types[type].has_shape) return false;
  return std::ranges::all_of(graph::Model::view(model.dims, model.types[type].dims),
                             [](const graph::DeclaredDim& dim) { return dim.size >= 0; });
}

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
    bases[node] = has_trait(model, node, infer::reads_only_shape)
                      ? Basis::shapes
                      : basis_of(inputs_of(model, node));
    for (const GraphId body : bodies_of(model, node)) {
      bases[node] = std::max(find_bases(model, body, bases), Basis{bases[node]});
    }
  }
  return basis_of(model.graphs[graph].outputs);
}

}  // namespace

ValueId input_of(const graph::Model& model, NodeId node, std::size_t index) {
  const auto inputs = inputs_of(model, node);
  return index < inputs.size() ? inputs[index] : none;
}

ValueId first_output(const graph::Model& model, NodeId node) {
  for (const ValueId output : outputs_of(model, node)) {
    if (output != none) return output;
  }
  return none;
}

const graph::Attribute* attribute_of(const graph::Model& model, NodeId node,
                                     std::string_view name) {
  const auto attributes = model.attributes_of(model.nodes[node]);
  const auto found = std::ranges::find(attributes, name, &graph::Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::string_view standard_op(const graph::Model& model, NodeId node) {
  const graph::Operator& op = model.operators[model.nodes[node].op];
  return op.domain.empty() && op.function == none ? op.name : std::string_view{};
}

std::vector<GraphId> root_graphs(const graph::Model& model) {
  std::vector<GraphId> roots{graph::main_graph};
  for (const graph::Function& function : model.functions) roots.push_back(function.body);
  return roots;
}

std::vector<GraphId> graphs_in_use(const graph::Model& model) {
  std::vector<GraphId> graphs = root_graphs(model);
  if (graphs.size() == model.graphs.size()) return graphs;
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    for (const NodeId node : model.graphs[graphs[i]].nodes) {
      for (const GraphId body : bodies_of(model, node)) graphs.push_back(body);
    }
  }
  return graphs;
}

std::vector<GraphId> graphs_that_run(const graph::Model& model) {
  std::vector<GraphId> graphs = graphs_in_use(model);
  std::erase_if(graphs, [&](GraphId id) { return model.graphs[id].function != none; });
  return graphs;
}

bool is_literal(const graph::Model& model, ValueId value) {
  const graph::Value& stored = model.values[value];
  if (stored.producer != none) return has_trait(model, stored.producer, infer::holds_constant);
  return stored.initializer != none && !stored.is_input;
}

std::vector<Basis> bases_of_nodes(const graph::Model& model) {
  std::vector<Basis> bases(model.nodes.size(), Basis::contents);
  for (const GraphId root : root_graphs(model)) find_bases(model, root, bases);
  return bases;
}

std::vector<std::uint32_t> reader_counts(const graph::Model& model, bool merges_reshapes) {
  std::set<std::pair<ValueId, ValueId>> reshapes;
  std::vector<std::uint32_t> readers(model.values.size());
  for (const GraphId graph : graphs_in_use(model)) {
    for (const ValueId output : model.graphs[graph].outputs) ++readers[output];
    for (const NodeId node : model.graphs[graph].nodes) {
      // The optimizer makes one of two Reshapes that are alike.
      const bool is_merged =
          merges_reshapes && standard_op(model, node) == "Reshape" &&
          !reshapes.emplace(input_of(model, node, 0), input_of(model, node, 1)).second;
      for (const ValueId input : inputs_of(model, node)) {
        if (input != none && !is_merged) ++readers[input];
      }
    }
  }
  return readers;
}

std::vector<bool> fully_followed(const graph::Model& model, const infer::Inference& inference,
                                 bool trusts_bodies) {
  const auto callee = [&](NodeId node) { return model.operators[model.nodes[node].op].function; };
  std::vector<std::int64_t> runs(model.functions.size());
  std::vector<std::int64_t> runs_of_node(model.nodes.size());
  for (const infer::Call& call : inference.calls) {
    if (call.values.empty()) continue;
    ++runs[callee(call.caller.node)];
    ++runs_of_node[call.caller.node];
  }
  std::vector<bool> is_followed(model.functions.size(), true);
  std::vector<std::vector<graph::FunctionId>> callees(model.functions.size());
  std::vector<graph::FunctionId> doubted;
  for (graph::FunctionId id = 0; id < runs.size(); ++id) {
    if (runs[id] == 0) doubted.push_back(id);
  }
  for (const GraphId id : graphs_in_use(model)) {
    const graph::Graph& graph = model.graphs[id];
    for (const NodeId node : graph.nodes) {
      if (callee(node) == none) continue;
      if (graph.function != none) callees[graph.function].push_back(callee(node));
      const std::int64_t expected = graph.function == none ? 1 : runs[graph.function];
      if ((graph.owner != none && !trusts_bodies) || runs_of_node[node] != expected)
        doubted.push_back(callee(node));
    }
  }
  while (!doubted.empty()) {
    const graph::FunctionId function = doubted.back();
    doubted.pop_back();
    if (!is_followed[function]) continue;
    is_followed[function] = false;
    doubted.insert(doubted.end(), callees[function].begin(), callees[function].end());
  }
  return is_followed;
}

std::vector<ValueId> possibly_empty_stacks(const graph::Model& model,
                                           const infer::Inference& inference, NodeId node) {
  const auto bodies = bodies_of(model, node);
  if (bodies.size() != 1 || standard_op(model, node) != "Loop") return {};
  const auto outputs = outputs_of(model, node);
  const std::vector<ValueId>& made = model.graphs[bodies[0]].outputs;
  const std::size_t carried = std::max<std::size_t>(inputs_of(model, node).size(), 2) - 2;
  std::vector<ValueId> stacked;
  for (std::size_t i = carried; i < outputs.size() && i + 1 < made.size(); ++i) {
    if (outputs[i] == none) continue;
    const infer::Shape& stack = inference.values[outputs[i]].shape;
    if (stack.empty() || !sym::proves(stack[0] >= 1)) stacked.push_back(made[i + 1]);
  }
  return stacked;
}

bool stacks_undeclared_sizes(const graph::Model& model, const infer::Inference& inference,
                             NodeId node) {
  return !std::ranges::all_of(possibly_empty_stacks(model, inference, node),
                              [&](ValueId value) { return has_fixed_shape(model, value); });
}

}  // namespace dimwise::rewrite
