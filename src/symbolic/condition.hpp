// Building conditions by their kind.
#pragma once

#include "symbolic/arena.hpp"

namespace dimwise::sym {

inline bool is_comparison(Kind kind) {
  return kind >= Kind::non_negative && kind <= Kind::non_zero;
}

/// `operand >= 0`, `operand == 0` or `operand != 0`.
Cond compare(Kind kind, Expr operand);
/// `a and b` or `a or b`.
inline Cond join(Kind kind, Cond a, Cond b) { return kind == Kind::all ? a && b : a || b; }

/// The same condition over simplified formulas, without factors that cannot be zero. Unlike
/// `simplify`, it does not ask whether the condition holds.
Cond restate(Cond cond);

}  // namespace dimwise::sym
