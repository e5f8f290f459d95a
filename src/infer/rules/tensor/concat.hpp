// Joining tensors along an axis.
#pragma once

#include "infer/site.hpp"

namespace dimwise::infer::tensor {

/// Demands that the inputs `first`, `first + step`, ... can be joined along the attribute `axis`,
/// and gives the shape of the result.
Shape concatenated(Site& site, int first, int step);
/// The same for shapes of this rank. A null part has an unknown shape.
Shape concatenated(Site& site, const SmallVector<const Shape*, 8>& parts, int rank, int axis);

}  // namespace dimwise::infer::tensor
