#include "rewrite/fold/exemptions.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "rewrite/loadable.hpp"

namespace dimwise::rewrite::folding {
namespace {

/// These nodes, and all that depend on them.
std::vector<NodeId> with_dependents(const graph::Model& model, const std::vector<NodeId>& nodes) {
  if (nodes.empty()) return {};
  std::vector<std::vector<NodeId>> dependents(model.nodes.size());
  for (const GraphId id : graphs_in_use(model)) {
    const graph::Graph& graph = model.graphs[id];
    for (const NodeId node : graph.nodes) {
      if (graph.owner != none) dependents[node].push_back(graph.owner);
      for (const ValueId input : inputs_of(model, node)) {
        const NodeId producer = input == none ? none : model.values[input].producer;
        if (producer != none) dependents[producer].push_back(node);
      }
    }
  }
  std::vector<NodeId> found = nodes;
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const NodeId next : std::exchange(dependents[found[i]], {})) found.push_back(next);
  }
  return found;
}

/// Whether it runs only because a tensor is empty, and onnx would refuse it if it saw that: a
/// Concat of different ranks, or a Reshape with a -1 beside a true 0.
bool runs_only_on_nothing(const analysis::Study& study, NodeId node) {
  const graph::Model& model = study.model();
  const std::string_view op = standard_op(model, node);
  const std::vector<infer::Value>& values = study.inference().values;
  if (op == "Concat") {
    std::optional<int> rank;
    return std::ranges::any_of(inputs_of(model, node), [&](ValueId input) {
      if (input == none || !values[input].has_rank) return false;
      const int own = values[input].shape.rank();
      return std::exchange(rank, own).value_or(own) != own;
    });
  }
  if (op != "Reshape" || input_of(model, node, 1) == none) return false;
  const graph::Attribute* const allowzero = attribute_of(model, node, "allowzero");
  const auto has = [&](int size) {
    return std::ranges::any_of(values[input_of(model, node, 1)].elements,
                               [&](sym::Expr element) { return element.is(size); });
  };
  return allowzero != nullptr && allowzero->integer != 0 && has(0) && has(-1);
}

/// Before opset 11, onnx refuses an If once it sees that the branches yield different shapes.
bool has_clashing_branches(const analysis::Study& study, NodeId node) {
  constexpr int opset_with_free_branches = 11;
  const graph::Model& model = study.model();
  if (model.operators[model.nodes[node].op].opset >= opset_with_free_branches) return false;
  const auto bodies = bodies_of(model, node);
  if (bodies.size() != 2 || standard_op(model, node) != "If") return false;
  const auto may_agree = [](sym::Expr a, sym::Expr b) {
    return !a.is_constant() || !b.is_constant() || a.is(b);
  };
  const auto fit = [&](ValueId one, ValueId other) {
    const infer::Value& a = study.inference().values[one];
    const infer::Value& b = study.inference().values[other];
    return !a.has_rank || !b.has_rank || std::ranges::equal(a.shape, b.shape, may_agree);
  };
  return !std::ranges::equal(model.graphs[bodies[0]].outputs, model.graphs[bodies[1]].outputs, fit);
}

/// The nodes whose kernel departs from onnx's inference, which may know the size in question.
std::vector<NodeId> visible_departures(const analysis::Study& study) {
  const graph::Model& model = study.model();
  std::vector<NodeId> nodes = unveiled_departures(study);
  std::erase_if(nodes, [&](NodeId node) {
    const ValueId output = outputs_of(model, node).empty() ? none : outputs_of(model, node)[0];
    if (output == none || standard_op(model, node) == "Concat") return output == none;
    const infer::Shape& before = study.inference().values[inputs_of(model, node)[0]].shape;
    const infer::Shape& after = study.inference().values[output].shape;
    const auto is_unseen = [](sym::Expr from, sym::Expr to) {
      return !to.is_constant() || to.is(from);
    };
    return !after.constants() && std::ranges::equal(before, after, is_unseen);
  });
  for (const GraphId graph : graphs_in_use(model)) {
    for (const NodeId node : model.graphs[graph].nodes) {
      if (runs_only_on_nothing(study, node) || has_clashing_branches(study, node)) {
        nodes.push_back(node);
      }
    }
  }
  return nodes;
}

}  // namespace

std::vector<bool> hidden_values(const graph::Model& model) {
  std::unordered_map<std::string_view, std::vector<GraphId>> bound_in;
  for (const GraphId id : graphs_in_use(model)) {
    const graph::Graph& body = model.graphs[id];
    if (body.owner == none) continue;
    for (const auto* const values : {&body.inputs, &body.initializers}) {
      for (const ValueId value : *values) bound_in[model.values[value].name].push_back(id);
    }
  }
  bound_in.erase(std::string_view{});
  std::vector<bool> is_hidden;
  for (const graph::Value& value : model.values) {
    const auto is_within = [&](GraphId body) {
      do {
        body = model.graphs[body].parent;
      } while (body != none && body != value.graph);
      return body != none;
    };
    const auto bodies = bound_in.find(value.name);
    is_hidden.push_back(bodies != bound_in.end() && std::ranges::any_of(bodies->second, is_within));
  }
  return is_hidden;
}

std::vector<bool> values_fixed_by_loading(const analysis::Study& study) {
  const graph::Model& model = study.model();
  std::vector<bool> is_marked(model.values.size());
  std::vector<NodeId> pending = with_dependents(model, visible_departures(study));
  for (const NodeId node : pending) {
    for (const ValueId output : outputs_of(model, node)) {
      if (output != none) is_marked[output] = true;
    }
  }
  for (const GraphId graph : graphs_in_use(model)) {
    for (const NodeId node : model.graphs[graph].nodes) {
      if (stacks_undeclared_sizes(model, study.inference(), node)) pending.push_back(node);
    }
  }
  std::vector<bool> is_visited(model.nodes.size());
  const auto mark = [&](ValueId id) {
    if (id == none) return;
    is_marked[id] = true;
    const graph::Value& value = model.values[id];
    pending.push_back(value.is_input ? model.graphs[value.graph].owner : value.producer);
  };
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (node == none || is_visited[node]) continue;
    is_visited[node] = true;
    std::ranges::for_each(inputs_of(model, node), mark);
    for (const GraphId body : bodies_of(model, node)) {
      std::ranges::for_each(model.graphs[body].outputs, mark);
    }
  }
  for (const ValueId part : veiling_values(model)) is_marked[part] = true;
  return is_marked;
}

}  // namespace dimwise::rewrite::folding
