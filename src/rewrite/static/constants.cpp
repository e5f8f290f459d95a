#include "rewrite/static/constants.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "graph/tensor.hpp"
#include "infer/rules/constants/evaluate.hpp"

namespace dimwise::rewrite {
namespace {

using infer::constants::Array;

/// All that is computed is held at once.
constexpr std::int64_t most_held_bytes = std::int64_t{1} << 30;

class ConstantFolder {
 public:
  ConstantFolder(Draft& draft, const analysis::Study& study, std::int64_t most_bytes)
      : draft_(draft),
        model_(study.model()),
        inference_(study.inference()),
        kinships_(infer::kinships_of(model_, study.options())),
        most_bytes_(std::min(most_bytes, most_held_bytes)) {}

  Computed run() && {
    compute(graph::main_graph);
    replace(graph::main_graph);
    for (ValueId& edge : draft_.model().edges) {
      if (const auto found = weights_.find(edge); found != weights_.end()) edge = found->second;
    }
    return std::move(result_);
  }

 private:
  /// Later demands override earlier ones.
  enum class Need : std::uint8_t { nothing, its_value, its_node };

  const Array* lookup(ValueId id) {
    if (const auto found = arrays_.find(id); found != arrays_.end()) return &found->second;
    const graph::TensorId tensor = inference_.values[id].constant;
    if (!is_literal(model_, id)) return nullptr;
    auto array =
        tensor != none ? Array::of(model_.tensors[tensor]) : Array::of(inference_.values[id]);
    if (!array) return nullptr;
    held_bytes_ += std::ssize(array->bytes());
    return &arrays_.emplace(id, std::move(*array)).first->second;
  }

  [[nodiscard]] bool is_computed(ValueId id) const {
    return id != none && model_.values[id].producer != none &&
           is_computed_[model_.values[id].producer];
  }

  [[nodiscard]] bool reads_only_constants(NodeId node) const {
    const auto inputs = inputs_of(model_, node);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != none && !is_computed(inputs[i]) && !is_literal(model_, inputs[i]) &&
          infer::constants::reads_elements(*kinships_[model_.nodes[node].op], i))
        return false;
    }
    return !inputs.empty() && bodies_of(model_, node).empty();
  }

  /// Such a node stays before whatever reads it at run time: it is how a file states a quantized
  /// weight.
  [[nodiscard]] bool dequantizes(NodeId node) const {
    return kinships_[model_.nodes[node].op]->habit == infer::Habit::dequantizes;
  }

  void compute(GraphId graph) {
    for (const NodeId node : model_.graphs[graph].nodes) {
      for (const GraphId body : bodies_of(model_, node)) {
        if (inference_.fates[body] == infer::Fate::may_run) compute(body);
      }
      if (!reads_only_constants(node) || has_trait(model_, node, infer::is_random) ||
          (dequantizes(node) && !is_computed(input_of(model_, node, 0))))
        continue;
      const std::int64_t room = std::min(most_bytes_, most_held_bytes - held_bytes_);
      auto results = infer::constants::evaluate(
          {traversal_, scope_, node}, *kinships_[model_.nodes[node].op],
          [this](ValueId id) { return lookup(id); }, room);
      if (!results) {
        result_.left.push_back({node, is_larger(node, room) ? Computed::Left::Why::too_large
                                                            : Computed::Left::Why::not_computed});
        continue;
      }
      is_computed_[node] = true;
      for (std::size_t i = 0; i < results->size(); ++i) {
        held_bytes_ += std::ssize((*results)[i].bytes());
        arrays_.emplace(outputs_of(model_, node)[i], std::move((*results)[i]));
      }
    }
  }

  [[nodiscard]] bool is_larger(NodeId node, std::int64_t bytes) const {
    return std::ranges::any_of(outputs_of(model_, node), [&](ValueId id) {
      return id != none && sym::proves(inference_.values[id].shape.count() *
                                           (dtype_bits(inference_.values[id].dtype) / 8) >
                                       bytes);
    });
  }

  /// What a runtime's rounding decides must come from that runtime's own numbers, from the first
  /// that is not exact.
  void need(ValueId id, bool must_be_exact) {
    if (!is_computed(id)) return;
    const Array& array = arrays_.at(id);
    const bool will_do = !dequantizes(model_.values[id].producer) &&
                         (must_be_exact ? array.is_exact() : array.is_decided());
    needs_[id] = std::max(needs_[id], will_do ? Need::its_value : Need::its_node);
  }

  /// Says whether the node stays.
  bool settle(NodeId node) {
    const auto outputs = outputs_of(model_, node);
    const auto is_needed = [&](ValueId id) { return needs_[id] == Need::its_node; };
    if (is_computed_[node] && std::ranges::none_of(outputs, is_needed)) return false;
    const bool is_constant = reads_only_constants(node);
    bool reads_undecided = false;
    for (const ValueId input : inputs_of(model_, node)) {
      need(input, is_constant);
      reads_undecided |= is_computed(input) && !arrays_.at(input).is_decided();
    }
    if (is_computed_[node] && !reads_undecided && !arrays_.at(outputs[0]).is_decided())
      result_.left.push_back({node, Computed::Left::Why::undecided});
    return true;
  }

  void replace(GraphId id) {
    const graph::Graph& graph = model_.graphs[id];
    for (const ValueId output : graph.outputs) need(output, false);
    std::vector<NodeId> kept;
    for (const NodeId node : std::views::reverse(graph.nodes)) {
      for (const GraphId body : bodies_of(model_, node)) replace(body);
      if (settle(node)) {
        kept.push_back(node);
        continue;
      }
      result_.has_changed = true;
      for (const ValueId output : outputs_of(model_, node)) {
        if (needs_[output] == Need::nothing) continue;
        const Array& array = arrays_.at(output);
        result_.is_approximate |= !array.is_exact();
        if (std::ranges::count(graph.outputs, output) == 0) {
          weights_[output] = add_weight(draft_, id, array);
          continue;
        }
        const graph::Attribute value{
            .name = "value",
            .kind = graph::AttributeKind::tensor,
            .integer = draft_.add_tensor(array.dtype(), array.dims(), array.bytes())};
        kept.push_back(
            draft_.add_node(ops::constant, opset_of(model_, id), {}, output, {&value, 1}));
      }
    }
    draft_.model().graphs[id].nodes.assign(kept.rbegin(), kept.rend());
  }

  Draft& draft_;
  const graph::Model& model_;
  const infer::Inference& inference_;
  infer::Traversal traversal_{model_, &inference_};
  infer::Scope scope_ = traversal_.main_scope();
  std::vector<const infer::Kinship*> kinships_;
  std::int64_t most_bytes_;
  std::int64_t held_bytes_ = 0;
  std::map<ValueId, Array> arrays_;
  /// By NodeId.
  std::vector<bool> is_computed_ = std::vector<bool>(model_.nodes.size());
  /// By ValueId.
  std::vector<Need> needs_ = std::vector<Need>(model_.values.size());
  std::map<ValueId, ValueId> weights_;
  Computed result_;
};

}  // namespace

Computed compute_constants(Draft& draft, const analysis::Study& study, std::int64_t most_bytes) {
  return ConstantFolder(draft, study, most_bytes).run();
}

ValueId add_weight(Draft& draft, GraphId graph, const Array& array) {
  const ValueId weight = draft.add_value(graph);
  draft.model().values[weight].initializer =
      draft.add_tensor(array.dtype(), array.dims(), array.bytes());
  draft.model().graphs[graph].initializers.push_back(weight);
  return weight;
}

}  // namespace dimwise::rewrite
