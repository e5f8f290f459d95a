// Rebuilding a node from changed operands, through the normalising constructors.
#pragma once

#include <functional>

#include "symbolic/expr.hpp"

namespace dimwise::sym {

/// The formula or condition with `change` applied to each operand. Conditions are passed as
/// operands (`as_operand`). A select's unused arm is not visited.
Expr rebuild(Expr expr, const std::function<Expr(Expr)>& change);

}  // namespace dimwise::sym
