#include "rewrite/free/axis_classes.hpp"

#include <algorithm>
#include <ranges>

namespace dimwise::rewrite {

using infer::Family;

std::vector<AxisGroup> groups_of(const Dims& from, const Dims& to) {
  const auto is_filled = [](std::int64_t size) { return size >= 1; };
  if (!std::ranges::all_of(from, is_filled) || !std::ranges::all_of(to, is_filled)) return {};
  std::vector<AxisGroup> groups;
  std::array<std::int64_t, 2> counts{1, 1};
  for (std::array<int, 2> next{0, 0};;) {
    const std::size_t side = counts[0] <= counts[1] ? 0 : 1;
    const Dims& sizes = side == 0 ? from : to;
    while (next[side] < std::ssize(sizes) && sizes[next[side]] == 1) ++next[side];
    if (next[side] == std::ssize(sizes)) return groups;
    if (counts[0] == counts[1]) groups.emplace_back();
    (side == 0 ? groups.back().from : groups.back().to).push_back(next[side]);
    counts[side] *= sizes[next[side]++];
  }
}

AxisClasses::AxisClasses(const analysis::Study& study) : model_(study.model()) {
  const analysis::Study::Session session(study);
  for (const infer::Value& value : study.inference().values) {
    Dims& sizes = sizes_.emplace_back();
    for (const sym::Expr size : value.shape) sizes.push_back(size.value().value_or(-1));
    firsts_.push_back(add_axes(sizes.size()));
  }
  const infer::Traversal traversal(model_, &study.inference());
  const infer::Scope scope = traversal.main_scope();
  const auto kinships = infer::kinships_of(model_, study.options());
  for (const NodeId id : study.graph().nodes) {
    const infer::InferredNode node{traversal, scope, id};
    for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
      const ValueId input = node.input_id(i);
      if (input != none && is_literal(model_, input))
        constants_[{id, i}] = add_axes(sizes_[input].size());
    }
    join(node, {node, *kinships[node.node().op]});
  }
  is_rigid_.resize(parents_.size());
  for (const NodeId id : std::views::reverse(study.graph().nodes)) {
    const infer::InferredNode node{traversal, scope, id};
    mark_rigid(node, {node, *kinships[node.node().op]});
  }
}

AxisClasses::Id AxisClasses::add_axes(std::size_t count) {
  const auto first = static_cast<Id>(parents_.size());
  for (Id id = first; id < first + count; ++id) parents_.push_back(id);
  return first;
}

AxisClasses::Id AxisClasses::root(Id id) const {
  while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
  return id;
}

AxisClasses::Id AxisClasses::of_input(NodeId node, std::size_t input, int axis) const {
  const auto constant = constants_.find({node, input});
  return constant != constants_.end() ? root(constant->second + axis)
                                      : of_value(input_of(model_, node, input), axis);
}

void AxisClasses::join(const infer::InferredNode& node, const infer::MappedAxes& axes) {
  const auto outputs = outputs_of(model_, node.id);
  const auto link = [&](std::size_t input, int from, std::size_t output, int to) {
    if (!node.has_input(input) || outputs[output] == none || from < 0) return;
    const Dims& before = sizes_[node.input_id(input)];
    const Dims& after = sizes_[outputs[output]];
    if (from < std::ssize(before) && to < std::ssize(after) && before[from] > 1 &&
        before[from] == after[to])
      parents_[of_value(outputs[output], to)] = of_input(node.id, input, from);
  };
  if (outputs.empty() || !node.has_input(0)) return;
  if (is_reshape(axes.family()) && outputs[0] != none) {
    for (const auto& [from, to] : groups_of(sizes_[node.input_id(0)], sizes_[outputs[0]])) {
      if (from.size() == 1 && to.size() == 1) link(0, from[0], 0, to[0]);
    }
    return;
  }
  for (int index = 0; index < axes.count(); ++index) {
    const auto mapped = axes.at(index);
    // The size that a Slice or a Resize is given may be the input's only by chance.
    const bool is_given =
        (axes.family() == Family::slice || axes.has_sizes()) && axes.is_named(index) && index > 1;
    for (std::size_t i = 0; mapped && !is_given && i < mapped->inputs.size(); ++i) {
      for (std::size_t o = 0; o < outputs.size(); ++o)
        link(i, mapped->inputs[i].axis, o, mapped->outputs[o]);
    }
  }
  // These keep the size of an axis although they work along it.
  const graph::Attribute* const strides = node.attribute("strides");
  const bool has_steps =
      strides != nullptr && std::ranges::any_of(graph::Model::view(model_.integers, strides->list),
                                                [](std::int64_t step) { return step != 1; });
  const bool slides = has_trait(node.op(), infer::slides_a_window) && !has_steps;
  const bool keeps_shape = (axes.family() == Family::along_axis && outputs.size() == 1) ||
                           axes.family() == Family::from_axis ||
                           (axes.family() == Family::leading && node.op().domain.empty());
  for (int axis = 0; axis < node.shape(0).rank(); ++axis) {
    if (keeps_shape || (slides && axis >= 2)) link(0, axis, 0, axis);
    if (axes.family() == Family::gather_elements && node.node().inputs.count == 2)
      link(1, axis, 0, axis);
  }
}

void AxisClasses::mark_rigid(const infer::InferredNode& node, const infer::MappedAxes& axes) {
  if (!node.has_input(0)) return;
  const Dims& sizes = sizes_[node.input_id(0)];
  const bool has_weight = node.has_input(1) && is_literal(model_, node.input_id(1));
  const bool multiplies = axes.family() == Family::matmul || axes.family() == Family::gemm;
  const bool has_channels = axes.habit() == infer::Habit::has_channel_weights;
  for (int axis = 0; has_weight && axis < std::ssize(sizes); ++axis) {
    if ((multiplies && axes.combines(0, axis)) || (has_channels && axis == 1))
      is_rigid_[of_input(node.id, 0, axis)] = true;
  }
  if (!is_reshape(axes.family())) return;
  const ValueId output = first_output(model_, node.id);
  for (const auto& [from, to] : groups_of(sizes, sizes_[output])) {
    if (!std::ranges::all_of(to, [&](int axis) { return is_rigid(of_value(output, axis)); }))
      continue;
    for (const int axis : from) is_rigid_[of_input(node.id, 0, axis)] = true;
  }
}

}  // namespace dimwise::rewrite
