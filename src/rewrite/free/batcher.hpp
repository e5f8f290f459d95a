// Turns a graph for one sample into one for a batch, as JAX's vmap does.
//
// Shapes here are those of one sample. A value that varies by sample has a placement, which says on
// which axis the new graph has it `batch` times as large. Each node gets the axis that it maps over
// and that takes the least moving, or where it has none, a new first axis.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "conditions/placement.hpp"
#include "conditions/study.hpp"
#include "infer/rules/mapped_axes.hpp"
#include "rewrite/free/shape_nodes.hpp"

namespace dimwise::rewrite {

using analysis::Placement;

/// The samples are stacked on a new first axis.
inline const Placement stacked{-1};

/// `inputs` have the batch on these axes, whose size is 1. An output is given the placement that
/// `outputs` has for it, if any. With `repeats_constants`, so is one that does not vary and has a
/// first axis of 1. Needs a session of the study.
void add_batch(Draft& draft, const analysis::Study& study, const std::map<ValueId, int>& inputs,
               const std::map<ValueId, Placement>& outputs, bool repeats_constants);

/// The shape in the new graph.
Batched with_batch(const Shape& shape, const Placement& place);

/// What the batchers of a model's graphs share.
struct BatchedModel {
  Draft& draft;
  const infer::Inference& inference;
  infer::Traversal traversal;
  infer::Scope scope;
  std::vector<const infer::Kinship*> kinships;
  ShapeNodes::InputAxis batch;
  // By ValueId.
  std::vector<bool> varies;
  std::vector<std::optional<Placement>> places;
  /// For the result of a Reshape: the first value that has its elements in the same order.
  std::vector<ValueId> sources;
};

class Batcher {
 public:
  Batcher(BatchedModel& model, GraphId graph);

  void rewrite_nodes();
  /// Gives an output of the graph this placement, under its own name.
  void settle_output(std::size_t index, const Placement& place);
  void finish();

  /// One that a reader would expect: on an axis of 1, if there is any.
  [[nodiscard]] Placement natural_place(ValueId value) const;

 private:
  using Node = infer::InferredNode;

  struct Choice {
    infer::MappedAxis mapped;
    Expr outer;
    int cost;
  };

  [[nodiscard]] bool is_placed(ValueId id) const { return id != none && all_.places[id]; }
  [[nodiscard]] Shape shape_of(ValueId id) const;
  [[nodiscard]] Batched actual(ValueId id) const {
    return with_batch(shape_of(id), all_.places[id].value());
  }
  [[nodiscard]] int cost_of_moving(ValueId id, const Placement& place) const;

  /// The value with this placement, and `as` for its shape. One that does not vary is repeated.
  ValueId moved(ValueId id, const Placement& place, const Shape& as);
  ValueId moved(ValueId id, const Placement& place) { return moved(id, place, shape_of(id)); }
  ValueId repeated(ValueId id, const Placement& place, const Shape& as);
  ValueId turned(ValueId value, Batched& shape, Expr from, Expr to);
  /// Gives the output a placement, from a value that has its elements with so many turns.
  void yield(ValueId output, ValueId value, const Batched& shape, Expr rounds);

  void rewrite(const Node& node);
  void reshape(const Node& node, const infer::MappedAxes& axes);
  [[nodiscard]] std::optional<Choice> cheapest(const Node& node,
                                               const infer::MappedAxes& axes) const;
  [[nodiscard]] std::optional<int> cost_of(const Node& node, const infer::MappedAxis& mapped,
                                           Expr outer) const;
  void map(const Node& node, const infer::MappedAxes& axes, const Choice& choice);
  /// For a node whose indices count through the batch, where a sample's count from 0.
  void renumber(const Node& node, const infer::MappedAxes& axes);
  /// Makes the node yield a new value, so that another node can yield this output.
  ValueId take_output(const Node& node, std::size_t index);

  // In batcher_stacked.cpp.
  [[nodiscard]] bool can_stack(const Node& node, const infer::MappedAxes& axes) const;
  void stack(const Node& node, const infer::MappedAxes& axes);
  void shift_axes(const Node& node, const infer::MappedAxes& axes);
  void stack_product(const Node& node);
  void stack_einsum(const Node& node, const infer::MappedAxes& axes);
  void stack_gather(const Node& node, int axis);
  void stack_coordinates(const Node& node, infer::Family family);

  // In batcher_control.cpp.
  void branch(const Node& node);
  void repeat(const Node& node, bool is_loop);
  void for_each_item(const Node& node);

  BatchedModel& all_;
  Draft& draft_;
  GraphId graph_;
  ShapeNodes emit_;
  std::map<std::tuple<ValueId, int, std::uint32_t, int>, ValueId> moves_;
  /// Outputs of the graph, and what takes their place among the nodes.
  std::map<ValueId, ValueId> stand_ins_;
  std::vector<NodeId> settling_;
};

}  // namespace dimwise::rewrite
