// The atoms that choose between their operands: min, max, broadcast and select.
#include "symbolic/choice.hpp"

#include <algorithm>
#include <utility>

#include "symbolic/memo.hpp"
#include "symbolic/polynomial.hpp"
#include "symbolic/real.hpp"
#include "symbolic/work.hpp"

namespace dimwise::sym {
namespace {

constexpr std::size_t most_operands = 8;

// min(min(a, b) + 1, c) is min(a + 1, b + 1, c), and likewise for a negated max.
void flatten(Kind kind, Expr expr, Operands& operands) {
  const Kind opposite = kind == Kind::min ? Kind::max : Kind::min;
  const auto shifted = as_shifted_atom(expr);
  if (shifted && shifted->node.kind == (shifted->sign > 0 ? kind : opposite) &&
      shifted->node.count < most_operands) {
    for (const Expr operand : shifted->node.operands()) operands.push_back(shifted->with(operand));
  } else {
    operands.push_back(expr);
  }
}

Expr extreme(Kind kind, Expr a, Expr b) {
  const auto wins = [kind](Expr x, Expr y) {
    return x.is(y) || proves(kind == Kind::min ? x <= y : x >= y);
  };
  if (!is_integer(a) || !is_integer(b)) return Expr::unknown();
  if (wins(a, b)) return a;
  if (wins(b, a)) return b;
  Operands candidates;
  flatten(kind, a, candidates);
  flatten(kind, b, candidates);
  Operands kept;
  for (const Expr candidate : candidates) {
    if (std::ranges::any_of(kept, [&](Expr other) { return wins(other, candidate); })) continue;
    const auto beaten =
        std::ranges::remove_if(kept, [&](Expr old) { return wins(candidate, old); });
    kept.resize(beaten.begin() - kept.begin());
    kept.push_back(candidate);
  }
  if (kept.size() == 1) return kept[0];
  std::ranges::sort(kept, {}, &Expr::handle);
  return intern(kind, kept);
}

bool has_member(Expr whole, Expr member, std::uint64_t symbols) {
  if (whole.is(member)) return true;
  charge(1);
  const Node node = node_of(whole);
  return node.kind == Kind::broadcast && (node.symbol_mask & symbols) == symbols &&
         std::ranges::any_of(node.operands(),
                             [&](Expr part) { return has_member(part, member, symbols); });
}

// Whether `whole` is 1 only if `part` is, by its very form.
bool absorbs(Expr whole, Expr part) {
  const Node node = node_of(part);
  if (has_member(whole, part, node.symbol_mask)) return true;
  return node.kind == Kind::broadcast && absorbs(whole, node.operands()[0]) &&
         absorbs(whole, node.operands()[1]);
}

// min(a, t) is 1 wherever a is, for t >= 1. That is a mask, cut to the length of the keys.
bool is_one_with(Expr least, Expr a) {
  const Node node = node_of(least);
  const auto is_a = [a](Expr part) { return part.is(a); };
  return node.kind == Kind::min && std::ranges::any_of(node.operands(), is_a) &&
         bounds(least).low >= 1;
}

// A broadcast is the first of its members that is not 1, however they are bracketed. So a long
// chain can be kept shallow, by joining equal halves as a binary counter carries.
Expr joined(Expr a, Expr b) {
  constexpr std::uint32_t longest_plain_chain = 16;
  const Node left = node_of(a);
  if (left.kind == Kind::broadcast && left.weight > longest_plain_chain) {
    const Expr last = left.operands()[1];
    if (node_of(last).depth <= node_of(b).depth && node_of(last).depth + 1 < left.depth) {
      return joined(left.operands()[0], intern(Kind::broadcast, {last, b}));
    }
  }
  return intern(Kind::broadcast, {a, b});
}

/// The formula where the condition holds, and where it does not.
std::pair<Expr, Expr> arms_of(Expr expr, Cond when) {
  const Node node = node_of(expr);
  if (node.kind != Kind::select || !as_cond(node.operands()[0]).is(when)) return {expr, expr};
  return {node.operands()[1], node.operands()[2]};
}

// Keeps a choice outermost, where broadcasts of it would otherwise double with each layer.
std::optional<Expr> broadcast_by_arms(Expr a, Expr b) {
  for (const Expr choice : {a, b}) {
    const Node node = node_of(choice);
    if (node.kind != Kind::select) continue;
    const Cond when = as_cond(node.operands()[0]);
    const auto [a_yes, a_no] = arms_of(a, when);
    const auto [b_yes, b_no] = arms_of(b, when);
    if (absorbs(a_yes, b_yes) || absorbs(b_yes, a_yes) || node_of(a).kind == Kind::symbol ||
        node_of(b).kind == Kind::symbol) {
      const Expr yes = broadcast(a_yes, b_yes);
      return select(when, yes, broadcast(a_no, b_no));
    }
  }
  return std::nullopt;
}

// `a if a >= b else b` and its like.
std::optional<Expr> as_extreme(Cond when, Expr yes, Expr no) {
  if (when.is(yes >= no) || when.is(yes > no)) return max(yes, no);
  if (when.is(yes <= no) || when.is(yes < no)) return min(yes, no);
  return std::nullopt;
}

}  // namespace

Expr min(Expr a, Expr b) {
  if (const auto x = a.value(), y = b.value(); x && y) return *x < *y ? a : b;
  return memoised(Memoised::min, a.handle(), b.handle(), [&] { return extreme(Kind::min, a, b); });
}

Expr max(Expr a, Expr b) {
  if (const auto x = a.value(), y = b.value(); x && y) return *x < *y ? b : a;
  return memoised(Memoised::max, a.handle(), b.handle(), [&] { return extreme(Kind::max, a, b); });
}

Expr abs(Expr a) { return max(a, -a); }

Expr broadcast(Expr a, Expr b) {
  if (a.is(1)) return b;
  if (a.is_inline() || b.is(1)) return a;
  return memoised(Memoised::broadcast, a.handle(), b.handle(), [&] {
    if (!is_integer(a)) return Expr::unknown();
    if (absorbs(a, b) || proves(a != 1)) return a;
    if (!is_integer(b)) return Expr::unknown();
    if (is_one_with(b, a)) return a;
    if (is_crowded() &&
        (node_of(a).only_symbol != node_of(b).only_symbol || !node_of(a).has_one_symbol())) {
      const auto by_arms = broadcast_by_arms(a, b);
      return by_arms ? *by_arms : joined(a, b);
    }
    if (proves(a != 1 || b == 1)) return a;
    if (proves(a == 1 || a == b)) return b;
    return joined(a, b);
  });
}

Expr select(Cond when, Expr yes, Expr no) {
  if (yes.is(no)) return yes;
  const Truth truth = decide(when);
  if (truth != Truth::unknown) return truth == Truth::yes ? yes : no;
  if (!when.known() || !yes.known() || !no.known()) return Expr::unknown();
  if (node_of(when).kind == Kind::non_zero) {
    when = !when;
    std::swap(yes, no);
  }
  yes = arms_of(yes, when).first;
  no = arms_of(no, when).second;
  if (yes.is(no)) return yes;
  if (is_real(yes) || is_real(no)) return intern(Kind::real_select, {as_operand(when), yes, no});
  if (!yes.is_constant() || !no.is_constant()) {
    if (const auto chosen = as_extreme(when, yes, no)) return *chosen;
    // An arm that may divide by zero must stay behind its condition.
    if (!node_of(no).may_fail && proves(implies(when, yes == no))) return no;
    if (!node_of(yes).may_fail && proves(when || yes == no)) return yes;
  }
  return intern(Kind::select, {as_operand(when), yes, no});
}

std::optional<Choice> as_choice(Expr atom) {
  const Node node = node_of(atom);
  const auto operands = node.operands();
  switch (node.kind) {
    case Kind::select: return Choice{as_cond(operands[0]), operands[1], operands[2]};
    case Kind::broadcast: return Choice{operands[0] == 1, operands[1], operands[0]};
    case Kind::min:
    case Kind::max: {
      const Expr first = operands[0];
      const Expr rest = node.count == 2 ? operands[1] : intern(node.kind, operands.subspan(1));
      return Choice{node.kind == Kind::min ? first <= rest : first >= rest, first, rest};
    }
    default: return std::nullopt;
  }
}

}  // namespace dimwise::sym
