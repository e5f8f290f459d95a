#include "rewrite/hazards_of_optimizer.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "infer/rules/optimizer_faults.hpp"
#include "rewrite/editor/emitter.hpp"
#include "rewrite/failures.hpp"

namespace dimwise::rewrite {
namespace {

using analysis::Study;
using graph::Model;
using infer::has_size;
using infer::InferredNode;
using sym::Expr;

/// Where a Concat gives a Reshape its target, the optimizer writes 0 for each size that it sees to
/// be the input's, and -1 for the last computed one. That demands less, and fails beside a 0.
bool loses_a_size(const InferredNode& it, bool is_unproved,
                  const std::vector<std::uint32_t>& readers, bool is_folded) {
  const Model& model = it.model();
  const NodeId node = it.id;
  const ValueId target = standard_op(model, node) == "Reshape" ? input_of(model, node, 1) : none;
  const NodeId concat = target == none ? none : model.values[target].producer;
  if (concat == none || readers[target] != 1 || !has_trait(model, concat, infer::joins_inputs))
    return false;
  const infer::Shape& from = it.input(0).shape;
  std::vector<std::size_t> computed;
  bool is_news = is_folded;
  std::size_t axis = 0;
  for (const ValueId piece : inputs_of(model, concat)) {
    if (const auto sizes = it.constants_of(piece)) {
      if (has_size(*sizes, -1)) return false;
      is_news |= !is_literal(model, piece);
      axis += sizes->size();
      continue;
    }
    if (it.value(piece).elements.size() != 1) return false;
    const bool is_picked = infer::is_picked_from_a_shape(model, piece);
    const bool is_copy =
        is_picked && axis < from.size() && sym::proves(it.value(piece).elements[0] == from[axis]);
    is_news |= is_copy || !is_picked;
    if (!is_copy) computed.push_back(axis);
    ++axis;
  }
  // It may not see that a size is a number.
  const auto is_filled = [](Expr size) { return sym::proves(size >= 1); };
  if (computed.empty()) return is_news && !std::ranges::all_of(it.output().shape, is_filled);
  if (computed.size() != 1 || !is_news) return false;
  const ValueId output = outputs_of(model, node)[0];
  if (is_unproved || output == none) return true;
  infer::Shape others = it.output().shape;
  if (computed[0] < others.size()) others[computed[0]] = 1;
  return !std::ranges::all_of(others, is_filled);
}

/// The optimizer makes a Slice of it, which clamps where the Gather fails or counts from the end.
bool gathers_a_range(const Model& model, NodeId node, const std::vector<std::uint32_t>& readers) {
  if (node >= model.nodes.size() || standard_op(model, node) != "Gather") return false;
  const ValueId indices = input_of(model, node, 1);
  const NodeId range = indices == none ? none : model.values[indices].producer;
  return range != none && readers[indices] == 1 && standard_op(model, range) == "Range";
}

bool expands_to_nothing(const InferredNode& it) {
  const auto target = standard_op(it.model(), it.id) == "Expand" ? it.constants(1) : std::nullopt;
  return target && has_size(*target, 0);
}

/// The optimizer makes `y / x` of `1 / x * y`, in integers too.
bool divides_one(const InferredNode& node) {
  if (standard_op(node.model(), node.id) != "Div" || !is_integer(node.input(0).dtype)) return false;
  const auto dividend = node.constants(0);
  return dividend && dividend->size() == 1 && has_size(*dividend, 1) && !node.constants(1);
}

/// Finds the nodes that may fail, and that would go with the static Shapes which alone need them.
class LostFailures {
 public:
  LostFailures(const Study& study, std::vector<bool> is_static, std::vector<Hazard>& hazards)
      : model_(study.model()),
        fates_(study.inference().fates),
        is_static_(std::move(is_static)),
        readers_(reader_counts(model_)),
        first_readers_(readers_),
        is_visited_(model_.graphs.size()),
        may_fail_(model_.nodes.size()),
        hazards_(hazards) {
    for_each_node(model_, study.inference(), [&](const InferredNode& node) {
      if (node.value(first_output(model_, node.id)).kind != graph::TypeKind::tensor) return;
      const auto value_of = std::bind_front(&InferredNode::value, &node);
      if (may_fail(model_, study.inference(), node.id, value_of)) may_fail_[node.id] = true;
    });
  }

  void visit(GraphId graph) {
    if (is_visited_[graph]) return;
    is_visited_[graph] = true;
    for (const NodeId node : model_.graphs[graph].nodes | std::views::reverse) {
      const auto bodies = bodies_of(model_, node);
      const bool is_decided = std::ranges::any_of(
          bodies, [this](GraphId id) { return fates_[id] == infer::Fate::never_entered; });
      for (const GraphId body : bodies) {
        visit(body);
        if (is_decided) forget_captures(body);
      }
      const graph::FunctionId function = model_.operators[model_.nodes[node].op].function;
      if (function != none) visit(model_.functions[function].body);
      const bool goes = is_static_[node] || loses_its_readers(node) || is_unread_copy(node);
      if (goes && may_fail_[node]) {
        hazards_.push_back({node, {}, "may fail, and the optimizer would remove it"});
        continue;
      }
      const auto inputs = inputs_of(model_, node);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] != none && (goes || is_unread_by(function, i))) --readers_[inputs[i]];
      }
    }
  }

 private:
  /// The optimizer inlines an If that it can decide, and drops what it then finds unread.
  void forget_captures(GraphId body) {
    for (const NodeId node : model_.graphs[body].nodes) {
      for (const ValueId input : inputs_of(model_, node)) {
        if (input != none && model_.values[input].graph != body && readers_[input] != 0)
          --readers_[input];
      }
    }
  }

  [[nodiscard]] bool loses_its_readers(NodeId node) const {
    const auto outputs = outputs_of(model_, node);
    return std::ranges::any_of(outputs,
                               [&](ValueId id) { return id != none && first_readers_[id] != 0; }) &&
           std::ranges::none_of(outputs,
                                [&](ValueId id) { return id != none && readers_[id] != 0; });
  }

  [[nodiscard]] bool is_unread_copy(NodeId node) const {
    const ValueId output = first_output(model_, node);
    return has_trait(model_, node, infer::is_identity) && output != none && readers_[output] == 0;
  }

  [[nodiscard]] bool is_unread_by(graph::FunctionId function, std::size_t input) const {
    if (function == none) return false;
    const std::vector<ValueId>& formals = model_.graphs[model_.functions[function].body].inputs;
    return input < formals.size() && readers_[formals[input]] == 0;
  }

  const Model& model_;
  // By NodeId, ValueId or GraphId.
  const std::vector<infer::Fate>& fates_;
  std::vector<bool> is_static_;
  std::vector<std::uint32_t> readers_;
  std::vector<std::uint32_t> first_readers_;
  std::vector<bool> is_visited_;
  std::vector<bool> may_fail_;
  std::vector<Hazard>& hazards_;
};

}  // namespace

std::vector<bool> static_shapes(const Study& study) {
  const Model& model = study.model();
  std::vector<bool> is_static(model.nodes.size());
  for_each_node(model, study.inference(), [&](const InferredNode& node) {
    if (standard_op(model, node.id) == "Shape" && !is_safeguard(model, node.id) &&
        node.constants_of(first_output(model, node.id)))
      is_static[node.id] = true;
  });
  return is_static;
}

std::vector<Hazard> hazards_of_optimizer(const Study& study, const Model& original,
                                         bool is_folded) {
  const Model& model = study.model();
  const sym::FactScope scope;
  analysis::learn_all(study.conditions());
  const std::vector<std::uint32_t> readers = reader_counts(model, true);
  const std::vector<std::uint32_t> first_readers = reader_counts(original);
  std::vector<Hazard> hazards;
  for_each_node(model, study.inference(), [&](const InferredNode& it) {
    const NodeId node = it.id;
    if (expands_to_nothing(it)) {
      hazards.push_back(
          {node, {1}, "expands to a size of 0, which the optimizer takes for no change"});
    } else if (divides_one(it)) {
      hazards.push_back({node, {0}, "divides 1, which the optimizer would do without rounding"});
    } else if (loses_a_size(it, study.inference().is_unproved[node], readers, is_folded)) {
      hazards.push_back(
          {node, {1}, "has one computed size, which the optimizer would replace by -1", true});
    } else if (gathers_a_range(model, node, readers) &&
               ((is_folded && study.inference().is_unproved[node]) ||
                !gathers_a_range(original, node, first_readers))) {
      hazards.push_back({node, {1}, "reads a Range, which the optimizer would clamp", true});
    }
  });
  std::vector<bool> is_static = static_shapes(study);
  if (std::ranges::count(is_static, true) != 0) {
    LostFailures(study, std::move(is_static), hazards).visit(graph::main_graph);
  }
  return hazards;
}

}  // namespace dimwise::rewrite
