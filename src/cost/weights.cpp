// The size of a model's weights, from their types and shapes alone.
#include <fmt/core.h>

#include <map>
#include <set>

#include "cost/usage.hpp"
#include "graph/tensor.hpp"
#include "infer/operators.hpp"

namespace dimwise::analysis {
namespace {

void add_tensor(Weights& weights, std::string_view name, const graph::Tensor& tensor) {
  weights.add(name, tensor.dtype, graph::element_count(tensor));
}

void add_value(Weights& weights, const graph::Model& model, std::string_view name,
               const graph::Attribute& value) {
  using Kind = graph::AttributeKind;
  switch (value.kind) {
    case Kind::real: return weights.add(name, DType::float32, 1);
    case Kind::reals: return weights.add(name, DType::float32, value.list.count);
    case Kind::integer: return weights.add(name, DType::int64, 1);
    case Kind::integers: return weights.add(name, DType::int64, value.list.count);
    case Kind::text: return weights.add(name, DType::string, 1);
    case Kind::texts: return weights.add(name, DType::string, value.list.count);
    case Kind::tensor:
    case Kind::sparse_tensor: return add_tensor(weights, name, model.tensors[value.integer]);
    default: return;
  }
}

/// Of a tree ensemble or another classical model. A list of texts holds modes or labels.
void add_lists(Weights& weights, const graph::Model& model, graph::NodeId id) {
  using Kind = graph::AttributeKind;
  for (const graph::Attribute& value : model.attributes_of(model.nodes[id])) {
    if (value.is_reference) continue;
    if (value.kind == Kind::reals || value.kind == Kind::integers || value.kind == Kind::tensor) {
      add_value(weights, model, value.name, value);
    } else if (value.kind == Kind::texts) {
      weights.elements = capped_sum(weights.elements, value.list.count);
      for (const std::string_view text : graph::Model::view(model.texts, value.list)) {
        weights.bytes = capped_sum(weights.bytes, std::ssize(text));
      }
    }
  }
}

/// An attribute of a function.
using Formal = std::pair<graph::FunctionId, std::string_view>;

/// Those whose values end up in a Constant node, through any number of calls.
std::set<Formal> constant_formals(const graph::Model& model) {
  std::vector<Formal> pending;
  std::multimap<Formal, Formal> suppliers;
  for (const graph::Node& node : model.nodes) {
    const graph::FunctionId within = model.graphs[node.graph].function;
    if (within == graph::none) continue;
    const graph::Operator& op = model.operators[node.op];
    for (const graph::Attribute& attribute : model.attributes_of(node)) {
      if (!attribute.is_reference) continue;
      if (has_trait(op, infer::holds_constant)) {
        pending.emplace_back(within, attribute.text);
      } else if (op.function != graph::none) {
        suppliers.emplace(Formal(op.function, attribute.name), Formal(within, attribute.text));
      }
    }
  }
  std::set<Formal> found;
  while (!pending.empty()) {
    const Formal formal = pending.back();
    pending.pop_back();
    if (!found.insert(formal).second) continue;
    for (auto [link, end] = suppliers.equal_range(formal); link != end; ++link) {
      pending.push_back(link->second);
    }
  }
  return found;
}

}  // namespace

void Weights::add(std::string_view name, DType dtype, std::optional<std::int64_t> count) {
  elements = capped_sum(elements, count.value_or(too_much));
  bytes = capped_sum(bytes, packed_bytes(count.value_or(too_much), dtype_bits(dtype)));
  if (dtype_bits(dtype) == 0 && count != 0 && !unknown) {
    unknown = {{}, fmt::format("the elements of {} have no fixed size", name)};
  }
}

Weights stored_weights(const graph::Model& model) {
  Weights weights;
  for (const auto& one : model.graphs) {
    for (const graph::ValueId id : one.initializers) {
      add_tensor(weights, model.values[id].name, model.tensors[model.values[id].initializer]);
    }
  }
  const std::set<Formal> formals =
      model.functions.empty() ? std::set<Formal>() : constant_formals(model);
  std::vector<bool> holds_constant;
  std::vector<bool> holds_weights;
  for (const graph::Operator& op : model.operators) {
    holds_constant.push_back(has_trait(op, infer::holds_constant));
    holds_weights.push_back(has_trait(op, infer::holds_weights));
  }
  for (graph::NodeId id = 0; id < model.nodes.size(); ++id) {
    const graph::Operator& op = model.operators[model.nodes[id].op];
    const bool is_constant = holds_constant[model.nodes[id].op];
    if (holds_weights[model.nodes[id].op]) add_lists(weights, model, id);
    if (!is_constant && op.function == graph::none) continue;
    for (const graph::Attribute& value : model.attributes_of(model.nodes[id])) {
      if (!value.is_reference && (is_constant || formals.contains({op.function, value.name}))) {
        add_value(weights, model, graph::label_of(model, id), value);
      }
    }
  }
  for (graph::FunctionId id = 0; id < model.functions.size(); ++id) {
    const graph::Slice defaults = model.functions[id].defaults;
    for (const graph::Attribute& value : graph::Model::view(model.attributes, defaults)) {
      if (!value.is_reference && formals.contains({id, value.name})) {
        add_value(weights, model, value.name, value);
      }
    }
  }
  return weights;
}

}  // namespace dimwise::analysis
