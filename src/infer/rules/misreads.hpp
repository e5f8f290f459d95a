// Where onnx's inference concludes something false from shapes and elements that it knows. ONNX
// Runtime runs that inference on loading, and builds on it. These need an active context.
#pragma once

#include <vector>

#include "infer/operators.hpp"

namespace dimwise::infer {

class Misreads {
 public:
  /// With `is_folded`, the model may come to show more than it does now.
  Misreads(const graph::Model& model, const Inference& inference, bool is_folded = false);

  /// The inputs from which it would.
  [[nodiscard]] InputList of(const InferredNode& node) const;

 private:
  [[nodiscard]] InputList misread_elements(const InferredNode& it) const;

  /// Sorted.
  std::vector<graph::NodeId> departures_;
  /// By OperatorId.
  std::vector<const OperatorRecord*> records_;
  /// By ValueId: read by more than an Equal, which is all that a rank usually meets.
  std::vector<bool> is_more_than_compared_;
  bool is_folded_;
};

}  // namespace dimwise::infer
