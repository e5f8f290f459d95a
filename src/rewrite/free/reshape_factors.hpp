// Follows freed sizes through Reshapes, by the factors that they join and part.
#pragma once

#include <map>
#include <vector>

#include "rewrite/free/axis_classes.hpp"

namespace dimwise::rewrite {

class ReshapeFactors {
 public:
  /// `sizes` has a formula for each class that is known to be freed.
  ReshapeFactors(const graph::Model& model, const AxisClasses& classes,
                 std::map<AxisClasses::Id, sym::Expr>& sizes)
      : model_(model), classes_(classes), sizes_(sizes) {}

  /// Adds the sizes of the node's output, or refuses if they have two readings. Call it in the
  /// nodes' order.
  void follow(NodeId node);

 private:
  struct Factor {
    std::int64_t exported;
    sym::Expr size;

    friend bool operator==(const Factor& a, const Factor& b) { return a.size.is(b.size); }
  };
  using Factors = std::vector<Factor>;

  [[nodiscard]] Factors factors_of(AxisClasses::Id id, std::int64_t exported) const;
  void regroup(NodeId node, const AxisGroup& group);
  [[nodiscard]] Factors parted(NodeId node, const Factor& whole, std::span<const int> axes) const;

  const graph::Model& model_;
  const AxisClasses& classes_;
  std::map<AxisClasses::Id, sym::Expr>& sizes_;
  /// What a Reshape has joined, outermost first.
  std::map<AxisClasses::Id, Factors> by_class_;
  /// By the product's handle. Empty where two Reshapes gave it different orders.
  std::map<std::uint32_t, Factors> by_product_;
};

}  // namespace dimwise::rewrite
