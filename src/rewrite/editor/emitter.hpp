// Writes safeguards: the nodes that a rewrite adds to keep a model's behaviour.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

// A later rewrite knows safeguards by their names, leaves them alone and states no type for them.
using graph::safeguard_prefix;
inline constexpr std::string_view check_prefix = "dimwise check: ";

/// Of the nodes that `free` adds, which are a model's own from then on.
inline constexpr std::string_view free_prefix = "free/";

inline bool is_safeguard(std::string_view name) {
  return name.starts_with(safeguard_prefix) || name.starts_with(check_prefix);
}
inline bool is_safeguard(const graph::Model& model, NodeId node) {
  return node != none && is_safeguard(model.nodes[node].name);
}

/// Collects new nodes for one graph.
class Emitter {
 public:
  Emitter(Draft& draft, GraphId graph, std::string_view prefix = safeguard_prefix);

  [[nodiscard]] int opset() const { return opset_; }

  /// `op` must be a literal. Without an `output`, the node yields a new value.
  ValueId node(std::string_view op, const Inputs& inputs,
               std::initializer_list<graph::Attribute> attributes = {}, ValueId output = none);
  /// Lists a node that the draft has already.
  void keep(NodeId node) { nodes_.push_back(node); }
  ValueId cast(ValueId value, DType to);
  ValueId concat(const Inputs& lists, int axis = 0);
  ValueId constant(DType dtype, Dims dims, std::string bytes);
  ValueId integers(const Dims& elements);
  ValueId reals(const std::vector<double>& elements);

  /// Fails the run, under a name that states `what`, unless every element of the int64 tensor is 0.
  /// None may be negative.
  void check(ValueId breaches, std::string_view what);

  /// The same tensor, whose shape and contents ONNX Runtime cannot know before a run.
  ValueId hide(ValueId value, ValueId output = none);
  /// The same tensor, of which ONNX Runtime cannot know the size of this axis.
  ValueId hide_axis(ValueId value, int axis);

  /// Lists the nodes before all others of the graph.
  void prepend();
  /// Gives the nodes, for the caller to list.
  std::vector<NodeId> take() { return std::exchange(nodes_, {}); }

 private:
  ValueId nothing_of(ValueId value, int axis);
  ValueId empty_list(ValueId fallback);

  Draft& draft_;
  graph::Model& model_;
  GraphId graph_;
  std::string_view prefix_;
  int opset_;
  std::vector<NodeId> nodes_;
  ValueId empty_list_ = none;
};

}  // namespace dimwise::rewrite
