// The axes of a fixed-size graph that must have one size, whatever that size becomes.
//
// Axes join by what the nodes do with them, and never because their numbers are equal.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "conditions/study.hpp"
#include "infer/rules/mapped_axes.hpp"
#include "rewrite/queries.hpp"

namespace dimwise::rewrite {

/// Axes before and after a Reshape that hold the same elements. None has the size 1.
struct AxisGroup {
  infer::Axes from;
  infer::Axes to;
};

/// Empty if a size is 0 or is no number.
std::vector<AxisGroup> groups_of(const Dims& from, const Dims& to);

class AxisClasses {
 public:
  using Id = std::uint32_t;

  /// Of the main graph alone.
  explicit AxisClasses(const analysis::Study& study);

  /// As the model was exported, with -1 for a size that was no number.
  [[nodiscard]] const Dims& sizes_of(ValueId value) const { return sizes_[value]; }
  [[nodiscard]] Id of_value(ValueId value, int axis) const { return root(firsts_[value] + axis); }
  /// A constant that several nodes read has other axes for each.
  [[nodiscard]] Id of_input(NodeId node, std::size_t input, int axis) const;
  /// A weight fixes its size.
  [[nodiscard]] bool is_rigid(Id id) const { return is_rigid_[id]; }

 private:
  [[nodiscard]] Id root(Id id) const;
  Id add_axes(std::size_t count);
  void join(const infer::InferredNode& node, const infer::MappedAxes& axes);
  void mark_rigid(const infer::InferredNode& node, const infer::MappedAxes& axes);

  const graph::Model& model_;
  // By ValueId.
  std::vector<Dims> sizes_;
  std::vector<Id> firsts_;
  std::map<std::pair<NodeId, std::size_t>, Id> constants_;
  mutable std::vector<Id> parents_;
  std::vector<bool> is_rigid_;
};

}  // namespace dimwise::rewrite
