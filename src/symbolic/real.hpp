// Sizes computed in floating point.
//
// A real formula is an Expr too, and an integer formula is a valid real. Each operation here is
// exact; a rule rounds its result to the tensor's type, as the hardware would:
// `rounded(real_mul(a, b), dtype)`. Constants fold in double precision, and a result that is not
// finite is unknown.
#pragma once

#include <optional>

#include "dimwise/core/dtype.hpp"
#include "symbolic/expr.hpp"

namespace dimwise::sym {

Expr real_constant(double value);
/// The value of a real or an integer constant.
std::optional<double> real_value(Expr x);
bool is_real(Expr x);
/// Whether any part of a formula or a condition is real.
bool has_reals(Expr formula);

Expr real_add(Expr a, Expr b);
Expr real_sub(Expr a, Expr b);
Expr real_mul(Expr a, Expr b);
Expr real_div(Expr a, Expr b);
Expr real_neg(Expr x);
Expr real_min(Expr a, Expr b);
Expr real_max(Expr a, Expr b);
Expr real_sqrt(Expr x);
Expr real_floor(Expr x);
Expr real_ceil(Expr x);
Expr real_trunc(Expr x);

/// `f32(x)` or `f64(x)`. For a narrower type, unknown unless x is provably held exactly.
Expr rounded(Expr x, DType type);

/// The integer formula for `trunc(x)`; so `to_integer(real_ceil(x))` is the ceiling. Rounding is
/// dropped where it provably changes nothing, given a bound that the context then assumes.
Expr to_integer(Expr x);

Cond real_less(Expr a, Expr b);
Cond real_equal(Expr a, Expr b);

}  // namespace dimwise::sym
