#include "rewrite/editor/calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "graph/tensor.hpp"
#include "infer/traversal.hpp"
#include "rewrite/refusal.hpp"

namespace dimwise::rewrite {
namespace {

constexpr std::size_t most_inlined_nodes = 1'000'000;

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
    if (model_.nodes.size() > most_inlined_nodes)
      refuse(model_, node, "calls too many nodes to be inlined");
    const graph::Graph body = model_.graphs[model_.functions[function].body];
    const GraphId graph = model_.nodes[node].graph;
    std::map<ValueId, ValueId> copies{{none, none}};
    for (std::size_t i = 0; i < body.inputs.size(); ++i)
      copies[body.inputs[i]] = input_of(model_, node, i);
    for (const NodeId inner : body.nodes) place(copy(inner, node, graph, copies), order);
    for (std::size_t i = 0; i < model_.nodes[node].outputs.count; ++i) {
      const ValueId output = outputs_of(model_, node)[i];
      if (output == none) continue;
      order.push_back(draft_.add_node(ops::identity, opset_of(model_, graph),
                                      {&copies[body.outputs[i]], 1}, output));
    }
  }

  NodeId copy(NodeId inner, NodeId call, GraphId graph, std::map<ValueId, ValueId>& copies) {
    graph::Node made = model_.nodes[inner];
    const graph::Operator& op = model_.operators[made.op];
    const auto is_imported = [&](const graph::Opset& one) {
      return one.domain == op.domain && one.version == op.opset;
    };
    if (op.function == none && std::ranges::none_of(model_.opsets, is_imported))
      refuse(model_, call, "calls a function of another opset than the model's");
    made.graph = graph;
    made.name = draft_.keep(fmt::format("{}/{}", label_of(model_, call), label_of(model_, inner)));
    const auto id = static_cast<NodeId>(model_.nodes.size());
    for (graph::Slice* edges : {&made.inputs, &made.outputs}) {
      const std::uint32_t first = std::exchange(edges->first, model_.edges.size());
      for (std::uint32_t i = 0; i < edges->count; ++i) {
        const ValueId value = model_.edges[first + i];
        if (edges == &made.outputs && value != none)
          model_.values[copies[value] = draft_.add_value(made.graph)].producer = id;
        model_.edges.push_back(copies[value]);
      }
    }
    made.attributes = {};
    model_.nodes.push_back(made);
    const infer::Frame frame{nullptr, call, model_.operators[model_.nodes[call].op].function, none};
    for (std::uint32_t i = 0; i < model_.nodes[inner].attributes.count; ++i) {
      const std::string_view name = model_.attributes_of(model_.nodes[inner])[i].name;
      const graph::Attribute* const given =
          find_attribute(model_, model_.nodes[inner], name, &frame);
      if (given == nullptr) continue;
      graph::Attribute own = *given;
      own.name = name;
      if (own.kind > graph::AttributeKind::texts)
        refuse(model_, call, "calls a function with an attribute that cannot be copied");
      if (own.kind == graph::AttributeKind::tensor) own.integer = copy_tensor(own.integer, call);
      if (own.kind == graph::AttributeKind::graph)
        own.integer = copy_body(own.integer, id, call, copies);
      draft_.set_attribute(id, own);
    }
    return id;
  }

  GraphId copy_body(std::int64_t original, NodeId owner, NodeId call,
                    std::map<ValueId, ValueId>& copies) {
    const graph::Graph body = model_.graphs[original];
    if (!body.inputs.empty()) refuse(model_, call, "calls a function that has a loop inside");
    const auto id = static_cast<GraphId>(model_.graphs.size());
    graph::Graph made;
    made.owner = owner;
    made.parent = model_.nodes[owner].graph;
    model_.graphs.push_back(made);
    for (const ValueId weight : body.initializers) {
      made.initializers.push_back(copies[weight] = draft_.add_value(id));
      model_.values[copies[weight]].initializer =
          copy_tensor(model_.values[weight].initializer, call);
    }
    for (const NodeId inner : body.nodes) made.nodes.push_back(copy(inner, call, id, copies));
    for (const ValueId output : body.outputs) made.outputs.push_back(copies[output]);
    model_.graphs[id] = std::move(made);
    return id;
  }

  graph::TensorId copy_tensor(std::int64_t id, NodeId call) {
    const graph::Tensor stored = model_.tensors[id];
    std::string buffer;
    const auto raw = graph::read_raw(stored, buffer);
    if (!raw) refuse(model_, call, "calls a function with a constant that cannot be copied");
    return draft_.add_tensor(stored.dtype, stored.dims, std::string(*raw));
  }

  Draft& draft_;
  graph::Model& model_;
};

}  // namespace

void inline_calls(Draft& draft) { CallInliner(draft).visit(graph::main_graph); }

void require_no_copied_branch(const graph::Model& model, const graph::Model& original) {
  for (const GraphId graph : graphs_in_use(model)) {
    if (graph >= original.graphs.size())
      refuse(model, model.graphs[graph].owner, "lies in a function, and takes either branch");
  }
}

}  // namespace dimwise::rewrite
