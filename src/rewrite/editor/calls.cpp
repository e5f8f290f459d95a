#include "rewrite/editor/calls.hpp"

#include <utility>

#include "rewrite/editor/copier.hpp"

namespace dimwise::rewrite {
namespace {

class CallInliner {
 public:
  explicit CallInliner(Draft& draft) : draft_(draft), model_(draft.model()) {}

  void visit(GraphId graph) {
    std::vector<NodeId> order;
    for (const NodeId node : std::vector(model_.graphs[graph].nodes)) place(node, order);
    model_.graphs[graph].nodes = std::move(order);
  }

 private:
  void place(NodeId node, std::vector<NodeId>& order) {
    const graph::FunctionId function = model_.operators[model_.nodes[node].op].function;
    for (const GraphId body : bodies_of(model_, node)) visit(body);
    if (function == none) return order.push_back(node);
    const graph::Graph body = model_.graphs[model_.functions[function].body];
    const GraphId graph = model_.nodes[node].graph;
    Copier copier(draft_, node);
    for (std::size_t i = 0; i < body.inputs.size(); ++i)
      copier.bind(body.inputs[i], input_of(model_, node, i));
    for (const NodeId inner : body.nodes) place(copier.copy(inner, graph), order);
    for (std::size_t i = 0; i < model_.nodes[node].outputs.count; ++i) {
      const ValueId output = outputs_of(model_, node)[i];
      if (output == none) continue;
      const ValueId result = copier.copy_of(body.outputs[i]);
      order.push_back(
          draft_.add_node(ops::identity, opset_of(model_, graph), {&result, 1}, output));
    }
  }

  Draft& draft_;
  graph::Model& model_;
};

}  // namespace

void inline_calls(Draft& draft) { CallInliner(draft).visit(graph::main_graph); }

}  // namespace dimwise::rewrite
