// Comparisons and logic, in a normal form that needs no facts.
#include "symbolic/condition.hpp"

#include <algorithm>

#include "symbolic/memo.hpp"
#include "symbolic/polynomial.hpp"

namespace dimwise::sym {
namespace {

// Comparing an indicator, or any select between constants, only asks about its condition.
std::optional<Cond> through_select(Kind kind, Expr operand) {
  const Node sum = node_of(operand);
  const bool is_scaled = sum.kind == Kind::sum && sum.count == 1;
  const Node atom = is_scaled ? node_of(sum.operands()[0]) : sum;
  if (atom.kind != Kind::select) return std::nullopt;
  const auto arm = [&](int i) {
    const Expr value = atom.operands()[i];
    return compare(kind, is_scaled ? value * sum.coefficients()[0] + sum.number : value);
  };
  if (!atom.operands()[1].is_constant() || !atom.operands()[2].is_constant()) return std::nullopt;
  const Cond when = as_cond(atom.operands()[0]);
  return (when && arm(1)) || (!when && arm(2));
}

std::optional<Cond> through_monotone_atom(Expr operand) {
  const auto shifted = as_shifted_atom(operand);
  if (!shifted) return std::nullopt;
  const Node& atom = shifted->node;
  if (const auto d = constant_divisor(atom)) {
    // x//d >= k is x >= k*d, and x//d <= k is x < (k + 1)*d.
    const Expr x = atom.operands()[0];
    const Expr offset = shifted->offset;
    const Cond plain = shifted->sign > 0 ? x >= -offset * *d : x < (offset + 1) * *d;
    return plain.known() ? std::optional(plain) : std::nullopt;
  }
  if (atom.kind != Kind::min && atom.kind != Kind::max) return std::nullopt;
  const bool needs_all = (atom.kind == Kind::min) == (shifted->sign > 0);
  Cond result = needs_all;
  for (const Expr part : atom.operands()) {
    result = join(needs_all ? Kind::all : Kind::any, result, shifted->with(part) >= 0);
  }
  return result;
}

Cond make_non_negative(Expr operand) {
  Polynomial polynomial(operand);
  if (!polynomial.valid) return Cond::unknown();
  polynomial.divide(polynomial.content());
  operand = polynomial.build();
  if (const auto cond = through_select(Kind::non_negative, operand)) return *cond;
  if (const auto cond = through_monotone_atom(operand)) return *cond;
  return as_cond(intern(Kind::non_negative, {operand}));
}

Cond zero(Expr operand) {
  Polynomial polynomial(operand);
  if (!polynomial.valid) return Cond::unknown();
  const std::int64_t content = polynomial.content();
  if (polynomial.constant % content != 0) return false;
  polynomial.divide(polynomial.terms.front().coefficient > 0 ? content : -content);
  operand = polynomial.build();
  if (const auto cond = through_select(Kind::zero, operand)) return *cond;
  // broadcast(a, b) is 1 only if both are. Spelling that out along a chain costs its length
  // squared.
  constexpr int deepest_to_spell_out = 3;
  if (const auto one = as_shifted_atom(operand); one && one->node.kind == Kind::broadcast &&
                                                 one->offset == -one->sign &&
                                                 one->node.depth <= deepest_to_spell_out) {
    return one->node.operands()[0] == 1 && one->node.operands()[1] == 1;
  }
  return as_cond(intern(Kind::zero, {operand}));
}

Cond negation(const Node& node) {
  switch (node.kind) {
    case Kind::non_negative: return compare(Kind::non_negative, -1 - node.operands()[0]);
    case Kind::zero: return as_cond(intern(Kind::non_zero, node.operands()));
    case Kind::non_zero: return as_cond(intern(Kind::zero, node.operands()));
    default: break;
  }
  const Kind dual = node.kind == Kind::all ? Kind::any : Kind::all;
  Cond result = dual == Kind::all;
  for (const Expr part : node.operands()) result = join(dual, result, !as_cond(part));
  return result;
}

Cond junction(Kind kind, Cond a, Cond b) {
  Operands parts;
  for (const Cond cond : {a, b}) {
    const Node node = node_of(cond);
    const Expr whole = as_operand(cond);
    for (const Expr part : node.kind == kind ? node.operands() : std::span(&whole, 1)) {
      charge(2 + (std::ssize(parts) / 4));
      const auto has = [&](Expr wanted) {
        return std::ranges::any_of(parts, [&](Expr present) { return present.is(wanted); });
      };
      if (is_comparison(node_of(part).kind) && has(as_operand(!as_cond(part)))) {
        return kind == Kind::any;
      }
      if (!has(part)) parts.push_back(part);
    }
  }
  // Evaluated from the left, `d == 0 or x % d == 0` never divides by zero. Parts that may fail keep
  // their order, since each may guard the next.
  const auto guarded =
      std::ranges::stable_partition(parts, [](Expr part) { return !node_of(part).may_fail; });
  std::ranges::sort(parts.begin(), guarded.begin(), {}, &Expr::handle);
  return as_cond(parts.size() == 1 ? parts[0] : intern(kind, parts));
}

}  // namespace

Cond compare(Kind kind, Expr operand) {
  if (kind == Kind::non_zero) return !compare(Kind::zero, operand);
  if (const auto value = operand.value()) return kind == Kind::zero ? *value == 0 : *value >= 0;
  if (kind == Kind::zero) {
    return memoised(Memoised::zero, operand.handle(), 0, [&] { return zero(operand); });
  }
  return memoised(Memoised::non_negative, operand.handle(), 0,
                  [&] { return make_non_negative(operand); });
}

Cond operator==(Expr a, Expr b) {
  if (a.is(b)) return true;
  if (a.is_constant() && b.is_constant()) return false;
  return compare(Kind::zero, a - b);
}

Cond operator!=(Expr a, Expr b) { return !(a == b); }

Cond operator>=(Expr a, Expr b) {
  if (const auto x = a.value(), y = b.value(); x && y) return *x >= *y;
  return compare(Kind::non_negative, a - b);
}

Cond operator>(Expr a, Expr b) {
  if (const auto x = a.value(), y = b.value(); x && y) return *x > *y;
  return compare(Kind::non_negative, a - b - 1);
}

Cond operator!(Cond a) {
  if (a.is_true() || a.is_false()) return a.is_false();
  if (!a.known()) return a;
  return memoised(Memoised::negate, a.handle(), 0, [&] { return negation(node_of(a)); });
}

Cond operator&&(Cond a, Cond b) {
  if (a.is_false() || b.is_true()) return a;
  if (b.is_false() || a.is_true()) return b;
  if (!a.known() || !b.known()) return Cond::unknown();
  return memoised(Memoised::all, a.handle(), b.handle(), [&] { return junction(Kind::all, a, b); });
}

Cond operator||(Cond a, Cond b) {
  if (a.is_true() || b.is_false()) return a;
  if (b.is_true() || a.is_false()) return b;
  if (!a.known() || !b.known()) return Cond::unknown();
  return memoised(Memoised::any, a.handle(), b.handle(), [&] { return junction(Kind::any, a, b); });
}

}  // namespace dimwise::sym
