// Hands large products to a library that is tuned for the processor.
#pragma once

#include "kernels/multiply_simd.hpp"

namespace dimwise::kernels {

/// False, with nothing done, if there is no such library or it would not pay.
bool multiply_large(DType type, const Products& job);

}  // namespace dimwise::kernels
