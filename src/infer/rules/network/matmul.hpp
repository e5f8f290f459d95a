// The shape of a matrix product, for every operator that computes one.
#pragma once

#include "infer/site.hpp"

namespace dimwise::infer {

/// NumPy's `matmul`: demands that the inner sizes agree and that the batch axes broadcast. A vector
/// on either side loses its axis.
Shape matmul_shape(Site& site, const Shape& a, const Shape& b);

}  // namespace dimwise::infer
