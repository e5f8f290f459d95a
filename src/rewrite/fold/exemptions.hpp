// Values that folding must treat with care, whatever is known of their contents.
#pragma once

#include <vector>

#include "infer/inference.hpp"
#include "rewrite/fold/draft.hpp"

namespace dimwise::rewrite::folding {

/// By ValueId: a body has an input or an initializer of the same name, and so cannot read it.
std::vector<bool> hidden_values(const graph::Model& model);

/// By ValueId: a Loop that may make no pass depends on it. What such a loop stacks then has the
/// sizes that ONNX Runtime inferred on loading, and 0 for the others; and any change to the nodes
/// before it may change what that inference finds.
std::vector<bool> values_before_empty_stacks(const graph::Model& model,
                                             const infer::Inference& inference);

}  // namespace dimwise::rewrite::folding
