#include "rewrite/hazards.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "infer/rules/misreads.hpp"
#include "rewrite/editor/emitter.hpp"
#include "rewrite/hazards_of_optimizer.hpp"

namespace dimwise::rewrite {
namespace {

using analysis::Study;
using graph::Model;
using infer::InferredNode;
using sym::Expr;

bool has_clashing_branches(const Study& study, NodeId node) {
  const Model& model = study.model();
  if (model.operators[model.nodes[node].op].opset >= opset_with_free_branches) return false;
  const auto bodies = bodies_of(model, node);
  if (bodies.size() != 2 || !has_trait(model, node, infer::takes_a_branch)) return false;
  // Each call of a function has shapes of its own.
  if (model.graphs[bodies[0]].function != none) return true;
  const auto may_agree = [](Expr a, Expr b) {
    return a.is(b) || (!a.is_constant() && !b.is_constant());
  };
  const auto fit = [&](ValueId one, ValueId other) {
    const infer::Value& a = study.inference().values[one];
    const infer::Value& b = study.inference().values[other];
    return !a.has_rank || !b.has_rank || std::ranges::equal(a.shape, b.shape, may_agree);
  };
  return !std::ranges::equal(model.graphs[bodies[0]].outputs, model.graphs[bodies[1]].outputs, fit);
}

}  // namespace

std::vector<Hazard> find_hazards(const Study& study, const Model& original, bool is_folded) {
  const Model& model = study.model();
  std::vector<Hazard> hazards = hazards_of_optimizer(study, original, is_folded);
  const infer::Misreads misreads(model, study.inference(), is_folded);
  for_each_node(model, study.inference(), [&](const InferredNode& node) {
    infer::InputList inputs = misreads.of(node);
    if (inputs.empty()) return;
    hazards.push_back(
        {node.id, std::move(inputs), "runs otherwise than onnx would infer at these sizes"});
  });
  std::set<std::pair<NodeId, std::string_view>> seen;
  // ONNX Runtime learns nothing new of these, and must not forget anything either.
  const std::vector<bool> is_frozen = values_before(model, nodes_ruled_by_loading(study));
  std::erase_if(hazards, [&](const Hazard& hazard) {
    const ValueId output = first_output(model, hazard.node);
    if (output != none && is_frozen[output] && !hazard.inputs.empty()) return true;
    if (is_safeguard(model, hazard.node) || !seen.emplace(hazard.node, hazard.why).second)
      return true;
    // One more reader would take the wrong shape of such an If for granted.
    if (hazard.inputs.empty()) return has_clashing_branches(study, hazard.node);
    return is_safeguard(model,
                        model.values[input_of(model, hazard.node, hazard.inputs[0])].producer);
  });
  return hazards;
}

std::vector<NodeId> nodes_ruled_by_loading(const Study& study) {
  const Model& model = study.model();
  std::vector<NodeId> nodes;
  for (const GraphId graph : graphs_in_use(model)) {
    const NodeId owner = model.graphs[graph].owner;
    if (owner == none || bodies_of(model, owner).front() != graph) continue;
    if (stacks_undeclared_sizes(model, study.inference(), owner) ||
        has_clashing_branches(study, owner)) {
      nodes.push_back(owner);
    }
  }
  // So does a call of a function that holds one.
  std::vector<std::vector<NodeId>> callers(model.functions.size());
  for (const GraphId graph : nodes.empty() ? std::vector<GraphId>{} : graphs_in_use(model)) {
    for (const NodeId node : model.graphs[graph].nodes) {
      const graph::FunctionId callee = model.operators[model.nodes[node].op].function;
      if (callee != none) callers[callee].push_back(node);
    }
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const graph::FunctionId function = model.graphs[model.nodes[nodes[i]].graph].function;
    if (function == none) continue;
    for (const NodeId caller : std::exchange(callers[function], {})) nodes.push_back(caller);
  }
  std::ranges::sort(nodes);
  return nodes;
}

std::vector<bool> values_before(const Model& model, std::vector<NodeId> nodes) {
  std::vector<bool> is_marked(model.values.size());
  std::vector<bool> is_visited(model.nodes.size());
  const auto mark = [&](ValueId id) {
    if (id == none) return;
    is_marked[id] = true;
    const graph::Value& value = model.values[id];
    nodes.push_back(value.is_input ? model.graphs[value.graph].owner : value.producer);
  };
  while (!nodes.empty()) {
    const NodeId node = nodes.back();
    nodes.pop_back();
    if (node == none || is_visited[node]) continue;
    is_visited[node] = true;
    std::ranges::for_each(inputs_of(model, node), mark);
    for (const GraphId body : bodies_of(model, node)) {
      std::ranges::for_each(model.graphs[body].outputs, mark);
    }
  }
  return is_marked;
}

}  // namespace dimwise::rewrite
