#include "conditions/samples.hpp"

#include <algorithm>
#include <utility>

#include "conditions/baked_batch.hpp"
#include "conditions/sample_walk.hpp"

namespace dimwise::analysis {
namespace samples {
namespace {

/// Any other size may hide that of the batch.
bool follows_from_inputs(const auto& sizes) {
  return std::ranges::all_of(
      sizes, [](Expr size) { return size.known() && !sym::depends_on_contents(size); });
}

}  // namespace

SampleProof SampleWalk::run(const std::map<ValueId, int>& axes) {
  for (const auto& [input, axis] : axes) states_[input] = {Kind::placed, {axis}};
  const infer::Scope scope = traversal_.main_scope();
  walk(scope);
  std::uint32_t first = none;
  for (const ValueId output : model_.graphs[graph::main_graph].outputs) {
    if (output == none) continue;
    Variance& state = states_[output];
    if (state.kind == Kind::counted || (state.kind == Kind::placed && !state.stride.is(0)))
      state = blocked({traversal_, scope, model_.values[output].producer}, counts);
    const bool is_worse =
        state.obstacle != none &&
        (first == none || (obstacles_[state.obstacle].is_certain && !obstacles_[first].is_certain));
    if (is_worse) first = state.obstacle;
  }
  if (first != none) proof_.obstacle = obstacles_[first];
  proof_.placements.resize(states_.size());
  for (ValueId id = 0; id < states_.size(); ++id) {
    if (states_[id].kind == Kind::placed) proof_.placements[id] = definite(states_[id].place);
  }
  return std::move(proof_);
}

bool SampleWalk::is_free_of_batch(const InferredNode& node) const {
  const infer::Value& value = node.output();
  const auto is_open = [&](Expr one) { return may_count(one) || sym::depends_on_contents(one); };
  if (!value.has_elements || std::ranges::any_of(value.elements, is_open) ||
      std::ranges::any_of(value.shape, is_open))
    return false;
  if (!batch_.is_constant()) return true;
  // A number does not show where it came from. A part of a shape is free if no multiple is in it.
  const auto is_multiple = [&](Expr one) {
    return one.value().value_or(1) % batch_.value().value_or(1) == 0;
  };
  const graph::NodeId source = node.has_input(0) ? model_.values[node.input_id(0)].producer : none;
  const Family family = kinships_[node.node().op]->family;
  const bool picks = (family == Family::gather || family == Family::slice) && source != none &&
                     kinships_[model_.nodes[source].op]->family == Family::measure &&
                     node.constants(1);
  if (!picks && family != Family::measure) return false;
  const ValueId measured = picks ? model_.inputs_of(model_.nodes[source])[0] : node.input_id(0);
  if (states_[measured].kind != Kind::placed) return false;
  const Shape& shape = node.value(measured).shape;
  const int axis = states_[measured].place.axis;
  if (std::ranges::none_of(value.elements, is_multiple)) return true;
  const bool is_whole =
      picks && node.input(0).shape.count().is(shape.rank()) && value.elements.size() == 1;
  const auto index = is_whole ? node.constants(1).value().front().value() : std::nullopt;
  return index && *index >= -shape.rank() && *index < shape.rank() &&
         (*index + shape.rank()) % shape.rank() != axis;
}

void SampleWalk::visit(const InferredNode& node) {
  const infer::Kinship& kinship = *kinships_[node.node().op];
  if (node.op().function != none) return call(node);
  if (kinship.family >= Family::branch) return control(node, kinship.family);
  Variance worst;
  for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
    const Variance& next = input(node, i);
    const bool is_surer = next.kind == Kind::blocked && worst.kind == Kind::blocked &&
                          obstacles_[next.obstacle].is_certain &&
                          !obstacles_[worst.obstacle].is_certain;
    if (next.kind > worst.kind || is_surer) worst = next;
  }
  const infer::Traits traits = traits_[node.node().op];
  if (traits.has_any(infer::is_random) ||
      (traits.has_any(infer::may_be_random) && node.has_input(2) &&
       !(node.constants(2) && infer::has_size(*node.constants(2), 0)))) {
    return set_outputs(node, blocked(node, "draws random numbers"));
  }
  const bool has_bodies = model_.graphs.size() > 1 && !bodies_of(model_, node.id).empty();
  if (has_bodies) return set_outputs(node, blocked(node, "has a body that is not followed"));
  if (worst.kind == Kind::shared || (node.node().outputs.count == 1 && is_free_of_batch(node)))
    return set_outputs(node, {});
  if (kinship.family == Family::measure) {
    const bool is_plain = node.output().has_elements && follows_from_inputs(node.output().elements);
    return set_outputs(node,
                       is_plain || worst.kind != Kind::blocked ? Variance{Kind::counted} : worst);
  }
  if (worst.kind == Kind::blocked) {
    // What was scattered may come together again.
    if (is_reshape(kinship.family) && obstacles_[worst.obstacle].why == scatters)
      obstacles_[worst.obstacle].is_certain = false;
    return set_outputs(node, worst);
  }
  if (worst.kind == Kind::counted) return set_outputs(node, from_counts(node, kinship.family));
  if (is_reshape(kinship.family) && input(node, 0).kind >= Kind::placed)
    return set_outputs(node, reshaped(node));
  if (worst.kind == Kind::scattered) {
    const bool stays = kinship.family == Family::elementwise && node.node().inputs.count == 1;
    if (!stays) worst.kind = Kind::blocked;
    return set_outputs(node, worst);
  }
  map(node, MappedAxes(node, kinship));
}

Variance SampleWalk::from_counts(const InferredNode& node, Family family) {
  const infer::Value& output = node.output();
  const auto shape = infer::shape_of_items(output);
  if (!shape || !follows_from_inputs(*shape)) return {Kind::counted};
  const auto counting = std::ranges::count_if(*shape, [&](Expr size) { return may_count(size); });
  const bool repeats = family == Family::expand || family == Family::tile;
  const bool is_sized = family == Family::fill ||
                        ((repeats || is_reshape(family)) && input(node, 0).kind == Kind::shared);
  if (counting == 0) return {is_sized && !batch_.is_constant() ? Kind::shared : Kind::counted};
  const auto axis = static_cast<int>(
      std::ranges::find_if(*shape, [&](Expr size) { return may_count(size); }) - shape->begin());
  const auto inner = whole_quotient((*shape)[axis], batch_);
  if (counting > 1 || !inner || may_count(*inner)) return {Kind::counted};
  if (family == Family::range && inner->is(1) && input(node, 0).kind == Kind::shared) {
    const auto step = node.constants(2);
    if (step && step->front().is(1)) return {Kind::placed, {0}, 1};
  }
  if (!is_sized || is_reshape(family)) return {Kind::counted};
  const Expr before = repeats && shape->rank() - axis <= node.shape(0).rank()
                          ? node.shape(0).at(axis - shape->rank())
                          : 1;
  if (before.is(1)) return {Kind::placed, {axis, Expr::unknown()}};
  return family == Family::tile && whole_quotient(*inner, before) ? Variance{Kind::placed, {axis}}
                                                                  : Variance{Kind::counted};
}

Variance SampleWalk::reshaped(const InferredNode& node) {
  Variance state = input(node, 0);
  const auto shape = infer::shape_of_items(node.output());
  if (!shape || state.is_first_column || input(node, 1).kind > Kind::counted ||
      (input(node, 1).kind == Kind::counted && !follows_from_inputs(*shape)))
    return blocked(node, "gives a shape that is not known");
  const Expr rounds = state.kind == Kind::scattered
                          ? state.place.outer
                          : rounds_of(node.shape(0), definite(state.place));
  const bool is_any = !state.place.outer.known();
  for (int axis = 0; axis < shape->rank(); ++axis) {
    const auto place = placement_on(*shape, axis, rounds, batch_);
    if (!place || !holds_batch_alone(*shape, *place)) continue;
    const bool is_same =
        is_any && (*shape)[axis].is(node.shape(0).at(state.place.axis)) && place->outer.is(1);
    return {Kind::placed, {axis, is_same ? Expr::unknown() : place->outer}, state.stride};
  }
  const std::uint32_t obstacle =
      blocked(node, scatters, !is_any && is_plain_product(*shape)).obstacle;
  return {Kind::scattered, {0, rounds}, state.stride, false, obstacle};
}

bool SampleWalk::is_plain_product(const Shape& shape) const {
  return std::ranges::all_of(shape, [&](Expr size) {
    const auto inner = whole_quotient(size, batch_);
    return !size.is(0) && (size.is_constant() || (inner && inner->is_constant()));
  });
}

bool SampleWalk::holds_batch_alone(const Shape& shape, const Placement& place) const {
  if (place.axis >= shape.rank()) return false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto size = axis == place.axis ? whole_quotient(shape[axis], batch_) : shape[axis];
    if (!size || (!batch_.is_constant() && size->known() && may_count(*size))) return false;
  }
  return true;
}

void SampleWalk::map(const InferredNode& node, const MappedAxes& axes) {
  std::size_t lead = 0;
  while (input(node, lead).kind != Kind::placed) ++lead;
  if (follows_numbers(node, axes)) return;
  if (axes.numbers_elements())
    return set_outputs(node, blocked(node, "has indices that count through the whole batch"));
  const int axis = input(node, lead).place.axis;
  for (int index = 0; index < axes.count(); ++index) {
    const auto mapped = axes.at(index);
    if (mapped && mapped->inputs[lead].axis == axis) return map_over(node, axes, *mapped, lead);
  }
  if (axes.combines(lead, axis)) {
    const char* const why = axes.family() == Family::whole ? "takes one scale from the whole batch"
                                                           : "combines the samples";
    return set_outputs(node, blocked(node, why, true));
  }
  const char* why = "works along the axis that holds the batch";
  if (axes.family() == Family::unknown) why = "is not known to treat samples apart";
  if (axes.family() == Family::sized_by_contents)
    why = "gives a size that depends on the contents of all samples";
  set_outputs(node, blocked(node, why));
}

void SampleWalk::map_over(const InferredNode& node, const MappedAxes& axes,
                          const MappedAxis& mapped, std::size_t lead) {
  const auto size_at = [&](std::size_t i) {
    return infer::shape_of_items(node.input(i)).value_or(Shape{}).at(mapped.inputs[i].axis);
  };
  const auto refuse = [&](const char* why) { set_outputs(node, blocked(node, why)); };
  const Expr size = size_at(lead);
  Expr outer = Expr::unknown();
  for (std::size_t i = lead; i < mapped.inputs.size() && !outer.known(); ++i) {
    if (input(node, i).kind == Kind::placed) outer = input(node, i).place.outer;
  }
  for (std::size_t i = 0; i < mapped.inputs.size(); ++i) {
    const Variance& state = input(node, i);
    const auto [axis, broadcasts, has_rows] = mapped.inputs[i];
    if (!node.has_input(i) || is_empty_sequence(node.input(i))) continue;
    if (axis == MappedAxis::descriptive && state.kind == Kind::counted &&
        !follows_from_inputs(node.output_shape()))
      return refuse(counts);
    if (axis == MappedAxis::descriptive &&
        (state.kind <= Kind::counted || axes.family() == Family::cast_like))
      continue;
    const bool is_whole = axis >= 0 && batch_.is_constant() && size_at(i).is(size);
    if (state.kind == Kind::counted && !is_whole) return refuse(counts);
    if (state.kind == Kind::placed) {
      const bool agrees = axis == state.place.axis && (has_rows || size_at(i).is(size)) &&
                          (!state.place.outer.known() || state.place.outer.is(outer));
      if (!agrees) return refuse("has the batch in different places of its inputs");
    } else if (axis >= 0 && !(broadcasts && size_at(i).is(1))) {
      if (!size_at(i).is(size) || !is_baked(node, i, {axis, outer}))
        return refuse("treats each place in the batch in its own way");
    }
  }
  Variance result{Kind::placed, {0, outer}};
  if (!carry_stride(node, axes, result)) return refuse(counts);
  const auto outputs = model_.outputs_of(node.node());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == none) continue;
    result.place.axis = mapped.outputs[i];
    const auto shape = infer::shape_of_items(node.value(outputs[i]));
    if (!shape || !shape->at(result.place.axis).is(size))
      return refuse("gives a shape that is not known");
    if (!holds_batch_alone(*shape, result.place)) return refuse(counts);
    states_[outputs[i]] = result;
  }
}

bool SampleWalk::is_baked(const InferredNode& node, std::size_t i, const Placement& place) {
  const auto batch = batch_.value();
  if (!batch || !BakedBatch(node, kinships_, *batch)
                     .is_repeated(node.input_id(i), rounds_of(node.shape(i), definite(place))))
    return false;
  proof_.baked.push_back({node.id, i, definite(place)});
  return true;
}

bool SampleWalk::carry_stride(const InferredNode& node, const MappedAxes& axes,
                              Variance& result) const {
  const auto has_stride = [&](std::size_t i) { return !input(node, i).stride.is(0); };
  std::size_t with_stride = 0;
  for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
    if (input(node, i).is_first_column) return false;
    with_stride += has_stride(i) ? 1 : 0;
  }
  if (with_stride == 0) return true;
  const bool adds = axes.habit() == infer::Habit::adds;
  const bool multiplies = axes.habit() == infer::Habit::multiplies;
  result.stride = input(node, 0).stride;
  if (adds) {
    result.stride += input(node, 1).stride;
  } else if (multiplies) {
    const std::size_t factor = has_stride(0) ? 1 : 0;
    infer::Value value = node.input(factor);
    if (input(node, factor).kind != Kind::shared || !infer::load_elements(model_, value, 1) ||
        value.elements.empty())
      return false;
    result.stride = input(node, 1 - factor).stride * value.elements.front();
  } else if (axes.family() == Family::concat) {
    result.is_first_column = true;
    if (axes.named()->front() != node.shape(0).rank() - 1 || !node.shape(0).at(-1).is(1))
      return false;
  } else if (axes.family() != Family::expand && axes.family() != Family::transpose &&
             !traits_[node.node().op].has_any(infer::casts_elements | infer::is_identity)) {
    return false;
  }
  return result.stride.known() && node.output().dtype == DType::int64 &&
         (adds || multiplies || (with_stride == 1 && has_stride(0)));
}

bool SampleWalk::follows_numbers(const InferredNode& node, const MappedAxes& axes) {
  const Family family = axes.family();
  const bool has_columns = family == Family::gather_nd || family == Family::scatter_nd;
  const Variance& data = input(node, 0);
  if (!has_columns && (family != Family::gather || axes.named()->front() != 0)) return false;
  if (data.kind != Kind::placed || !definite(data.place).is({0}) || !data.stride.is(0) ||
      node.integer("batch_dims") != 0)
    return false;
  const auto inner = whole_quotient(node.shape(0).at(0), batch_);
  const Expr columns = has_columns ? node.shape(1).at(-1) : 1;
  if (!inner || !columns.is_constant()) return false;
  Variance indices = input(node, 1);
  const bool is_constant = indices.kind == Kind::shared;
  if (is_constant) {
    if (!batch_.is_constant() || !inner->is_constant() ||
        !placement_on(node.shape(1).rank() > 0 ? node.shape(1) : Shape{1}, 0, 1, batch_) ||
        !BakedBatch(node, kinships_, *batch_.value())
             .numbers_samples(node.input_id(1), *columns.value(), *inner->value()))
      return false;
  } else {
    const infer::Value& value = node.input(1);
    const bool by_column = value.extras && !value.extras->columns.empty();
    const infer::ElementRange& range =
        by_column && has_columns ? value.extras->columns.front() : value.range;
    // All samples have the same offsets. The first shows that none is too low, and the last that
    // none is too high.
    if (indices.kind != Kind::placed || !indices.stride.is(*inner) ||
        indices.is_first_column == columns.is(1) ||
        !sym::proves(range.low >= 0 && range.high < node.shape(0).at(0)))
      return false;
  }
  const Placement place = definite(indices.place);
  if (has_columns && place.axis == node.shape(1).rank() - 1) return false;
  if (family == Family::scatter_nd) {
    const Variance& updates = input(node, 2);
    if (updates.kind != Kind::placed || !definite(updates.place).is(place) || !updates.stride.is(0))
      return false;
  }
  if (is_constant) proof_.baked.push_back({node.id, 1, place});
  set_outputs(node, {Kind::placed, family == Family::scatter_nd ? Placement{} : place});
  return true;
}

}  // namespace samples

SampleProof prove_samples_apart(const Study& study, sym::Expr batch,
                                const std::map<graph::ValueId, int>& axes) {
  return samples::SampleWalk(study, batch).run(axes);
}

}  // namespace dimwise::analysis
