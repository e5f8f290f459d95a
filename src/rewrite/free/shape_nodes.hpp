// Writes the nodes that state a shape, in one graph of a model that is being freed.
#pragma once

#include <map>
#include <optional>

#include "infer/inferred_node.hpp"
#include "rewrite/editor/formula_nodes.hpp"

namespace dimwise::rewrite {

using infer::Shape;
using sym::Expr;

/// A shape of which one axis may also have a factor for the batch.
struct Batched {
  static constexpr int no_batch = -1;

  Shape shape;
  int axis = no_batch;
};

/// Formulas are of the inference's context, which must be active. Throws a Refusal at one that
/// does not follow from the inputs' sizes.
class ShapeNodes : public Emitter {
 public:
  using InputAxis = infer::InputSymbol::Axis;

  ShapeNodes(Draft& draft, GraphId graph, const infer::Inference& inference,
             std::optional<InputAxis> batch = {});

  /// The node that is being rewritten, which a Refusal names.
  void work_on(NodeId node) { current_ = node; }
  [[noreturn]] void refuse(std::string_view why) const;
  void require_opset(int least) const;

  /// Made once for each list.
  ValueId numbers(const Dims& elements);
  ValueId scalar(const Batched& size);
  ValueId list(const Batched& sizes);
  /// 0, 1, ... up to the one size, less 1.
  ValueId range(const Batched& size);
  ValueId transpose(ValueId value, const Dims& order);
  ValueId reshape(ValueId value, const Batched& from, const Batched& to, ValueId output = none);
  /// Makes a Reshape give this shape of `value`, and lists it. Any other node gives way to a new
  /// one.
  void restate_reshape(NodeId node, ValueId value, const Batched& from, const Batched& to);
  /// Lists nodes that give what this Shape or Size is known to give.
  void restate_measure(const infer::InferredNode& node);
  /// Makes an Expand give this shape, or a Resize whose `axes` are these.
  void restate_expansion(NodeId node, const Batched& from, const Batched& to);
  void restate_sizes(NodeId node, const SmallVector<int, 6>& axes, const Batched& to);

 private:
  ValueId size_of(InputAxis axis);
  ValueId target(const Batched& from, const Batched& to, bool& has_zeros);

  Draft& edited_;
  const infer::Inference& inference_;
  std::optional<InputAxis> batch_;
  NodeId current_ = none;
  FormulaNodes formulas_;
  std::map<std::vector<std::int64_t>, ValueId> numbers_;
  std::map<std::pair<ValueId, int>, ValueId> input_sizes_;
  std::map<std::vector<std::int64_t>, ValueId> lists_;
};

}  // namespace dimwise::rewrite
