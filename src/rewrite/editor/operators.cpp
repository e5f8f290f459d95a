#include "rewrite/editor/operators.hpp"

#include <algorithm>
#include <utility>

#include "graph/builder.hpp"
#include "graph/tensor.hpp"
#include "infer/operators.hpp"
#include "infer/schema.hpp"

namespace dimwise::rewrite {

std::vector<bool> modelled_operators(const graph::Model& model) {
  std::vector<graph::Problem> unheeded;
  std::vector<bool> is_modelled =
      infer::check_opsets(model, unheeded, [](const graph::Operator&) { return true; });
  for (std::size_t i = 0; i < model.operators.size(); ++i) {
    const graph::Operator& op = model.operators[i];
    is_modelled[i] = is_modelled[i] && op.function == none && infer::record_of(op) != nullptr;
  }
  return is_modelled;
}

Operators::Operators(const graph::Model& model, std::vector<bool> is_unproved)
    : model_(model), is_unproved_(std::move(is_unproved)), effects_(model.graphs.size()) {
  const std::vector<bool> modelled = modelled_operators(model);
  for (std::size_t i = 0; i < model.operators.size(); ++i) {
    const graph::Operator& op = model.operators[i];
    const bool is_modelled = modelled[i];
    // Other domains hold operators that sample or keep state. Quantizers repeat on purpose
    // what a runtime fuses into its one reader.
    const bool is_standard = op.domain.empty() || op.domain == infer::domain::ml;
    traits_.push_back({is_modelled, is_modelled && is_standard &&
                                        !has_trait(op, infer::is_random | infer::may_be_random |
                                                           infer::fuses_with_reader)});
  }
}

bool Operators::has_effects(NodeId node, int depth) const {
  const graph::FunctionId function = model_.operators[model_.nodes[node].op].function;
  if (is_unproved_[node]) return true;
  if (function == none ? !is_modelled(node)
                       : graph_has_effects(model_.functions[function].body, depth + 1)) {
    return true;
  }
  return std::ranges::any_of(bodies_of(model_, node),
                             [&](GraphId body) { return graph_has_effects(body, depth + 1); });
}

bool Operators::graph_has_effects(GraphId graph, int depth) const {
  if (depth > graph::max_nesting) return true;
  if (!effects_[graph]) {
    effects_[graph] = std::ranges::any_of(model_.graphs[graph].nodes,
                                          [&](NodeId node) { return has_effects(node, depth); });
  }
  return *effects_[graph];
}

bool fills_with_plain_zeros(const graph::Model& model, NodeId node) {
  const graph::Attribute* const filler = attribute_of(model, node, "value");
  if (filler == nullptr) return true;
  if (filler->is_reference || filler->kind != graph::AttributeKind::tensor) return false;
  std::string buffer;
  const auto bytes = graph::read_raw(model.tensors[filler->integer], buffer);
  return bytes && bytes->find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace dimwise::rewrite
