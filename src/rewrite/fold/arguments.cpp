#include "rewrite/fold/arguments.hpp"

#include <algorithm>

#include "dimwise/core/checked.hpp"
#include "rewrite/editor/emitter.hpp"

namespace dimwise::rewrite::folding {
namespace {

using infer::Shape;

bool is_at_least(Expr size, Expr least) {
  if (!size.known() || !least.known()) return false;
  const Expr simpler = sym::simplify(size);
  return sym::proves(simpler >= sym::simplify(least));
}

bool all_known(const Elements& elements) { return std::ranges::all_of(elements, &Expr::known); }

/// Whether this input is left out, or is a constant whose elements all pass the test.
template <class Test>
bool all_of_input(const Knowledge& knowledge, NodeId node, std::size_t index, const Test& test) {
  const ValueId input = input_of(knowledge.model(), node, index);
  if (input == none) return true;
  const Table* const table = knowledge.constant_of(input);
  return table != nullptr &&
         std::ranges::all_of(table->elements, [&](Expr element) { return test(*element.value()); });
}

bool slices_forward(const Knowledge& knowledge, NodeId node) {
  return all_of_input(knowledge, node, 4, [](std::int64_t step) { return step > 0; });
}

bool keeps_order_of_axes(const graph::Model& model, NodeId node) {
  const graph::Attribute* const order = attribute_of(model, node, "perm");
  return order != nullptr && !order->is_reference && order->list.count != 0 &&
         std::ranges::is_sorted(graph::Model::view(model.integers, order->list));
}

std::vector<Elements> reshape_targets(const Shape& from, const Shape& to) {
  // Each size as itself, and as a 0 that copies it. One that may be 0 cannot be spelt out, unless
  // what a 0 would copy is 0 then too.
  Elements spelt;
  Elements copied;
  int may_be_empty = 0;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const Expr size = canonical(to[axis]);
    const bool is_filled = is_at_least(size, 1);
    may_be_empty += is_filled ? 0 : 1;
    const bool has_source = axis < from.rank() && size.known() && from[axis].known();
    const bool is_copy =
        has_source && !(is_filled && size.is_constant()) && are_equal(from[axis], size);
    const bool is_safe =
        is_filled || is_copy || (has_source && sym::proves(size != 0 || from[axis] == 0));
    spelt.push_back(is_safe ? size : Expr::unknown());
    copied.push_back(is_copy ? 0 : spelt.back());
  }
  std::vector<Elements> targets{copied, spelt};
  // ONNX Runtime's optimizer turns a lone computed size into -1, even beside one that may be 0.
  std::erase_if(targets, [&](const Elements& target) {
    const auto is_computed = [](Expr size) { return !size.is_constant(); };
    if (std::ranges::count_if(target, is_computed) != 1) return false;
    const std::ptrdiff_t axis = std::ranges::find_if(target, is_computed) - target.begin();
    return may_be_empty != (is_at_least(to[axis], 1) ? 0 : 1);
  });
  // A -1 is settled only beside sizes that are not 0.
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (copied[axis].is_constant() || may_be_empty != (is_at_least(to[axis], 1) ? 0 : 1)) continue;
    for (Elements target : {copied, spelt}) {
      target[axis] = -1;
      targets.push_back(std::move(target));
    }
  }
  return targets;
}

std::vector<Elements> expand_targets(const Shape& from, const Shape& to) {
  const int added = to.rank() - from.rank();
  Elements spelt;
  Elements grown;
  for (int axis = 0; axis < to.rank(); ++axis) {
    spelt.push_back(canonical(to[axis]));
    grown.push_back(axis >= added && are_equal(from[axis - added], to[axis]) ? 1 : spelt.back());
  }
  std::vector<Elements> targets{grown, spelt};
  while (added <= 0 && grown.size() > 1 && grown.front().is(1)) {
    grown.erase(grown.begin());
    spelt.erase(spelt.begin());
  }
  if (grown.size() != to.size()) targets.insert(targets.end(), {grown, spelt});
  return targets;
}

/// A bound of a forward slice as a constant that counts from the end, where it can be one.
Expr from_the_end(Expr bound, Expr size) {
  if (bound.is_constant()) return bound;
  if (is_at_least(bound, size)) return detail::int64_max;
  const Expr distance = canonical(bound - size);
  return distance.value().value_or(0) < 0 && is_at_least(bound, 0) ? distance : bound;
}

std::vector<Elements> slice_bounds(const Knowledge& knowledge, NodeId node, const Shape& shape,
                                   ValueId bounds) {
  const infer::Value& given = knowledge.of(bounds);
  const ValueId listed = input_of(knowledge.model(), node, 3);
  const Table* const axes = knowledge.constant_of(listed);
  if (given.dtype != DType::int64 || !given.has_elements || !slices_forward(knowledge, node) ||
      (listed != none && (axes == nullptr || axes->elements.size() != given.elements.size()))) {
    return {};
  }
  Elements result;
  for (const Expr bound : given.elements) {
    std::int64_t axis = std::ssize(result);
    if (axes != nullptr) axis = *axes->elements[axis].value();
    if (axis < -shape.rank() || axis >= shape.rank()) return {};
    result.push_back(from_the_end(canonical(bound), shape[axis < 0 ? axis + shape.rank() : axis]));
  }
  return {result};
}

bool is_filled_with_zeros(const Knowledge& knowledge, ValueId value) {
  constexpr int longest_chain = 8;
  const graph::Model& model = knowledge.model();
  for (int step = 0; step < longest_chain && value != none && !knowledge.is_opaque(value); ++step) {
    if (const Table* const table = knowledge.constant_of(value)) {
      return std::ranges::all_of(table->elements, [](Expr bits) { return bits.is(0); });
    }
    const NodeId producer = model.values[value].producer;
    if (producer == none) break;
    if (has_trait(model, producer, infer::fills_shape))
      return fills_with_plain_zeros(model, producer);
    if (!has_trait(model, producer, infer::moves_elements)) break;
    value = input_of(model, producer, 0);
  }
  return false;
}

/// Then a recurrent node demands nothing of the state, and its other sizes were checked.
bool has_the_batch_of(const Knowledge& knowledge, NodeId node, ValueId state) {
  const graph::Attribute* const layout = attribute_of(knowledge.model(), node, "layout");
  const Shape* const steps = knowledge.shape_of(input_of(knowledge.model(), node, 0));
  const Shape* const shape = knowledge.shape_of(state);
  return (layout == nullptr || (!layout->is_reference && layout->integer == 0)) &&
         steps != nullptr && shape != nullptr && steps->rank() == 3 && shape->rank() == 3 &&
         (*shape)[0].is_constant() && (*shape)[2].is_constant() &&
         are_equal((*steps)[1], (*shape)[1]);
}

/// A target that asks a Reshape for just the same, so that it also fails alike.
std::vector<Elements> same_request(const Shape& from, Elements target, bool allows_zero) {
  const bool infers = std::ranges::any_of(target, [](Expr size) { return !is_at_least(size, 0); });
  for (std::size_t axis = 0; axis < target.size(); ++axis) {
    Expr& size = target[axis] = canonical(target[axis]);
    const bool is_copy = !size.is_constant() && axis < from.size() && are_equal(from[axis], size);
    // A stand-in is read without allowzero.
    if (allows_zero && (infers || !is_copy) && !sym::proves(size != 0)) return {};
    if (is_copy) size = 0;
  }
  // ONNX Runtime's optimizer would turn a lone computed size into -1, which demands less.
  const auto is_open = [](Expr size) { return !size.is_constant() || size.is(-1); };
  const bool is_constant = std::ranges::all_of(target, &Expr::is_constant);
  if (!is_constant && std::ranges::count_if(target, is_open) == 1) return {};
  return {target};
}

}  // namespace

bool is_as_if_left_out(const Knowledge& knowledge, NodeId node, std::size_t input) {
  // Exporters compute the initial state of these from the size of the batch.
  if (input != 5 && input != 6) return false;
  const std::string_view op = standard_op(knowledge.model(), node);
  if (op != "GRU" && op != "LSTM") return false;
  const ValueId state = input_of(knowledge.model(), node, input);
  return is_filled_with_zeros(knowledge, state) && has_the_batch_of(knowledge, node, state);
}

bool is_no_op(const Knowledge& knowledge, NodeId node) {
  const graph::Model& model = knowledge.model();
  const ValueId input = input_of(model, node, 0);
  const auto outputs = outputs_of(model, node);
  if (input == none || outputs.size() != 1 || outputs[0] == none) return false;
  if (!knowledge.operators().is_modelled(node) || knowledge.is_opaque(input)) return false;
  if (knowledge.is_pinned(node) || knowledge.operators().may_fail(node)) return false;
  const infer::Value& before = knowledge.of(input);
  const infer::Value& after = knowledge.of(outputs[0]);
  const std::string_view op = standard_op(model, node);
  const auto keeps_shape = [&] {
    return before.has_rank && after.has_rank &&
           std::ranges::equal(before.shape, after.shape, are_equal);
  };
  if (has_trait(model, node, infer::is_identity)) return true;
  if (has_trait(model, node, infer::casts_elements)) {
    return before.dtype == after.dtype &&
           (is_tabular(before.dtype) || before.dtype == DType::bfloat16);
  }
  if (has_trait(model, node, infer::no_op_at_same_shape)) return keeps_shape();
  if (op == "Slice") return keeps_shape() && slices_forward(knowledge, node);
  if (has_trait(model, node, infer::joins_inputs)) return inputs_of(model, node).size() == 1;
  if (op == "Transpose") return keeps_order_of_axes(model, node);
  const auto is = [](std::int64_t wanted) {
    return [=](std::int64_t one) { return one == wanted; };
  };
  if (inputs_of(model, node).size() < 2) return false;
  if (op == "Pad") return all_of_input(knowledge, node, 1, is(0));
  // Not for floats, where -0.0 + 0.0 is 0.0 and arithmetic quiets a NaN.
  if (!is_integer(before.dtype)) return false;
  if (op == "Add" || op == "Sub") return all_of_input(knowledge, node, 1, is(0)) && keeps_shape();
  if (op == "Mul" || op == "Div") return all_of_input(knowledge, node, 1, is(1)) && keeps_shape();
  return false;
}

std::vector<Elements> stand_ins(const Knowledge& knowledge, NodeId node, std::size_t input) {
  const graph::Model& model = knowledge.model();
  const std::string_view op = standard_op(model, node);
  const bool expands = op == "Expand";
  const bool slices = op == "Slice";
  if (!(input == 1 && (expands || slices || op == "Reshape")) && !(input == 2 && slices)) return {};
  const ValueId given = input_of(model, node, input);
  if (is_safeguard(model, model.values[given].producer)) return {};
  const Shape* const from = knowledge.shape_of(input_of(model, node, 0));
  const Shape* const to = knowledge.shape_of(outputs_of(model, node).front());
  const graph::Attribute* const allowzero = attribute_of(model, node, "allowzero");
  if (from == nullptr || to == nullptr || (allowzero != nullptr && allowzero->is_reference)) {
    return {};
  }
  const infer::Value& request = knowledge.of(given);
  std::vector<Elements> found;
  if (slices) {
    found = slice_bounds(knowledge, node, *from, given);
  } else if (!knowledge.operators().may_fail(node)) {
    found = expands ? expand_targets(*from, *to) : reshape_targets(*from, *to);
  } else if (request.has_elements && request.shape.rank() == 1) {
    const Shape sizes(request.elements.begin(), request.elements.end());
    found = expands ? expand_targets(*from, sizes)
                    : same_request(*from, request.elements,
                                   allowzero != nullptr && allowzero->integer != 0);
  }
  std::erase_if(found, [](const Elements& elements) { return !all_known(elements); });
  return found;
}

}  // namespace dimwise::rewrite::folding
