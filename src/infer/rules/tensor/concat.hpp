// Joining tensors along an axis.
#pragma once

#include "infer/site.hpp"

namespace dimwise::infer::tensor {

/// Demands that the inputs `first`, `first + step`, ... can be joined along the attribute `axis`,
/// and gives the shape of the result.
Shape concatenated(Site& site, int first, int step);

}  // namespace dimwise::infer::tensor
