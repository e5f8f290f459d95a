// The parts of the prover and the simplifier that learning uses.
#pragma once

#include "symbolic/expr.hpp"

namespace dimwise::sym {

/// As `proves`, but without reasoning by cases, so it never learns.
bool proves_directly(Cond claim);

/// A comparison with a min, max, broadcast or select written out as cases, where one of the cases
/// is decided: `min(a, b) == a` is `a <= b`. Otherwise the comparison itself.
Cond without_choice(Cond comparison);

}  // namespace dimwise::sym
