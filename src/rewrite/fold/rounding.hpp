// Where ONNX Runtime rounds float16 values, which depends on nodes that seem to do nothing.
//
// On the CPU it runs a node in float32 if the operator has no float16 kernel, and also if it has
// one but none of the node's neighbours does. Between two such nodes nothing is rounded. So an
// Identity beside a Transpose rounds, and the Transpose alone does not. Arm has more such kernels
// than x86, and a folded model must round as before on both.
#pragma once

#include <vector>

#include "rewrite/editor/knowledge.hpp"

namespace dimwise::rewrite::folding {

/// The nodes around each place at which `after` would round otherwise than the model that is known.
std::vector<NodeId> nodes_that_round(const Knowledge& knowledge, const graph::Model& after);

}  // namespace dimwise::rewrite::folding
