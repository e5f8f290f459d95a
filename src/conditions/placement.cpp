#include "conditions/placement.hpp"

namespace dimwise::analysis {

using sym::Expr;

std::optional<Expr> whole_quotient(Expr a, Expr b) {
  if (!a.known() || !b.known() || b.is(0)) return std::nullopt;
  if (b.is(1)) return a;
  if (a.is(b)) return 1;
  if (const auto exact = sym::exact_quotient(a, b)) return exact;
  if (b.is_constant() && sym::proves(sym::divisible(a, b))) return sym::floor_div(a, b);
  return std::nullopt;
}

std::optional<Placement> placement_on(const infer::Shape& shape, int axis, Expr rounds,
                                      Expr batch) {
  const auto outer = whole_quotient(rounds, shape.slice(0, axis).count());
  if (!outer || !whole_quotient(shape[axis], *outer * batch)) return std::nullopt;
  return Placement{axis, *outer};
}

}  // namespace dimwise::analysis
