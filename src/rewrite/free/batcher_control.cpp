// Branches and loops that take the same course for all samples.
#include <algorithm>

#include "rewrite/free/batcher.hpp"

namespace dimwise::rewrite {

void Batcher::branch(const Node& node) {
  const auto bodies = bodies_of(node.model(), node.id);
  const auto outputs = node.model().outputs_of(node.node());
  if (is_placed(node.input_id(0))) emit_.refuse("lets each sample choose a branch");
  std::array<Batcher, 2> branches{Batcher(all_, bodies[0]), Batcher(all_, bodies[1])};
  for (Batcher& one : branches) one.rewrite_nodes();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const ValueId first = node.model().graphs[bodies[0]].outputs[i];
    const ValueId second = node.model().graphs[bodies[1]].outputs[i];
    if (outputs[i] == none || (!is_placed(first) && !is_placed(second))) continue;
    const Placement place = all_.places[is_placed(first) ? first : second].value();
    // Only a first axis fits results of different shapes.
    const bool fits_both =
        shape_of(first).is(shape_of(second)) ||
        (shape_of(first).size() == shape_of(second).size() &&
         shape_of(first).at(place.axis).is(1) && shape_of(second).at(place.axis).is(1));
    all_.places[outputs[i]] = fits_both ? place : stacked;
    for (Batcher& one : branches) one.settle_output(i, all_.places[outputs[i]].value());
  }
  for (Batcher& one : branches) one.finish();
  emit_.keep(node.id);
}

void Batcher::repeat(const Node& node, bool is_loop) {
  const GraphId id = bodies_of(node.model(), node.id)[0];
  const graph::Graph& body = node.model().graphs[id];
  const auto outputs = node.model().outputs_of(node.node());
  Batcher inner(all_, id);
  constexpr const char* has_own_length = "makes as many passes as each sample asks for";
  constexpr int opset_with_scan_axes = 9;
  if (!is_loop) emit_.require_opset(opset_with_scan_axes);
  if (is_loop && (is_placed(node.input_id(0)) || is_placed(node.input_id(1))))
    emit_.refuse(has_own_length);
  const std::size_t first = is_loop ? 2 : 0;
  const std::size_t carried =
      body.inputs.size() - (is_loop ? first : node.integer("num_scan_inputs"));

  // Values that are carried keep the batch on an axis whose size the passes cannot change.
  const auto steady_place = [&](ValueId given, ValueId seen) {
    const Placement place = natural_place(given);
    return place.axis >= 0 && shape_of(seen).at(place.axis).is(1) ? place : stacked;
  };
  Dims scanned_axes;
  for (std::size_t i = first; i < body.inputs.size(); ++i) {
    const ValueId given = node.input_id(i);
    const bool is_carried = i < first + carried;
    const int axis =
        is_carried ? 0 : node.axis_in("scan_input_axes", i - carried, shape_of(given).rank());
    if (!is_carried) scanned_axes.push_back(axis + (is_placed(given) ? 1 : 0));
    if (is_carried ? !all_.varies[body.inputs[i]] : !is_placed(given)) continue;
    const Placement place = is_carried ? steady_place(given, body.inputs[i]) : stacked;
    draft_.set_input(node.id, i, moved(given, place));
    all_.places[body.inputs[i]] = place;
  }
  inner.rewrite_nodes();
  const std::size_t skipped = is_loop ? 1 : 0;
  if (is_loop && is_placed(body.outputs[0])) emit_.refuse(has_own_length);

  Dims stacking_axes;
  std::vector<std::pair<ValueId, ValueId>> stacks;
  for (std::size_t i = 0; i + skipped < body.outputs.size(); ++i) {
    const ValueId output = i < outputs.size() ? outputs[i] : none;
    const bool varies =
        i < carried ? all_.varies[body.inputs[first + i]] : is_placed(body.outputs[skipped + i]);
    if (i >= carried && !is_loop)
      stacking_axes.push_back(
          node.axis_in("scan_output_axes", i - carried, shape_of(body.outputs[i]).rank() + 1) +
          (varies ? 1 : 0));
    if (!varies) continue;
    const Placement place = i < carried ? all_.places[body.inputs[first + i]].value() : stacked;
    inner.settle_output(skipped + i, place);
    if (output == none) continue;
    all_.places[output] = place;
    if (i < carried || !is_loop) continue;
    // A Loop stacks its passes in front of the batch.
    stacks.emplace_back(output, take_output(node, i));
  }
  inner.finish();
  if (!is_loop)
    draft_.set_attribute(node.id, draft_.list_attribute("scan_input_axes", scanned_axes));
  if (!stacking_axes.empty())
    draft_.set_attribute(node.id, draft_.list_attribute("scan_output_axes", stacking_axes));
  emit_.keep(node.id);
  for (const auto& [output, made] : stacks) {
    Dims order{1, 0};
    while (std::ssize(order) <= shape_of(output).rank()) order.push_back(std::ssize(order));
    emit_.node(ops::identity, {emit_.transpose(made, order)}, {}, output);
  }
}

void Batcher::for_each_item(const Node& node) {
  const GraphId id = bodies_of(node.model(), node.id)[0];
  const graph::Graph& body = node.model().graphs[id];
  const auto outputs = node.model().outputs_of(node.node());
  Batcher inner(all_, id);
  for (std::size_t i = 0; i < body.inputs.size(); ++i)
    all_.places[body.inputs[i]] = all_.places[node.input_id(i)];
  inner.rewrite_nodes();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != none) all_.places[outputs[i]] = all_.places[body.outputs[i]];
  }
  inner.finish();
  emit_.keep(node.id);
}

}  // namespace dimwise::rewrite
