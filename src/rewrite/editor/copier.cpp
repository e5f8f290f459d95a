#include "rewrite/editor/copier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "graph/tensor.hpp"
#include "infer/traversal.hpp"
#include "rewrite/refusal.hpp"

namespace dimwise::rewrite {

ValueId Copier::copy_of(ValueId value) const {
  const auto found = copies_.find(value);
  return found == copies_.end() ? value : found->second;
}

NodeId Copier::copy(NodeId node, GraphId graph) {
  constexpr std::size_t most_nodes = 1'000'000;
  if (model_.nodes.size() > most_nodes)
    refuse(model_, owner_, "runs too many nodes to write them all out");
  graph::Node made = model_.nodes[node];
  const graph::Operator& op = model_.operators[made.op];
  const auto is_imported = [&](const graph::Opset& one) {
    return one.domain == op.domain && one.version == op.opset;
  };
  if (op.function == none && std::ranges::none_of(model_.opsets, is_imported))
    refuse(model_, owner_, "calls a function of another opset than the model's");
  made.graph = graph;
  made.name = draft_.keep(fmt::format("{}/{}", label_of(model_, owner_), label_of(model_, node)));
  const auto id = static_cast<NodeId>(model_.nodes.size());
  for (graph::Slice* edges : {&made.inputs, &made.outputs}) {
    const std::uint32_t first = std::exchange(edges->first, model_.edges.size());
    for (std::uint32_t i = 0; i < edges->count; ++i) {
      const ValueId value = model_.edges[first + i];
      if (edges == &made.outputs && value != none)
        model_.values[copies_[value] = draft_.add_value(graph)].producer = id;
      model_.edges.push_back(copy_of(value));
    }
  }
  made.attributes = {};
  model_.nodes.push_back(made);
  const infer::Frame frame{nullptr, owner_, model_.operators[model_.nodes[owner_].op].function,
                           none};
  for (std::uint32_t i = 0; i < model_.nodes[node].attributes.count; ++i) {
    const std::string_view name = model_.attributes_of(model_.nodes[node])[i].name;
    const graph::Attribute* const given = find_attribute(model_, model_.nodes[node], name, &frame);
    if (given == nullptr) continue;
    graph::Attribute own = *given;
    own.name = name;
    if (own.kind > graph::AttributeKind::texts)
      refuse(model_, owner_, "runs a node with an attribute that cannot be copied");
    if (own.kind == graph::AttributeKind::tensor) own.integer = copy_tensor(own.integer);
    if (own.kind == graph::AttributeKind::graph)
      own.integer = copy_body(static_cast<GraphId>(own.integer), id);
    draft_.set_attribute(id, own);
  }
  return id;
}

void Copier::copy_weights(GraphId from, GraphId to) {
  for (const ValueId weight : model_.graphs[from].initializers) {
    const ValueId made = copies_[weight] = draft_.add_value(to);
    model_.values[made].initializer = copy_tensor(model_.values[weight].initializer);
    model_.graphs[to].initializers.push_back(made);
  }
}

GraphId Copier::copy_body(GraphId original, NodeId owner) {
  const graph::Graph body = model_.graphs[original];
  const auto id = static_cast<GraphId>(model_.graphs.size());
  model_.graphs.push_back({.owner = owner, .parent = model_.nodes[owner].graph});
  copy_weights(original, id);
  for (const ValueId input : body.inputs) {
    const ValueId made = copies_[input] = draft_.add_value(id);
    model_.values[made].is_input = true;
    model_.values[made].declared = model_.values[input].declared;
    model_.graphs[id].inputs.push_back(made);
  }
  for (const NodeId inner : body.nodes) {
    const NodeId made = copy(inner, id);
    model_.graphs[id].nodes.push_back(made);
  }
  for (const ValueId output : body.outputs) model_.graphs[id].outputs.push_back(copy_of(output));
  return id;
}

graph::TensorId Copier::copy_tensor(std::int64_t id) {
  const graph::Tensor stored = model_.tensors[id];
  std::string buffer;
  const auto raw = graph::read_raw(stored, buffer);
  if (!raw) refuse(model_, owner_, "holds a constant that cannot be copied");
  return draft_.add_tensor(stored.dtype, stored.dims, std::string(*raw));
}

void require_no_copied_body(const graph::Model& model, const graph::Model& original) {
  for (const GraphId graph : graphs_in_use(model)) {
    if (graph >= original.graphs.size())
      refuse(model, model.graphs[graph].owner,
             "would have to be copied with its body, which is not supported");
  }
}

}  // namespace dimwise::rewrite
