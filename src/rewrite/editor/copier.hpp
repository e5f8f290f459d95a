// Copies the nodes of a function or of a loop's body. All of this throws a Refusal.
#pragma once

#include <map>

#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

class Copier {
 public:
  /// `owner` is the call or the loop.
  Copier(Draft& draft, NodeId owner) : draft_(draft), model_(draft.model()), owner_(owner) {}

  void bind(ValueId value, ValueId copy) { copies_[value] = copy; }
  /// A value from outside stands for itself.
  [[nodiscard]] ValueId copy_of(ValueId value) const;
  /// It is for the caller to list the copy among the nodes of the graph.
  NodeId copy(NodeId node, GraphId graph);
  void copy_weights(GraphId from, GraphId to);

 private:
  GraphId copy_body(GraphId original, NodeId owner);
  graph::TensorId copy_tensor(std::int64_t id);

  Draft& draft_;
  graph::Model& model_;
  NodeId owner_;
  std::map<ValueId, ValueId> copies_;
};

/// No file can be written with the copy of a body, so each must be inlined or unrolled in its turn.
void require_no_copied_body(const graph::Model& model, const graph::Model& original);

}  // namespace dimwise::rewrite
