#include "rewrite/free/one_sample.hpp"

#include "infer/rules/mapped_axes.hpp"
#include "rewrite/free/shape_nodes.hpp"

namespace dimwise::rewrite {
namespace {

using analysis::Placement;
using infer::Family;

ValueId first_sample(ShapeNodes& emit, ValueId value, const Shape& shape, const Placement& place,
                     std::int64_t batch) {
  const auto size = shape[place.axis].value();
  const auto outer = place.outer.value();
  if (!size || !outer) emit.refuse("has a constant for the whole batch, whose size is no number");
  Dims positions;
  const std::int64_t inner = *size / batch / *outer;
  for (std::int64_t at = 0; at < *outer * inner; ++at)
    positions.push_back((at / inner * inner * batch) + (at % inner));
  return emit.node(ops::gather, {value, emit.numbers(positions)},
                   {integer_attribute("axis", place.axis)});
}

}  // namespace

void cut_to_one_sample(Draft& draft, const analysis::Study& study,
                       const analysis::SampleProof& proof, std::int64_t batch) {
  const graph::Model& model = study.model();
  const infer::Traversal traversal(model, &study.inference());
  const infer::Scope scope = traversal.main_scope();
  const std::vector<const infer::Kinship*> kinships = infer::kinships_of(model);
  const auto place_of = [&](ValueId id) {
    return id == none ? std::nullopt : proof.placements[id];
  };
  const auto cut = [&](ValueId id) {
    Batched one{traversal.value(id).shape};
    if (const auto place = place_of(id))
      one.shape[place->axis] = sym::floor_div(one.shape[place->axis], batch);
    return one;
  };
  std::map<std::pair<NodeId, std::size_t>, Placement> baked;
  for (const auto& [node, input, place] : proof.baked) baked[{node, input}] = place;
  for (const GraphId graph : graphs_in_use(model)) {
    if (model.graphs[graph].function != none) continue;
    ShapeNodes emit(draft, graph, study.inference());
    for (const NodeId id : model.graphs[graph].nodes) {
      const infer::InferredNode node{traversal, scope, id};
      const infer::MappedAxes axes(node, *kinships[node.node().op]);
      const ValueId output = first_output(model, id);
      emit.work_on(id);
      for (auto one = baked.lower_bound({id, 0}); one != baked.end() && one->first.first == id;
           ++one) {
        const std::size_t input = one->first.second;
        draft.set_input(
            id, input,
            first_sample(emit, node.input_id(input), node.shape(input), one->second, batch));
      }
      const bool is_placed = place_of(node.input_id(0)).has_value();
      if (is_placed && axes.family() == Family::measure) {
        emit.restate_measure(node);
        continue;
      }
      if (is_placed && infer::is_reshape(axes.family())) {
        if (!place_of(output)) emit.refuse("cuts across the samples");
        emit.restate_reshape(id, node.input_id(0), cut(node.input_id(0)), cut(output));
        continue;
      }
      if (is_placed && axes.family() == Family::expand)
        emit.restate_expansion(id, cut(node.input_id(0)), cut(output));
      if (is_placed && axes.has_sizes() && place_of(output))
        emit.restate_sizes(id, axes.named().value(), cut(output));
      emit.keep(id);
    }
    draft.model().graphs[graph].nodes = emit.take();
  }
}

}  // namespace dimwise::rewrite
