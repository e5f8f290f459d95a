// Solving a condition on one size that divides by that size. A context must be active.
#pragma once

#include "symbolic/size_set.hpp"

namespace dimwise::analysis {

/// A condition that `SizeSet::where` can solve, and that agrees with `cond` at each of the sizes.
/// Unknown unless `cond` provably repeats from some small size on.
sym::Cond tabulated(sym::Cond cond, const sym::SizeSet& sizes);

}  // namespace dimwise::analysis
