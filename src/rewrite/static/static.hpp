// What `fix` does besides pinning, for a compiler that takes only numbers for shapes.
#pragma once

#include "rewrite/work.hpp"

namespace dimwise::rewrite {

/// Takes the place of `finish`, once the plan has its pinned axes. A refusal is an error among the
/// plan's diagnostics.
void finish_static(Work work, const analysis::Study& named, Plan& plan);

}  // namespace dimwise::rewrite
