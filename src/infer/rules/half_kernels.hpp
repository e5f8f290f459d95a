// Which operators ONNX Runtime's CPU provider can run in float16, without widening it.
#pragma once

#include <set>
#include <vector>

#include "graph/model.hpp"

namespace dimwise::infer {

/// By the model's operator id.
using HalfKernels = std::vector<bool>;

/// One for each release and each processor, x86-64 and Arm, unless they agree on this model.
std::set<HalfKernels> half_kernels_of_each_build(const graph::Model& model);

}  // namespace dimwise::infer
