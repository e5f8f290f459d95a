// Rewrites of ONNX Runtime's optimizer that change a result at some sizes.
#pragma once

#include "infer/inferred_node.hpp"

namespace dimwise::infer {

/// Whether it is Unsqueeze(Gather(Shape(x))), which the optimizer recognises as a copied size.
bool is_picked_from_a_shape(const graph::Model& model, graph::ValueId value);

/// Adds a caution for each. The values are final, and a context is active.
void caution_against_optimizer(const graph::Model& model, Inference& result);

}  // namespace dimwise::infer
