#include "rewrite/free/batcher.hpp"

#include <algorithm>
#include <numeric>

#include "rewrite/free/straighten.hpp"
#include "rewrite/refusal.hpp"

namespace dimwise::rewrite {
namespace {

using analysis::whole_quotient;
using infer::Family;
using infer::MappedAxis;

// A Reshape moves no memory, a repeated constant takes some, and a Transpose takes time.
constexpr int cost_of_reshaping = 2;
constexpr int cost_of_repeating = 8;
constexpr int cost_of_transposing = 32;

Expr turns_of(const Shape& shape, const Placement& place) {
  return place.axis < 0 ? 1 : analysis::rounds_of(shape, place);
}

/// An axis of 1 was most likely the batch's. Failing that, the last axis most likely holds
/// features.
std::optional<Placement> likely_place(const Shape& shape, Expr rounds) {
  if (shape.empty()) return stacked;
  std::optional<Placement> best;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto place = analysis::placement_on(shape, axis, rounds, 1);
    if (place && shape[axis].is(1)) return place;
    if (place && (!best || axis < shape.rank() - 1)) best = place;
  }
  return best;
}

}  // namespace

Batched with_batch(const Shape& shape, const Placement& place) {
  return place.axis < 0 ? Batched{Shape{1}.times(shape), 0} : Batched{shape, place.axis};
}

Batcher::Batcher(BatchedModel& model, GraphId graph)
    : all_(model),
      draft_(model.draft),
      graph_(graph),
      emit_(model.draft, graph, model.inference, model.batch) {}

Shape Batcher::shape_of(ValueId id) const {
  const auto shape = infer::shape_of_items(all_.traversal.value(id));
  if (!shape) emit_.refuse("has a shape that is not known");
  return *shape;
}

Placement Batcher::natural_place(ValueId value) const {
  const Shape shape = shape_of(value);
  if (!is_placed(value)) return shape.at(0).is(1) ? Placement{0} : stacked;
  const Placement& place = all_.places[value].value();
  if (place.axis >= 0 && shape[place.axis].is(1)) return place;
  const auto likely = likely_place(shape, turns_of(shape, place));
  if (likely && likely->axis >= 0 && shape[likely->axis].is(1)) return *likely;
  if (shape.at(0).is(1)) return {0};
  return place.is({0}) ? place : stacked;
}

int Batcher::cost_of_moving(ValueId id, const Placement& place) const {
  if (!is_placed(id)) return cost_of_repeating;
  const Placement& now = all_.places[id].value();
  if (now.is(place)) return 0;
  const Shape shape = shape_of(id);
  return turns_of(shape, now).is(turns_of(shape, place)) ? cost_of_reshaping : cost_of_transposing;
}

ValueId Batcher::turned(ValueId value, Batched& shape, Expr from, Expr to) {
  if (from.is(to)) return value;
  const auto later = whole_quotient(to, from);
  const auto earlier = whole_quotient(from, to);
  if (!later && !earlier) {
    if (from.is(1) || to.is(1)) emit_.refuse("has a shape that is not known");
    return turned(turned(value, shape, from, 1), shape, 1, to);
  }
  const Expr between = later ? *later : *earlier;
  const Expr first = later ? from : to;
  const Expr count = shape.shape.count();
  const Expr rest = whole_quotient(count, first * between).value_or(Expr::unknown());
  const Batched before{{first, 1, between, rest}, 1};
  const Batched after{{first, between, 1, rest}, 2};
  value = emit_.transpose(emit_.reshape(value, shape, later ? before : after), {0, 2, 1, 3});
  shape = later ? after : before;
  return value;
}

ValueId Batcher::repeated(ValueId id, const Placement& place, const Shape& as) {
  constexpr int opset_with_expand = 8;
  const auto along = [&](ValueId value, const Batched& shape) {
    const ValueId times = emit_.list({Shape(shape.shape.size(), 1), shape.axis});
    return emit_.node(emit_.opset() < opset_with_expand ? ops::tile : ops::expand, {value, times});
  };
  const Batched own{shape_of(id)};
  const Batched wanted = with_batch(as, place);
  if (wanted.shape[wanted.axis].is(1)) {
    return along(own.shape.is(wanted.shape) ? id : emit_.reshape(id, own, {wanted.shape}), wanted);
  }
  const Expr rounds = turns_of(as, place);
  const Batched apart{{rounds, 1, whole_quotient(as.count(), rounds).value_or(Expr::unknown())}, 1};
  return emit_.reshape(along(emit_.reshape(id, own, {apart.shape}), apart), apart, wanted);
}

ValueId Batcher::moved(ValueId id, const Placement& place, const Shape& as) {
  if (infer::is_empty_sequence(all_.traversal.value(id))) return id;
  if (is_placed(id) && all_.places[id]->is(place) && as.size() == shape_of(id).size()) return id;
  if (all_.traversal.value(id).kind != graph::TypeKind::tensor)
    emit_.refuse("needs the batch elsewhere in a sequence");
  const auto [entry, is_new] =
      moves_.try_emplace({id, place.axis, place.outer.handle(), as.rank()});
  if (!is_new) return entry->second;
  if (!is_placed(id)) return entry->second = repeated(id, place, as);
  const ValueId source = all_.sources[id];
  Batched shape = actual(source);
  const auto turns = turns_of(shape_of(source), all_.places[source].value());
  const ValueId value = turned(source, shape, turns, turns_of(as, place));
  const Batched wanted = with_batch(as, place);
  const bool fits = shape.axis == wanted.axis && shape.shape.is(wanted.shape);
  return entry->second = fits ? value : emit_.reshape(value, shape, wanted);
}

void Batcher::yield(ValueId output, ValueId value, const Batched& shape, Expr rounds) {
  const auto place = likely_place(shape_of(output), rounds);
  if (!place) emit_.refuse("has a shape that is not known");
  all_.places[output] = place;
  emit_.reshape(value, shape, actual(output), output);
}

std::optional<int> Batcher::cost_of(const Node& node, const MappedAxis& mapped, Expr outer) const {
  const auto outputs = node.model().outputs_of(node.node());
  const auto first = std::ranges::find_if(outputs, [](ValueId id) { return id != none; });
  const Expr size = shape_of(*first).at(mapped.outputs[first - outputs.begin()]);
  if (!outer.is(1) && !whole_quotient(size, outer)) return std::nullopt;
  int cost = 0;
  for (std::size_t i = 0; i < mapped.inputs.size(); ++i) {
    const ValueId id = node.input_id(i);
    const auto [axis, broadcasts, has_rows] = mapped.inputs[i];
    if (id == none || infer::is_empty_sequence(node.input(i))) continue;
    if (axis < 0) {
      const bool gives_type = axis == MappedAxis::descriptive &&
                              all_.kinships[node.node().op]->family == Family::cast_like;
      if (is_placed(id) && !gives_type) return std::nullopt;
      continue;
    }
    const Expr own = shape_of(id).at(axis);
    if (!is_placed(id) && broadcasts && own.is(1)) continue;
    const int moving = cost_of_moving(id, {axis, outer});
    if ((!own.is(size) && !has_rows) ||
        (moving != 0 && node.input(i).kind != graph::TypeKind::tensor))
      return std::nullopt;
    cost += moving;
  }
  return cost;
}

std::optional<Batcher::Choice> Batcher::cheapest(const Node& node,
                                                 const infer::MappedAxes& axes) const {
  std::optional<Choice> best;
  for (int index = 0; index < axes.count() && !(best && best->cost == 0); ++index) {
    const auto mapped = axes.at(index);
    // The bounds of a Slice would cut the batch off.
    if (!mapped || (axes.family() == Family::slice && axes.is_named(index))) continue;
    SmallVector<Expr, 4> outers;
    for (std::size_t i = 0; i < mapped->inputs.size(); ++i) {
      const ValueId id = node.input_id(i);
      if (!is_placed(id) || mapped->inputs[i].axis < 0) continue;
      const Shape shape = shape_of(id);
      const auto place = analysis::placement_on(shape, mapped->inputs[i].axis,
                                                turns_of(shape, all_.places[id].value()), 1);
      const int axis = mapped->inputs[i].axis;
      // A batch that must move does not pass the axis that it moves to.
      outers.push_back(place                                 ? place->outer
                       : all_.places[id].value().axis > axis ? shape[axis]
                                                             : 1);
    }
    outers.push_back(1);
    for (const Expr outer : outers) {
      const auto cost = cost_of(node, *mapped, outer);
      if (cost && (!best || *cost < best->cost)) best = {*mapped, outer, *cost};
    }
  }
  return best;
}

void Batcher::map(const Node& node, const infer::MappedAxes& axes, const Choice& choice) {
  for (std::size_t i = 0; i < choice.mapped.inputs.size(); ++i) {
    const ValueId id = node.input_id(i);
    const auto [axis, broadcasts, has_rows] = choice.mapped.inputs[i];
    if (id == none || axis < 0 || infer::is_empty_sequence(node.input(i)) ||
        (!is_placed(id) && broadcasts && shape_of(id)[axis].is(1)))
      continue;
    draft_.set_input(node.id, i, moved(id, {axis, choice.outer}));
  }
  const auto outputs = node.model().outputs_of(node.node());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != none) all_.places[outputs[i]] = {choice.mapped.outputs[i], choice.outer};
  }
  if (axes.family() == Family::expand)
    emit_.restate_expansion(node.id, {node.shape(0), choice.mapped.inputs[0].axis},
                            actual(outputs[0]));
  if (axes.has_sizes()) emit_.restate_sizes(node.id, axes.named().value(), actual(outputs[0]));
  if (axes.habit() == infer::Habit::makes_a_grid) {
    // The image's channels do not matter.
    const Shape grid = shape_of(outputs[0]);
    draft_.set_input(node.id, 1,
                     emit_.list({Shape{grid[0], 1}.times(grid.slice(1, grid.rank() - 1)), 0}));
  }
  emit_.keep(node.id);
}

void Batcher::renumber(const Node& node, const infer::MappedAxes& axes) {
  constexpr int opset_with_mod = 10;
  emit_.require_opset(opset_with_mod);
  const auto outputs = node.model().outputs_of(node.node());
  const Placement first;
  draft_.set_input(node.id, 0, moved(node.input_id(0), first));
  for (const ValueId output : outputs) all_.places[output] = first;
  if (axes.habit() == infer::Habit::pools) {
    const ValueId through_all = take_output(node, 1);
    emit_.keep(node.id);
    emit_.node(ops::mod, {through_all, emit_.list({{node.shape(0).count()}})}, {}, outputs[1]);
    return;
  }
  const Shape indices = node.shape(1);
  const ValueId count = emit_.list({{shape_of(outputs[0]).count()}});
  // The remainder keeps an index that is out of range from reaching another sample.
  const ValueId own = emit_.node(ops::mod, {moved(node.input_id(1), stacked), count});
  const ValueId samples =
      emit_.reshape(emit_.range({{1}, 0}), {}, {Shape(indices.size() + 1, 1), 0});
  const ValueId through_all = emit_.node(ops::add, {own, emit_.node(ops::mul, {samples, count})});
  draft_.set_input(node.id, 1, emit_.reshape(through_all, {}, with_batch(indices, first)));
  if (node.has_input(2)) draft_.set_input(node.id, 2, emit_.list(actual(outputs[0])));
  emit_.keep(node.id);
}

ValueId Batcher::take_output(const Node& node, std::size_t index) {
  const ValueId value = draft_.add_value(graph_);
  draft_.model().edges[node.node().outputs.first + index] = value;
  draft_.model().values[value].producer = node.id;
  return value;
}

void Batcher::reshape(const Node& node, const infer::MappedAxes& axes) {
  const ValueId input = node.input_id(0);
  const ValueId output = first_output(node.model(), node.id);
  if (!is_placed(input) || is_placed(node.input_id(1)))
    emit_.refuse("takes a shape from each sample's contents");
  const Placement from = all_.places[input].value();
  const Expr rounds = turns_of(shape_of(input), from);
  const auto choice = cheapest(node, axes);
  // A batch that is squeezed away comes back as a first axis.
  const bool is_squeezed =
      axes.family() == Family::squeeze && rounds.is(1) && !shape_of(output).at(0).is(1);
  const auto place = is_squeezed ? stacked : likely_place(shape_of(output), rounds);
  if (choice && choice->cost == 0 &&
      (shape_of(input)[from.axis].is(1) || !place || !shape_of(output).at(place->axis).is(1))) {
    map(node, axes, *choice);
  } else if (place) {
    all_.places[output] = place;
    emit_.restate_reshape(node.id, all_.sources[input], actual(all_.sources[input]),
                          actual(output));
  } else {
    all_.places[output] = stacked;
    emit_.restate_reshape(node.id, moved(input, stacked), with_batch(shape_of(input), stacked),
                          actual(output));
    return;
  }
  all_.sources[output] = all_.sources[input];
}

void Batcher::rewrite(const Node& node) {
  const infer::MappedAxes axes(node, *all_.kinships[node.node().op]);
  const Family family = axes.family();
  const auto inputs = node.model().inputs_of(node.node());
  const bool reads_samples = std::ranges::any_of(inputs, [&](ValueId id) { return is_placed(id); });
  if (family == Family::branch) return branch(node);
  if (family == Family::loop || family == Family::scan) return repeat(node, family == Family::loop);
  if (family == Family::for_each_item) return for_each_item(node);
  if (!reads_samples) {
    const ValueId output = first_output(node.model(), node.id);
    if (output != none && all_.varies[output] && !bodies_of(node.model(), node.id).empty())
      emit_.refuse("has a body that is not followed");
    if (has_trait(node.op(), infer::is_random))
      emit_.refuse("draws random numbers, which all samples would share");
    return emit_.keep(node.id);
  }
  if (has_trait(node.op(), infer::is_random) && node.attribute("seed") != nullptr)
    emit_.refuse("draws from a seed, which would give each sample other numbers");
  if (family == Family::measure) return emit_.restate_measure(node);
  if (family == Family::whole) emit_.refuse("would take one scale from the whole batch");
  if (family == Family::sized_by_contents)
    emit_.refuse("gives each sample a size of its own, so they cannot be stacked");
  if (infer::is_reshape(family)) return reshape(node, axes);
  if (family == Family::fixed && axes.numbers_elements() && !is_placed(node.input_id(2)))
    return renumber(node, axes);
  if (family == Family::cast_like && !is_placed(inputs[0])) return emit_.keep(node.id);

  const auto choice = cheapest(node, axes);
  if (!(choice && choice->cost == 0) && can_stack(node, axes)) {
    int cost = -1;
    for (const ValueId id : inputs) cost += is_placed(id) ? cost_of_moving(id, stacked) : 0;
    if (!choice || cost < choice->cost) return stack(node, axes);
  }
  if (choice && !axes.numbers_elements()) return map(node, axes, *choice);
  emit_.refuse(family == Family::unknown
                   ? "is not known to treat samples apart"
                   : "takes from each sample what a batch can give it only once");
}

void Batcher::rewrite_nodes() {
  for (const NodeId id : all_.traversal.model().graphs[graph_].nodes) {
    emit_.work_on(id);
    rewrite({all_.traversal, all_.scope, id});
  }
}

void Batcher::settle_output(std::size_t index, const Placement& place) {
  graph::Model& model = draft_.model();
  const ValueId output = all_.traversal.model().graphs[graph_].outputs[index];
  const ValueId value = moved(output, place);
  if (value == output) return;
  const bool is_own =
      model.values[output].graph == graph_ && model.values[output].producer != none &&
      std::ranges::count(all_.traversal.model().graphs[graph_].outputs, output) == 1;
  if (graph_ != graph::main_graph && !is_own) {
    model.graphs[graph_].outputs[index] = emit_.node(ops::identity, {value});
    return;
  }
  if (model.values[output].producer == none)
    emit_.refuse("is an input or a weight, which cannot take another shape");
  if (stand_ins_.try_emplace(output, draft_.add_value(graph_)).second) {
    model.values[stand_ins_[output]].producer = model.values[output].producer;
    settling_.push_back(draft_.add_node(ops::identity, emit_.opset(), {&value, 1}, output));
  }
}

void Batcher::finish() {
  graph::Model& model = draft_.model();
  std::vector<NodeId>& order = model.graphs[graph_].nodes = emit_.take();
  if (stand_ins_.empty()) return;
  const std::function<void(NodeId)> redirect = [&](NodeId node) {
    for (const graph::Slice edges : {model.nodes[node].inputs, model.nodes[node].outputs}) {
      for (ValueId& edge : std::span(model.edges).subspan(edges.first, edges.count)) {
        if (const auto found = stand_ins_.find(edge); found != stand_ins_.end())
          edge = found->second;
      }
    }
    for (const GraphId body : bodies_of(model, node))
      std::ranges::for_each(model.graphs[body].nodes, redirect);
  };
  std::ranges::for_each(order, redirect);
  for (const NodeId node : settling_) {
    ValueId& input = model.edges[model.nodes[node].inputs.first];
    if (const auto found = stand_ins_.find(input); found != stand_ins_.end()) input = found->second;
    order.push_back(node);
  }
}

void add_batch(Draft& draft, const analysis::Study& study, const std::map<ValueId, int>& inputs,
               const std::map<ValueId, Placement>& outputs, bool repeats_constants) {
  const graph::Model& model = study.model();
  const infer::Traversal traversal(model, &study.inference());
  std::vector<ValueId> roots;
  roots.reserve(inputs.size());
  for (const auto& [input, axis] : inputs) roots.push_back(input);
  BatchedModel all{.draft = draft,
                   .inference = study.inference(),
                   .traversal = traversal,
                   .scope = traversal.main_scope(),
                   .kinships = infer::kinships_of(model, study.options()),
                   .batch = {inputs.begin()->first, inputs.begin()->second},
                   .varies = dependents_of(model, roots),
                   .places = std::vector<std::optional<Placement>>(model.values.size()),
                   .sources = std::vector<ValueId>(model.values.size())};
  std::iota(all.sources.begin(), all.sources.end(), 0);
  for (const auto& [input, axis] : inputs) all.places[input] = {axis};
  Batcher batcher(all, graph::main_graph);
  batcher.rewrite_nodes();
  for (std::size_t i = 0; i < study.graph().outputs.size(); ++i) {
    const ValueId output = study.graph().outputs[i];
    const infer::Value& value = study.inference().values[output];
    if (value.kind != graph::TypeKind::tensor) {
      if (!all.places[output] || all.places[output]->outer.is(1)) continue;
      refuse(model, model.values[output].producer,
             "gives a sequence in which the samples would take turns");
    }
    const bool is_repeated = repeats_constants && value.has_rank && value.shape.at(0).is(1) &&
                             model.values[output].producer != none;
    if (!all.places[output] && !is_repeated) continue;
    const auto given = outputs.find(output);
    batcher.settle_output(i,
                          given != outputs.end() ? given->second : batcher.natural_place(output));
  }
  batcher.finish();
}

}  // namespace dimwise::rewrite
