// The walk behind samples.hpp.
#pragma once

#include <algorithm>
#include <utility>

#include "conditions/samples.hpp"
#include "infer/formulas.hpp"
#include "infer/operators.hpp"
#include "infer/rules/mapped_axes.hpp"

namespace dimwise::analysis::samples {

using graph::none;
using graph::ValueId;
using infer::Family;
using infer::InferredNode;
using infer::MappedAxes;
using infer::MappedAxis;
using infer::Shape;
using sym::Expr;

/// What a value has to do with the samples.
struct Variance {
  enum class Kind : std::uint8_t {
    shared,     ///< nothing
    counted,    ///< it depends on how many they are
    placed,     ///< each has a part of its own
    scattered,  ///< so it is, but on no one axis: `place.outer` has their turns in memory
    blocked,
  };

  Kind kind = Kind::shared;
  /// An unknown `outer` stands for any: the value is the same all along the axis.
  Placement place = {};
  /// Sample i's part is that of any other place in the batch, plus `i * stride`.
  Expr stride = 0;
  /// The stride holds for the first column of the last axis, and the others have none.
  bool is_first_column = false;
  std::uint32_t obstacle = none;

  [[nodiscard]] bool is(const Variance& other) const {
    return kind == other.kind &&
           (kind != Kind::placed || (place.is(other.place) && stride.is(other.stride)));
  }
};
using Kind = Variance::Kind;

class SampleWalk {
 public:
  SampleWalk(const Study& study, Expr batch)
      : model_(study.model()),
        traversal_(model_, &study.inference()),
        batch_(batch),
        kinships_(infer::kinships_of(model_, study.options())),
        states_(model_.values.size()) {
    for (const graph::Operator& op : model_.operators) {
      const infer::OperatorRecord* const record =
          op.function == none ? infer::record_of(op) : nullptr;
      traits_.push_back(record != nullptr ? record->traits : infer::no_traits);
    }
  }

  SampleProof run(const std::map<ValueId, int>& axes);

 private:
  static constexpr const char* counts =
      "depends on the size of the batch, or on a sample's place in it";
  static constexpr const char* scatters =
      "cuts across the samples, so that no axis holds the batch";

  static Placement definite(Placement place) {
    return {place.axis, place.outer.known() ? place.outer : 1};
  }

  Variance blocked(const InferredNode& node, std::string why, bool is_certain = false) {
    obstacles_.push_back({node.scope.place_of(node.id), std::move(why), is_certain});
    return {.kind = Kind::blocked, .obstacle = static_cast<std::uint32_t>(obstacles_.size() - 1)};
  }

  [[nodiscard]] const Variance& input(const InferredNode& node, std::size_t i) const {
    static const Variance left_out;
    const ValueId id = node.input_id(i);
    return id == none ? left_out : states_[id];
  }

  void set_outputs(const InferredNode& node, const Variance& state) {
    for (const ValueId output : model_.outputs_of(node.node())) {
      if (output != none) states_[output] = state;
    }
  }

  [[nodiscard]] bool may_count(Expr size) const {
    return !size.known() || (!batch_.is_constant() && infer::mentions(size, batch_));
  }
  /// Whether the output's elements are known, and none comes from the size of the batch.
  [[nodiscard]] bool is_free_of_batch(const InferredNode& node) const;
  void walk(const infer::Scope& scope) {
    for (const graph::NodeId id : model_.graphs[scope.graph].nodes) visit({traversal_, scope, id});
  }

  void visit(const InferredNode& node);
  /// Of a node whose inputs do not vary by sample, but know how many there are.
  Variance from_counts(const InferredNode& node, Family family);
  Variance reshaped(const InferredNode& node);
  /// No rounding or choice among its sizes could hide where the batch lies.
  [[nodiscard]] bool is_plain_product(const Shape& shape) const;
  [[nodiscard]] bool holds_batch_alone(const Shape& shape, const Placement& place) const;
  void map(const InferredNode& node, const MappedAxes& axes);
  void map_over(const InferredNode& node, const MappedAxes& axes, const MappedAxis& mapped,
                std::size_t lead);
  bool is_baked(const InferredNode& node, std::size_t i, const Placement& place);
  /// Exporters index a batch by `arange(batch)`. False if the node loses track of that.
  bool carry_stride(const InferredNode& node, const MappedAxes& axes, Variance& result) const;
  /// Handles a node that picks from each sample by indices that name that sample.
  bool follows_numbers(const InferredNode& node, const MappedAxes& axes);

  // In samples_bodies.cpp.
  void call(const InferredNode& node);
  /// There are too few if a body could not be followed.
  void take_results(const InferredNode& node, const std::vector<Variance>& results);
  /// What holds of both, which are results of the node's bodies.
  Variance join(const InferredNode& node, Variance a, Variance b);
  /// Empty if a run may enter the body, and inference has no values for it.
  std::optional<std::vector<Variance>> run_body(const infer::Scope& body,
                                                const std::vector<Variance>& inputs);
  /// Whether the course of a body is the same for any batch. If not, it blocks the outputs.
  bool is_steered_alike(const InferredNode& node, const Variance& steering);
  void control(const InferredNode& node, Family family);
  /// Of a Loop that inference followed pass by pass, if it stacks nothing.
  std::optional<std::vector<Variance>> unroll(const InferredNode& node,
                                              const std::vector<infer::Scope>& passes);
  /// The results of a Loop's or a Scan's body over all passes, with those that are stacked as such.
  std::optional<std::vector<Variance>> repeat(const InferredNode& node, const infer::Scope& body,
                                              std::size_t first, std::size_t carried);

  /// Nested loops multiply their rounds.
  static constexpr int most_rounds = 10'000;

  const graph::Model& model_;
  infer::Traversal traversal_;
  Expr batch_;
  // By OperatorId.
  std::vector<const infer::Kinship*> kinships_;
  std::vector<infer::Traits> traits_;
  /// By ValueId.
  std::vector<Variance> states_;
  std::vector<SampleProof::Obstacle> obstacles_;
  SampleProof proof_;
  int rounds_ = 0;
};

}  // namespace dimwise::analysis::samples
