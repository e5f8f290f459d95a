// What the rest of the algebra needs of real formulas.
#pragma once

#include "symbolic/expr.hpp"

namespace dimwise::sym {

/// Ends may be infinite.
struct RealInterval {
  double low;
  double high;
};
RealInterval real_bounds(Expr x);

/// A real formula with a whole value as an integer formula. Unlike `to_integer`, it assumes
/// nothing.
Expr integer_atom(Expr whole);

}  // namespace dimwise::sym
