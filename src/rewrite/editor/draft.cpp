#include "rewrite/editor/draft.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "graph/builder.hpp"
#include "graph/tensor.hpp"

namespace dimwise::rewrite {

using graph::AttributeKind;
using graph::next_index;

namespace {

bool same_contents(const graph::Tensor& a, const graph::Tensor& b) {
  if (a.dtype != b.dtype || a.dims != b.dims) return false;
  if (graph::element_count(a) > infer::max_tracked_elements) return false;
  std::string buffer_a;
  std::string buffer_b;
  const auto bytes = graph::read_raw(a, buffer_a);
  return bytes && bytes == graph::read_raw(b, buffer_b);
}

}  // namespace

Draft::Draft(const graph::Model& model) : model_(std::make_shared<graph::Model>(model)) {}

Draft Draft::clone() const {
  Draft copy(*model_);
  copy.removals_ = removals_;
  return copy;
}

ValueId Draft::add_value(GraphId graph) {
  model_->values.push_back({.graph = graph});
  return next_index(model_->values) - 1;
}

std::string_view Draft::keep(std::string text) {
  const auto kept = std::make_shared<const std::string>(std::move(text));
  model_->storage.push_back(kept);
  return *kept;
}

graph::TensorId Draft::add_tensor(DType dtype, Dims dims, std::string bytes) {
  model_->tensors.push_back(
      {.dtype = dtype, .has_data = true, .dims = std::move(dims), .bytes = keep(std::move(bytes))});
  return next_index(model_->tensors) - 1;
}

NodeId Draft::add_node(std::string_view op, int opset, std::span<const ValueId> inputs,
                       ValueId output, std::span<const graph::Attribute> attributes) {
  graph::Model& model = *model_;
  const auto known = std::ranges::find_if(model.operators, [&](const graph::Operator& one) {
    return one.name == op && one.domain.empty() && one.opset == opset && one.function == none;
  });
  graph::Node node{.op = static_cast<graph::OperatorId>(known - model.operators.begin()),
                   .graph = model.values[output].graph};
  if (known == model.operators.end()) model.operators.push_back({{}, op, opset});

  const auto append = [](auto& array, auto items) {
    const std::uint32_t first = next_index(array);
    array.insert(array.end(), items.begin(), items.end());
    return graph::appended(array, first);
  };
  node.inputs = append(model.edges, inputs);
  node.outputs = append(model.edges, std::span(&output, 1));
  node.attributes = append(model.attributes, attributes);
  model.values[output].producer = next_index(model.nodes);
  model.nodes.push_back(node);
  return model.values[output].producer;
}

graph::Attribute Draft::list_attribute(std::string_view name, const Dims& integers) {
  const std::uint32_t first = next_index(model_->integers);
  model_->integers.insert(model_->integers.end(), integers.begin(), integers.end());
  return {.name = name,
          .kind = AttributeKind::integers,
          .list = graph::appended(model_->integers, first)};
}

void Draft::set_inputs(NodeId node, const Inputs& inputs) {
  const std::uint32_t first = next_index(model_->edges);
  model_->edges.insert(model_->edges.end(), inputs.begin(), inputs.end());
  model_->nodes[node].inputs = graph::appended(model_->edges, first);
}

void Draft::set_input(NodeId node, std::size_t index, ValueId value) {
  const graph::Slice old = model_->nodes[node].inputs;
  if (index < old.count) {
    model_->edges[old.first + index] = value;
    return;
  }
  Inputs inputs(inputs_of(*model_, node).begin(), inputs_of(*model_, node).end());
  while (inputs.size() < index) inputs.push_back(none);
  inputs.push_back(value);
  set_inputs(node, inputs);
}

void Draft::set_attribute(NodeId node, const graph::Attribute& attribute) {
  const auto old = model_->attributes_of(model_->nodes[node]);
  std::vector<graph::Attribute> all(old.begin(), old.end());
  const auto found = std::ranges::find(all, attribute.name, &graph::Attribute::name);
  (found != all.end() ? *found : all.emplace_back()) = attribute;
  const std::uint32_t first = next_index(model_->attributes);
  model_->attributes.insert(model_->attributes.end(), all.begin(), all.end());
  model_->nodes[node].attributes = graph::appended(model_->attributes, first);
}

void Draft::note_removal(NodeId node, Removal why) {
  removals_.resize(model_->nodes.size());
  removals_[node] = why;
}

bool same_attribute(const graph::Model& model, const graph::Attribute& a,
                    const graph::Attribute& b) {
  if (a.name != b.name || a.kind != b.kind || a.is_reference != b.is_reference) return false;
  if (a.is_reference) return a.text == b.text;
  const auto bits = [](float real) { return std::bit_cast<std::uint32_t>(real); };
  const auto same_list = [&](const auto& array, auto key) {
    return std::ranges::equal(graph::Model::view(array, a.list), graph::Model::view(array, b.list),
                              {}, key, key);
  };
  switch (a.kind) {
    case AttributeKind::integer: return a.integer == b.integer;
    case AttributeKind::real: return bits(a.real) == bits(b.real);
    case AttributeKind::text: return a.text == b.text;
    case AttributeKind::reals: return same_list(model.reals, bits);
    case AttributeKind::texts: return same_list(model.texts, std::identity{});
    case AttributeKind::tensor:
      return a.integer == b.integer ||
             same_contents(model.tensors[a.integer], model.tensors[b.integer]);
    case AttributeKind::graph:
    case AttributeKind::sparse_tensor:
    case AttributeKind::type: return a.integer == b.integer;
    default: return same_list(model.integers, std::identity{});
  }
}

int opset_of(const graph::Model& model, GraphId graph) {
  for (; graph != none; graph = model.graphs[graph].parent) {
    for (const NodeId node : model.graphs[graph].nodes) {
      const graph::Operator& op = model.operators[model.nodes[node].op];
      if (op.domain.empty()) return op.opset;
    }
  }
  const auto import = std::ranges::find(model.opsets, "", &graph::Opset::domain);
  return import == model.opsets.end() ? 0 : import->version;
}

bool takes_initializers(const graph::Model& model, GraphId graph) {
  return model.ir_version >= 4 && model.graphs[graph].function == none;
}

}  // namespace dimwise::rewrite
