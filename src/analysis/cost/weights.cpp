// The size of a model's weights, from their types and shapes alone.
#include <fmt/core.h>

#include "analysis/cost/usage.hpp"
#include "graph/tensor.hpp"

namespace dimwise::analysis {
namespace {

void add_tensor(Weights& weights, std::string_view name, const graph::Tensor& tensor) {
  weights.add(name, tensor.dtype, graph::element_count(tensor));
}

void add_constant(Weights& weights, const graph::Model& model, graph::NodeId node) {
  using Kind = graph::AttributeKind;
  for (const graph::Attribute& value : model.attributes_of(model.nodes[node])) {
    if (value.is_reference) continue;
    const std::string_view name = graph::label_of(model, node);
    const bool is_list =
        value.kind == Kind::reals || value.kind == Kind::integers || value.kind == Kind::texts;
    const std::int64_t count = is_list ? value.list.count : 1;
    if (value.kind == Kind::real || value.kind == Kind::reals)
      weights.add(name, DType::float32, count);
    if (value.kind == Kind::integer || value.kind == Kind::integers)
      weights.add(name, DType::int64, count);
    if (value.kind == Kind::text || value.kind == Kind::texts)
      weights.add(name, DType::string, count);
    if ((value.kind == Kind::tensor || value.kind == Kind::sparse_tensor) &&
        static_cast<std::uint64_t>(value.integer) < model.tensors.size()) {
      add_tensor(weights, name, model.tensors[value.integer]);
    }
  }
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
  for (graph::NodeId node = 0; node < model.nodes.size(); ++node) {
    if (is_constant_operator(model.operators[model.nodes[node].op])) {
      add_constant(weights, model, node);
    }
  }
  return weights;
}

}  // namespace dimwise::analysis
