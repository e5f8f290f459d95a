#include "rewrite/free/shape_nodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "rewrite/refusal.hpp"

namespace dimwise::rewrite {

ShapeNodes::ShapeNodes(Draft& draft, GraphId graph, const infer::Inference& inference,
                       std::optional<InputAxis> batch)
    : Emitter(draft, graph, free_prefix),
      edited_(draft),
      inference_(inference),
      batch_(batch),
      formulas_(*this, [this](sym::SymbolId id) {
        return size_of(
            std::ranges::find(inference_.input_symbols, id, &infer::InputSymbol::id)->axes.front());
      }) {}

void ShapeNodes::refuse(std::string_view why) const {
  if (current_ == none) throw Refusal({}, fmt::format("an output {}", why));
  rewrite::refuse(edited_.model(), current_, why);
}

void ShapeNodes::require_opset(int least) const {
  if (opset() < least) refuse(fmt::format("can be freed only from opset {} on", least));
}

ValueId ShapeNodes::numbers(const Dims& elements) {
  const auto [entry, is_new] = numbers_.try_emplace({elements.begin(), elements.end()});
  if (is_new) entry->second = integers(elements);
  return entry->second;
}

ValueId ShapeNodes::size_of(InputAxis axis) {
  const auto [entry, is_new] = input_sizes_.try_emplace({axis.input, axis.axis});
  if (is_new)
    entry->second = node(ops::gather, {node(ops::shape, {axis.input}), numbers({axis.axis})});
  return entry->second;
}

ValueId ShapeNodes::list(const Batched& sizes) {
  std::vector<std::int64_t> key{sizes.axis};
  for (const Expr size : sizes.shape) key.push_back(size.handle());
  if (const auto known = lists_.find(key); known != lists_.end()) return known->second;
  Inputs pieces;
  Dims run;
  for (int axis = 0; axis < sizes.shape.rank(); ++axis) {
    const Expr size = sizes.shape[axis];
    if (!size.known() || sym::depends_on_contents(size))
      refuse("has a size that does not follow from those of the inputs");
    if (size.is_constant() && axis != sizes.axis) {
      run.push_back(*size.value());
      continue;
    }
    if (!run.empty()) pieces.push_back(numbers(std::exchange(run, {})));
    if (axis != sizes.axis) {
      pieces.push_back(formulas_.of(size));
    } else {
      const ValueId batch = size_of(batch_.value());
      pieces.push_back(size.is(1) ? batch : node(ops::mul, {batch, formulas_.of(size)}));
    }
  }
  if (!run.empty() || pieces.empty()) pieces.push_back(numbers(run));
  return lists_[key] = concat(pieces);
}

ValueId ShapeNodes::scalar(const Batched& size) {
  return node(ops::reshape, {list(size), numbers({})});
}

ValueId ShapeNodes::range(const Batched& size) {
  constexpr int opset_with_range = 11;
  require_opset(opset_with_range);
  return node(ops::range, {scalar({{0}}), scalar(size), scalar({{1}})});
}

ValueId ShapeNodes::transpose(ValueId value, const Dims& order) {
  if (std::ranges::is_sorted(order)) return value;
  return node(ops::transpose, {value}, {edited_.list_attribute("perm", order)});
}

// A constant if it can be: 0 copies a size, and -1 stands for the one that is left.
ValueId ShapeNodes::target(const Batched& from, const Batched& to, bool& has_zeros) {
  Dims fixed;
  int open = 0;
  for (int axis = 0; axis < to.shape.rank(); ++axis) {
    const Expr size = to.shape[axis];
    const bool is_number = size.is_constant() && axis != to.axis && !size.is(0);
    const bool is_copy = size.is(from.shape.at(axis)) && (axis == to.axis) == (axis == from.axis);
    fixed.push_back(is_number ? *size.value() : is_copy ? 0 : -1);
    open += fixed.back() == -1 ? 1 : 0;
  }
  const auto may_be_empty = [](Expr size) { return !sym::proves(size >= 1); };
  bool is_solved = open <= 1;
  for (int axis = 0; axis < to.shape.rank() && open == 1; ++axis) {
    is_solved &= fixed[axis] == -1 || !may_be_empty(to.shape[axis]);
  }
  // Without `allowzero`, a size of 0 is taken for a copy.
  for (int axis = 0; axis < to.shape.rank() && !is_solved; ++axis) {
    has_zeros |= fixed[axis] != 0 && may_be_empty(to.shape[axis]);
  }
  constexpr int opset_with_allowzero = 14;
  if (has_zeros) require_opset(opset_with_allowzero);
  return is_solved ? numbers(fixed) : list(to);
}

ValueId ShapeNodes::reshape(ValueId value, const Batched& from, const Batched& to, ValueId output) {
  bool has_zeros = false;
  const ValueId sizes = target(from, to, has_zeros);
  if (has_zeros)
    return node(ops::reshape, {value, sizes}, {integer_attribute("allowzero", 1)}, output);
  return node(ops::reshape, {value, sizes}, {}, output);
}

void ShapeNodes::restate_reshape(NodeId node, ValueId value, const Batched& from,
                                 const Batched& to) {
  if (standard_op(edited_.model(), node) != ops::reshape) {
    reshape(value, from, to, first_output(edited_.model(), node));
    return;
  }
  bool has_zeros = false;
  edited_.set_inputs(node, {value, target(from, to, has_zeros)});
  if (has_zeros || attribute_of(edited_.model(), node, "allowzero") != nullptr)
    edited_.set_attribute(node, integer_attribute("allowzero", has_zeros ? 1 : 0));
  keep(node);
}

void ShapeNodes::restate_measure(const infer::InferredNode& node) {
  const infer::Value& result = node.output();
  if (!result.has_elements) refuse("reads a shape that is not known");
  const Batched sizes{{result.elements.begin(), result.elements.end()}};
  this->node(ops::identity, {result.shape.empty() ? scalar(sizes) : list(sizes)}, {},
             first_output(node.model(), node.id));
}

void ShapeNodes::restate_expansion(NodeId node, const Batched& from, const Batched& to) {
  Batched wanted = to;
  for (int axis = -std::min(from.shape.rank(), to.shape.rank()); axis < 0; ++axis) {
    const int own = axis + to.shape.rank();
    const bool has_batch = from.axis == axis + from.shape.rank();
    if (!from.shape.at(axis).is(to.shape[own]) || has_batch != (own == to.axis)) continue;
    wanted.shape[own] = 1;
    if (has_batch) wanted.axis = Batched::no_batch;
  }
  edited_.set_input(node, 1, list(wanted));
}

void ShapeNodes::restate_sizes(NodeId node, const SmallVector<int, 6>& axes, const Batched& to) {
  Batched listed;
  for (const int axis : axes) {
    if (axis == to.axis) listed.axis = listed.shape.rank();
    listed.shape.push_back(to.shape[axis]);
  }
  edited_.set_input(node, 3, list(listed));
}

}  // namespace dimwise::rewrite
