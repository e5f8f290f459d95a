#include "rewrite/free/stated_types.hpp"

#include "symbolic/text.hpp"

namespace dimwise::rewrite {
namespace {

using analysis::Study;

void state_input(const graph::Model& model, ValueId input, graph::Edits& edits) {
  auto& shape = edits.types[input].shape.emplace();
  for (const graph::DeclaredDim& dim :
       graph::Model::view(model.dims, model.types[model.values[input].declared].dims))
    shape.push_back({dim.size, std::string(dim.name)});
}

void state_result(const Study& study, ValueId id, graph::Edits& edits) {
  const graph::Value& value = study.model().values[id];
  if (value.is_input && value.graph == graph::main_graph) return;
  const infer::Value& known = study.inference().values[id];
  const bool has_tensors = known.kind == graph::TypeKind::sequence && known.extras &&
                           known.extras->item &&
                           known.extras->item->kind == graph::TypeKind::tensor;
  if ((known.kind != graph::TypeKind::tensor && !has_tensors) || known.dtype == DType::unknown)
    return;
  graph::NewType& type = edits.types[id];
  type.dtype = known.dtype;
  if (has_tensors) type.containers.emplace_back();
  if (has_tensors || !known.has_rank) return;
  type.shape.emplace();
  for (const sym::Expr size : known.shape) {
    constexpr std::size_t longest_name = 80;
    const bool is_named = size.known() && !size.is_constant() && !sym::depends_on_contents(size) &&
                          value.graph == graph::main_graph;
    const std::string name =
        is_named && sym::node_of(size).weight < longest_name ? sym::to_string(size) : "";
    type.shape->push_back({size.value().value_or(-1), name});
  }
}

}  // namespace

void forget_types(graph::Model& model, const Study& original) {
  for (ValueId id = 0; id < model.values.size(); ++id) {
    graph::Value& value = model.values[id];
    if (value.declared == none || original.inference().values[id].is_declared ||
        (value.is_input && value.graph == graph::main_graph))
      continue;
    graph::DeclaredType type = model.types[value.declared];
    type.has_shape = false;
    value.declared = type.kind == graph::TypeKind::tensor
                         ? static_cast<graph::TypeId>(model.types.size())
                         : none;
    model.types.push_back(type);
  }
}

void state_types(const Study& original, const Study& study, const Request& request,
                 graph::Edits& edits) {
  edits.drops_stray_types = true;
  for (ValueId id = 0; id < original.model().values.size(); ++id) {
    if (original.model().values[id].declared != none &&
        !original.inference().values[id].is_declared)
      edits.dropped_types.insert(id);
  }
  for (const FreedAxis& one : request.batch) state_input(study.model(), one.input, edits);
  for (const FreedAxis& one : request.others) state_input(study.model(), one.input, edits);
  for (const GraphId id : graphs_that_run(study.model())) {
    const graph::Graph& graph = study.model().graphs[id];
    for (const ValueId output : graph.outputs) state_result(study, output, edits);
    for (const ValueId input : graph.inputs) {
      if (id != graph::main_graph) state_result(study, input, edits);
    }
  }
}

}  // namespace dimwise::rewrite
