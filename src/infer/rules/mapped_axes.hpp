// The axes that a node maps over: it treats each position on them alike, and apart from the others.
// A batch can lie on any of them. JAX calls this an operator's batching rule.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "infer/inferred_node.hpp"
#include "infer/rules/families.hpp"

namespace dimwise::infer {

struct MappedAxis {
  /// Every position reads all of the input.
  static constexpr int shared = -1;
  /// The input only says what size or type the result has.
  static constexpr int descriptive = -2;

  struct Read {
    int axis = shared;
    /// A size of 1 there serves every position.
    bool broadcasts = false;
    /// It has the same number of rows for each position, one after the other.
    bool has_rows = false;
  };

  SmallVector<Read, 8> inputs;
  SmallVector<int, 4> outputs;
};

using Axes = SmallVector<int, 6>;

/// A tensor itself, the items of a container, or a column for a sequence of maps. Empty if unknown.
std::optional<Shape> shape_of_items(const Value& value);

inline bool is_empty_sequence(const Value& value) {
  return value.kind == TypeKind::sequence && value.extras && value.extras->length.is(0);
}

/// An Einsum's labels, one for each axis. Those of an ellipsis count from 256, and end at 319.
struct Labels {
  std::vector<Axes> inputs;
  Axes output;
};

class MappedAxes {
 public:
  MappedAxes(const InferredNode& node, const Kinship& kinship);

  [[nodiscard]] Family family() const { return family_; }
  [[nodiscard]] Habit habit() const { return kinship_.habit; }
  /// Those that `at` may have.
  [[nodiscard]] int count() const;
  [[nodiscard]] std::optional<MappedAxis> at(int index) const;
  /// The axes that its attributes or inputs name, from 0: of the output for an Unsqueeze or a
  /// OneHot, and else of the first input. Empty if they are not known.
  [[nodiscard]] const std::optional<Axes>& named() const { return named_; }
  [[nodiscard]] bool is_named(int axis) const;
  /// It is a Resize to exact sizes, and not by scales or within an aspect ratio.
  [[nodiscard]] bool has_sizes() const {
    const std::string_view policy = node_.text("keep_aspect_ratio_policy");
    return family_ == Family::resize && (policy.empty() || policy == "stretch") &&
           node_.has_input(3) && !node_.shape(3).count().is(0);
  }
  /// It gives or takes indices that count through all samples, and so maps only its other tensors.
  [[nodiscard]] bool numbers_elements() const;
  /// Whether the result combines elements from all along this axis of an input.
  [[nodiscard]] bool combines(std::size_t input, int axis) const;
  [[nodiscard]] Labels labels() const;

 private:
  [[nodiscard]] std::optional<Axes> read_named() const;
  [[nodiscard]] std::optional<Axes> listed_by_attribute() const;
  [[nodiscard]] std::optional<Axes> listed(std::size_t input, int rank, bool all_if_absent) const;
  [[nodiscard]] int rank(std::size_t input) const { return ranks_[input]; }
  [[nodiscard]] bool keeps_size(int axis) const;
  [[nodiscard]] int among_unnamed(int index) const;
  [[nodiscard]] MappedAxis of_data(int axis, int output_axis) const;
  [[nodiscard]] MappedAxis broadcast(int axis) const;
  [[nodiscard]] std::optional<MappedAxis> in_layout() const;
  [[nodiscard]] std::optional<MappedAxis> of_sizing(int axis) const;
  [[nodiscard]] std::optional<MappedAxis> of_indexing(int axis) const;
  [[nodiscard]] std::optional<MappedAxis> of_product(int axis) const;
  [[nodiscard]] std::optional<MappedAxis> of_einsum(int axis) const;

  const InferredNode& node_;
  const Kinship& kinship_;
  Family family_;
  /// Negative for an input that is left out, or whose rank is unknown.
  SmallVector<int, 8> ranks_;
  int output_rank_ = -1;
  std::optional<Axes> named_;
};

}  // namespace dimwise::infer
