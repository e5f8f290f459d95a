// What may be done to a node, judging by its operator alone.
#pragma once

#include <vector>

#include "rewrite/fold/draft.hpp"

namespace dimwise::rewrite::folding {

class Operators {
 public:
  /// The model may grow meanwhile, but only by standard operators that are none of the exceptions.
  explicit Operators(const graph::Model& model);

  /// A built-in rule describes it.
  [[nodiscard]] bool is_modelled(NodeId node) const { return traits_of(node).is_modelled; }
  /// Two such nodes with the same inputs and attributes give the same, and one may serve for both.
  [[nodiscard]] bool may_merge(NodeId node) const { return traits_of(node).may_merge; }
  /// It is, or runs, an unknown operator, which may do more than yield its outputs.
  [[nodiscard]] bool may_have_effects(NodeId node) const { return has_effects(node, 0); }

 private:
  struct Traits {
    bool is_modelled = true;
    bool may_merge = true;
  };

  [[nodiscard]] Traits traits_of(NodeId node) const {
    const graph::OperatorId op = model_.nodes[node].op;
    return op < traits_.size() ? traits_[op] : Traits{};
  }
  [[nodiscard]] bool has_effects(NodeId node, int depth) const;
  [[nodiscard]] bool graph_has_effects(GraphId graph, int depth) const;

  const graph::Model& model_;
  std::vector<Traits> traits_;
  /// By GraphId, once it is known.
  mutable std::vector<std::optional<bool>> effects_;
};

/// Whether every element of this standard operator's outputs is one of its first input's.
bool moves_elements(std::string_view op);
/// Whether a ConstantOfShape yields only bits that are 0.
bool fills_with_plain_zeros(const graph::Model& model, NodeId node);

}  // namespace dimwise::rewrite::folding
