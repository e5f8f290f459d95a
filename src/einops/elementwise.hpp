// Products in which no element is used often, and which are therefore no work for matrix kernels.
#pragma once

#include <span>

#include "kernels/kernels.hpp"

namespace dimwise::ein {

/// out = Σ a*b over `inner`, for every index of `outer` and `along`. It is fast if `along` is
/// contiguous or broadcast in both operands, and contiguous in `out`. No size is 0.
void multiply_elementwise(DType type, void* out, const void* a, const void* b,
                          std::span<const kernels::ProductAxis> outer, kernels::ProductAxis along,
                          kernels::ProductAxis inner);

}  // namespace dimwise::ein
