#include "rewrite/fold/rounding.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "infer/rules/half_kernels.hpp"

namespace dimwise::rewrite::folding {
namespace {

/// What a node that runs in float32 reads of a float16 value.
enum class Precision : std::uint8_t { rounded, wide, wide_and_returned, cast };

class Rounding {
 public:
  Rounding(const Knowledge& knowledge, const graph::Model& model, const infer::HalfKernels& kernels)
      : knowledge_(knowledge), model_(model), kernels_(kernels) {
    for (const GraphId graph : graphs_in_use(model)) {
      returned_.insert(model.graphs[graph].outputs.begin(), model.graphs[graph].outputs.end());
      for (const NodeId node : model.graphs[graph].nodes) link(node);
    }
    for (const GraphId graph : graphs_in_use(model)) {
      for (const NodeId node : model.graphs[graph].nodes) {
        if (is_widened(node) || standard_op(model, node) == "Cast") continue;
        read_as_half_.insert(inputs_of(model, node).begin(), inputs_of(model, node).end());
      }
    }
    for (const GraphId graph : graphs_in_use(model)) {
      for (const NodeId node : model.graphs[graph].nodes) follow(node);
    }
  }

  /// For each node that computes with float16: whether it is widened, and what it reads.
  [[nodiscard]] const std::map<NodeId, Dims>& readings() const { return readings_; }

  /// Adds what has a say in the node's reading: the producers of its inputs, the nodes with a
  /// kernel that are linked to those or to it, and their neighbours.
  void add_surroundings(NodeId start, std::unordered_set<NodeId>& visited,
                        std::vector<NodeId>& found) const {
    std::vector<NodeId> pending;
    if (has_half_kernel(start)) pending.push_back(start);
    for (const ValueId input : inputs_of(model_, start)) {
      if (is_half(input) && is_computed(input)) pending.push_back(model_.values[input].producer);
    }
    found.insert(found.end(), pending.begin(), pending.end());
    while (!pending.empty()) {
      const auto links = neighbours_.find(pending.back());
      pending.pop_back();
      if (links == neighbours_.end()) continue;
      for (const NodeId next : links->second) {
        found.push_back(next);
        if (has_half_kernel(next) && visited.insert(next).second) pending.push_back(next);
      }
    }
  }

 private:
  [[nodiscard]] bool has_half_kernel(NodeId node) const { return kernels_[model_.nodes[node].op]; }
  [[nodiscard]] bool is_half(ValueId value) const { return knowledge_.is_half(value); }
  [[nodiscard]] bool is_computed(ValueId value) const {
    return value != none && model_.values[value].producer != none && !is_literal(model_, value);
  }

  void link(NodeId node) {
    for (const ValueId input : inputs_of(model_, node)) {
      if (!is_half(input) || !is_computed(input)) continue;
      const NodeId producer = model_.values[input].producer;
      neighbours_[node].push_back(producer);
      if (outputs_of(model_, producer)[0] == input) neighbours_[producer].push_back(node);
    }
  }

  [[nodiscard]] bool is_widened(NodeId node) const {
    const auto inputs = inputs_of(model_, node);
    const auto outputs = outputs_of(model_, node);
    if (std::ranges::none_of(inputs, [this](ValueId id) { return is_half(id); })) return false;
    if (!has_half_kernel(node)) return true;
    const auto has_kernel_here = [&](NodeId other) {
      // A body, which has a later id, reads through its If or Loop.
      if (model_.nodes[other].graph > model_.nodes[node].graph) return true;
      return model_.nodes[other].graph == model_.nodes[node].graph && has_half_kernel(other);
    };
    const auto links = neighbours_.find(node);
    return !outputs.empty() && is_half(outputs[0]) && bodies_of(model_, node).empty() &&
           std::ranges::any_of(inputs, [this](ValueId id) { return is_computed(id); }) &&
           std::ranges::none_of(outputs, [this](ValueId id) { return returned_.contains(id); }) &&
           (links == neighbours_.end() || std::ranges::none_of(links->second, has_kernel_here));
  }

  [[nodiscard]] Precision read_by(NodeId reader, ValueId value) const {
    const auto known = precisions_.find(value);
    const bool is_near =
        known != precisions_.end() && model_.values[value].graph == model_.nodes[reader].graph;
    return is_near ? known->second : Precision::rounded;
  }

  void follow(NodeId node) {
    const bool casts = standard_op(model_, node) == "Cast";
    const ValueId first = input_of(model_, node, 0);
    const bool widens = is_widened(node);
    const bool is_cast = casts && !is_half(outputs_of(model_, node)[0]);
    const bool moves =
        has_trait(model_, node, infer::moves_elements) || (casts && !is_cast && is_half(first));
    if (!moves && !has_trait(model_, node, infer::reads_only_shape)) {
      for (const ValueId input : inputs_of(model_, node)) {
        if (!is_half(input)) continue;
        const Precision read = widens || is_cast ? read_by(node, input) : Precision::rounded;
        // Whether two casts in a row cancel depends on who else reads what they yield.
        const bool is_second_cast =
            read == Precision::cast || (is_cast && read != Precision::rounded);
        const bool is_shared = is_second_cast && read_as_half_.contains(input);
        const bool is_returned =
            is_cast && is_second_cast && returned_.contains(outputs_of(model_, node)[0]);
        readings_[node].append(Dims{static_cast<std::int64_t>(read), widens ? 1 : 0,
                                    is_shared ? 1 : 0, is_returned ? 1 : 0});
      }
    }
    Precision made = Precision::rounded;
    if (widens) made = moves ? read_by(node, first) : Precision::wide;
    if (casts && !moves) made = Precision::cast;
    for (const ValueId output : outputs_of(model_, node)) {
      if (!is_half(output)) continue;
      const bool is_returned = made == Precision::wide && returned_.contains(output);
      precisions_[output] = is_returned ? Precision::wide_and_returned : made;
    }
  }

  const Knowledge& knowledge_;
  const graph::Model& model_;
  const infer::HalfKernels& kernels_;
  std::unordered_set<ValueId> returned_;
  std::unordered_set<ValueId> read_as_half_;
  std::unordered_map<NodeId, std::vector<NodeId>> neighbours_;
  std::unordered_map<ValueId, Precision> precisions_;
  std::map<NodeId, Dims> readings_;
};

}  // namespace

std::vector<NodeId> nodes_that_round(const Knowledge& knowledge, const graph::Model& after) {
  if (!knowledge.has_halves()) return {};
  std::vector<NodeId> found;
  // A draft only adds operators, so the ids of `after` serve both models.
  for (const infer::HalfKernels& kernels : infer::half_kernels_of_each_build(after)) {
    const Rounding old(knowledge, knowledge.model(), kernels);
    const Rounding now(knowledge, after, kernels);
    std::unordered_set<NodeId> visited_before;
    std::unordered_set<NodeId> visited_after;
    for (const auto& [node, reading] : now.readings()) {
      const auto before = old.readings().find(node);
      if (before == old.readings().end() || before->second == reading) continue;
      old.add_surroundings(node, visited_before, found);
      now.add_surroundings(node, visited_after, found);
    }
  }
  return found;
}

}  // namespace dimwise::rewrite::folding
