// Nodes that get the batch on a new first axis.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "rewrite/free/batcher.hpp"

namespace dimwise::rewrite {
namespace {

using infer::Family;

Shape padded(const Shape& shape, int rank) {
  return Shape(static_cast<std::size_t>(std::max(rank - shape.rank(), 0)), 1).times(shape);
}

Dims counting(int first, int last) {
  Dims numbers(static_cast<std::size_t>(last - first));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Dims joined(std::initializer_list<Dims> parts) {
  Dims all;
  for (const Dims& part : parts) all.append(part);
  return all;
}

bool broadcasts_its_inputs(Family family) {
  return family == Family::elementwise || family == Family::cast_like ||
         family == Family::from_axis;
}

}  // namespace

bool Batcher::can_stack(const Node& node, const infer::MappedAxes& axes) const {
  const infer::Kinship& kinship = *all_.kinships[node.node().op];
  for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
    const bool may_vary = kinship.is_data(i) || axes.family() == Family::cast_like;
    if (is_placed(node.input_id(i)) && !may_vary) return false;
    // The items of a container cannot be moved.
    const bool is_stacked =
        is_placed(node.input_id(i)) && all_.places[node.input_id(i)].value().is(stacked);
    if (node.has_input(i) && node.input(i).kind != graph::TypeKind::tensor && !is_stacked &&
        !infer::is_empty_sequence(node.input(i)))
      return false;
  }
  if (!axes.named()) return false;
  const bool is_standard = node.op().domain.empty();
  switch (axes.family()) {
    case Family::from_axis:
      return is_placed(node.input_id(0)) && !is_placed(node.input_id(1)) &&
             !is_placed(node.input_id(2));
    case Family::quantize: return node.shape(1).rank() <= 1;
    case Family::leading: return is_standard;
    case Family::matmul: return node.node().inputs.count == 2 && is_standard;
    case Family::gather:
    case Family::gather_nd: return is_standard;
    case Family::items:
    case Family::to_items:
    case Family::from_items:
    case Family::one_hot:
    case Family::elementwise:
    case Family::cast_like:
    case Family::transpose:
    case Family::expand:
    case Family::tile:
    case Family::pad:
    case Family::slice:
    case Family::split:
    case Family::concat:
    case Family::along_axis:
    case Family::reduce:
    case Family::arg_reduce:
    case Family::gather_elements:
    case Family::scatter_nd:
    case Family::einsum: return true;
    default: return false;
  }
}

void Batcher::stack(const Node& node, const infer::MappedAxes& axes) {
  const Family family = axes.family();
  if (family == Family::matmul) return stack_product(node);
  if (family == Family::gather && is_placed(node.input_id(1)))
    return stack_gather(node, axes.named().value().front());
  for (const ValueId output : node.model().outputs_of(node.node())) {
    if (output != none) all_.places[output] = stacked;
  }
  const ValueId output = first_output(node.model(), node.id);
  const bool aligns = broadcasts_its_inputs(family) || family == Family::expand;
  const infer::Kinship& kinship = *all_.kinships[node.node().op];
  const bool may_share = (aligns && kinship.habit != infer::Habit::keeps_first_shape) ||
                         family == Family::einsum || family == Family::gather;
  for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
    const ValueId id = node.input_id(i);
    if (id == none || !kinship.is_data(i) || infer::is_empty_sequence(node.input(i)) ||
        (may_share && !is_placed(id)))
      continue;
    draft_.set_input(
        node.id, i, moved(id, stacked, padded(shape_of(id), aligns ? shape_of(output).rank() : 0)));
  }
  if (family == Family::expand) {
    emit_.restate_expansion(node.id,
                            with_batch(padded(node.shape(0), shape_of(output).rank()), stacked),
                            actual(output));
  } else if (family == Family::einsum) {
    stack_einsum(node, axes);
  } else if (family == Family::gather_nd || family == Family::scatter_nd) {
    stack_coordinates(node, family);
  } else {
    shift_axes(node, axes);
  }
  emit_.keep(node.id);
}

void Batcher::shift_axes(const Node& node, const infer::MappedAxes& axes) {
  Dims shifted;
  for (const int axis : axes.named().value()) shifted.push_back(axis + 1);
  const auto set_list = [&](std::size_t input, bool is_input) {
    if (is_input) return draft_.set_input(node.id, input, emit_.numbers(shifted));
    draft_.set_attribute(node.id, draft_.list_attribute("axes", shifted));
  };
  const auto listed = [&](std::string_view name) {
    const auto list = graph::Model::view(node.model().integers, node.attribute(name)->list);
    return Dims(list.begin(), list.end());
  };
  const int rank = node.shape(0).rank();
  switch (axes.family()) {
    case Family::transpose: {
      Dims order{0};
      for (int axis = 0; axis < rank; ++axis)
        order.push_back(axes.at(axis).value().inputs[0].axis + 1);
      return draft_.set_attribute(node.id, draft_.list_attribute("perm", order));
    }
    case Family::tile:
      return draft_.set_input(node.id, 1, emit_.concat({emit_.numbers({1}), node.input_id(1)}));
    case Family::pad: {
      if (node.has_input(3)) return set_list(3, true);
      if (!node.has_input(1)) {
        Dims pads = listed("pads");
        pads.insert(pads.begin() + rank, 0);
        return draft_.set_attribute(node.id, draft_.list_attribute("pads", joined({{0}, pads})));
      }
      const std::int64_t zero = 2 * std::int64_t{rank};
      const ValueId order =
          emit_.numbers(joined({{zero}, counting(0, rank), {zero}, counting(rank, 2 * rank)}));
      return draft_.set_input(
          node.id, 1,
          emit_.node(ops::gather, {emit_.concat({node.input_id(1), emit_.numbers({0})}), order}));
    }
    case Family::slice:
      if (!node.has_input(1)) return set_list(3, false);
      return draft_.set_input(node.id, 3,
                              node.input(1).dtype == DType::int64
                                  ? emit_.numbers(shifted)
                                  : emit_.cast(emit_.numbers(shifted), node.input(1).dtype));
    case Family::reduce: {
      const bool takes_input = node.op().opset >= (node.op().name == ops::reduce_sum ? 13 : 18);
      if (!shifted.empty()) return set_list(1, takes_input);
      // Of a scalar. No axes would now mean the batch's, so it gets an axis of its own to reduce.
      if (node.integer("noop_with_empty_axes") != 0) return;
      draft_.set_input(node.id, 0, moved(node.input_id(0), stacked, {1}));
      draft_.set_attribute(node.id, integer_attribute("keepdims", 0));
      shifted = {1};
      return set_list(1, takes_input);
    }
    default:
      if (shifted.empty() || (axes.family() == Family::quantize && node.shape(1).count().is(1)))
        return;
      if (axes.habit() == infer::Habit::lists_axes) return set_list(0, false);
      if (axes.habit() == infer::Habit::takes_axis_as_input)
        return draft_.set_input(node.id, 1, emit_.scalar({{shifted[0]}}));
      draft_.set_attribute(node.id, integer_attribute("axis", shifted[0]));
  }
}

void Batcher::stack_product(const Node& node) {
  const ValueId output = first_output(node.model(), node.id);
  std::array<Shape, 2> shapes{node.shape(0), node.shape(1)};
  const bool has_vector = shapes[0].rank() == 1 || shapes[1].rank() == 1;
  const auto rows = std::max(shapes[0].rank(), 2);
  if (shapes[1].rank() == 1) shapes[1].push_back(1);
  const int rank = std::max(rows, shapes[1].rank());
  Inputs operands;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const ValueId id = node.input_id(i);
    // A vector on the right becomes a column, so it is no mere padding of the shape.
    const bool is_column = i == 1 && node.shape(1).rank() == 1;
    const Shape as = padded(shapes[i], rank);
    operands.push_back(!is_placed(id) ? id
                       : is_column
                           ? emit_.reshape(moved(id, stacked), with_batch(node.shape(1), stacked),
                                           with_batch(as, stacked))
                           : moved(id, stacked, as));
  }
  all_.places[output] = stacked;
  if (!has_vector) {
    draft_.set_inputs(node.id, operands);
    return emit_.keep(node.id);
  }
  emit_.reshape(emit_.node(node.op().name, operands), {}, actual(output), output);
}

void Batcher::stack_einsum(const Node& node, const infer::MappedAxes& axes) {
  const infer::Labels labels = axes.labels();
  std::map<int, char> letters;
  const auto term = [&](const infer::Axes& own, bool has_batch) {
    constexpr std::string_view alphabet = "bcdefghijklmnopqrstuvwxyz";
    std::string text = has_batch ? "a" : "";
    for (const int label : own) {
      if (letters.size() == alphabet.size()) emit_.refuse("has no letter left for the batch");
      text += letters.try_emplace(label, alphabet[letters.size()]).first->second;
    }
    return text;
  };
  std::vector<std::string> terms;
  terms.reserve(labels.inputs.size());
  for (std::size_t i = 0; i < labels.inputs.size(); ++i)
    terms.push_back(term(labels.inputs[i], is_placed(node.input_id(i))));
  const std::string equation =
      fmt::format("{}->{}", fmt::join(terms, ","), term(labels.output, true));
  draft_.set_attribute(
      node.id,
      {.name = "equation", .kind = graph::AttributeKind::text, .text = draft_.keep(equation)});
}

void Batcher::stack_gather(const Node& node, int axis) {
  const ValueId output = first_output(node.model(), node.id);
  const Shape data = node.shape(0);
  const Shape indices = node.shape(1);
  const ValueId chosen = moved(node.input_id(1), stacked);
  if (!is_placed(node.input_id(0))) {
    const ValueId picked =
        emit_.node(ops::gather, {node.input_id(0), chosen}, {integer_attribute("axis", axis)});
    if (axis != 0) return yield(output, picked, {}, data.slice(0, axis).count());
    all_.places[output] = stacked;
    emit_.node(ops::identity, {picked}, {}, output);
    return;
  }
  // Offsets into the whole batch would let an index out of range read another sample.
  constexpr int opset_with_batch_dims = 12;
  emit_.require_opset(opset_with_batch_dims);
  const ValueId table = emit_.transpose(
      moved(node.input_id(0), stacked),
      joined({{0, axis + 1}, counting(1, axis + 1), counting(axis + 2, data.rank() + 1)}));
  const ValueId rows =
      emit_.reshape(chosen, with_batch(indices, stacked), with_batch(indices.times({1}), stacked));
  const ValueId picked = emit_.node(ops::gather_nd, {table, emit_.cast(rows, DType::int64)},
                                    {integer_attribute("batch_dims", 1)});
  const int after = indices.rank() + 1;
  const Dims order = joined({{0},
                             counting(after, after + axis),
                             counting(1, after),
                             counting(after + axis, shape_of(output).rank() + 1)});
  all_.places[output] = stacked;
  emit_.node(ops::identity, {emit_.transpose(picked, order)}, {}, output);
}

void Batcher::stack_coordinates(const Node& node, Family family) {
  if (family == Family::gather_nd) {
    constexpr int opset_with_batch_dims = 12;
    emit_.require_opset(opset_with_batch_dims);
    return draft_.set_attribute(node.id,
                                integer_attribute("batch_dims", node.integer("batch_dims") + 1));
  }
  Batched column = with_batch(node.shape(1), stacked);
  column.shape.back() = 1;
  const ValueId samples =
      emit_.reshape(emit_.range({{1}, 0}), {}, {Shape(column.shape.size(), 1), 0});
  const ValueId numbers = emit_.node(ops::expand, {samples, emit_.list(column)});
  draft_.set_input(
      node.id, 1,
      emit_.concat({numbers, moved(node.input_id(1), stacked)}, column.shape.rank() - 1));
}

}  // namespace dimwise::rewrite
