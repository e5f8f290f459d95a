// Constants that were computed for one length, made again for any.
#pragma once

#include <string>

#include "rewrite/free/shape_nodes.hpp"

namespace dimwise::rewrite {

struct Rebuilt {
  ValueId value;
  /// What its elements were taken for, as in "a range".
  std::string reading;
};

/// The constant at a shape that has formulas for some of its sizes. `length` is the only size that
/// is freed, if there is just one, and else unknown. Refuses unless the elements prove how.
Rebuilt rebuild_constant(ShapeNodes& emit, ValueId value, const graph::Tensor& tensor,
                         const Shape& shape, Expr length);

}  // namespace dimwise::rewrite
