#include "conditions/rewording.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "conditions/cases.hpp"
#include "symbolic/context.hpp"
#include "symbolic/polynomial.hpp"

namespace dimwise::analysis {
namespace {

using Conds = std::vector<Cond>;

/// Each alternative is compared with all the others.
constexpr std::size_t max_alternatives = 16;
constexpr std::int64_t max_shared_coefficient = 1 << 16;

std::uint32_t weight_of(Cond cond) { return sym::node_of(cond).weight; }

Cond lighter(Cond usual, Cond other) {
  return other.known() && weight_of(other) < weight_of(usual) ? other : usual;
}

/// The factors on each side of an equation that mention one symbol.
struct Pair {
  Expr plain = 1;
  Expr scaled = 1;
};

/// If `plain` is at least `k*scaled` in each pair, or at most that in each, and the k multiply to
/// the coefficient, then the positive products are equal only if each pair is.
Cond equal_in_pairs(const std::map<sym::SymbolId, Pair>& pairs, std::int64_t coefficient,
                    bool rounds_down) {
  Cond all = true;
  for (const auto& [symbol, pair] : pairs) {
    if (!sym::proves(pair.plain > 0) || !sym::proves(pair.scaled >= 0)) return Cond::unknown();
    std::int64_t share = 0;
    for (std::int64_t k = 1; k <= coefficient && (rounds_down || share == 0); ++k) {
      if (coefficient % k != 0) continue;
      const Expr excess = pair.plain - pair.scaled * k;
      if (sym::proves(rounds_down ? excess >= 0 : excess <= 0)) share = k;
    }
    if (share == 0) return Cond::unknown();
    coefficient /= share;
    all = all && pair.plain == pair.scaled * share;
  }
  return coefficient == 1 ? all : Cond::unknown();
}

/// `h*w == 64*(h//8)*(w//8)`, as a Reshape into patches demands, is `h % 8 == 0 and w % 8 == 0`.
/// Unknown for any other kind of condition.
Cond split_by_symbol(Cond cond) {
  const sym::Node node = sym::node_of(cond);
  if (node.kind != sym::Kind::zero || node.has_one_symbol()) return Cond::unknown();
  const sym::Polynomial equation(node.operands()[0]);
  if (equation.constant != 0 || equation.terms.size() != 2) return Cond::unknown();
  sym::Term plain = equation.terms[0];
  sym::Term scaled = equation.terms[1];
  if (std::abs(plain.coefficient) != 1) std::swap(plain, scaled);
  if (std::abs(plain.coefficient) != 1) return Cond::unknown();
  const std::int64_t coefficient = -scaled.coefficient * plain.coefficient;
  if (coefficient < 1 || coefficient > max_shared_coefficient) return Cond::unknown();

  std::map<sym::SymbolId, Pair> pairs;
  for (const Expr factor : sym::factors_of(plain.monomial)) {
    pairs[sym::node_of(factor).only_symbol].plain *= factor;
  }
  for (const Expr factor : sym::factors_of(scaled.monomial)) {
    pairs[sym::node_of(factor).only_symbol].scaled *= factor;
  }
  if (pairs.size() < 2) return Cond::unknown();
  const Cond split = equal_in_pairs(pairs, coefficient, true);
  return split.known() ? split : equal_in_pairs(pairs, coefficient, false);
}

/// An `or`, simplified one alternative at a time.
class Alternatives {
 public:
  Alternatives(Cond cond, std::span<const Cond> others)
      : cases_(disjuncts(cond)), others_(others) {}

  /// Replaces each min, max, broadcast and select by its cases.
  void spell_out_choices() {
    for (std::size_t i = 0; i < cases_.size() && cases_.size() < max_alternatives; ++i) {
      const Cond choice = open_choice(sym::as_operand(cases_[i]));
      if (!choice.known()) continue;
      const Cond whole = std::exchange(cases_[i], false);
      for (const Cond side : {choice, !choice}) {
        const Cond rest = simplified_under(side, whole);
        for (const Cond part : disjuncts(rest)) cases_.push_back(side && part);
      }
    }
  }

  Cond pruned() && {
    std::erase_if(cases_, [](Cond one) { return one.is_false(); });
    if (cases_.size() > 2 * max_alternatives) return Cond::unknown();
    std::ranges::stable_sort(cases_, std::greater{}, weight_of);
    for (std::size_t i = 0; i < cases_.size(); ++i) drop_needless_parts(i);
    for (std::size_t i = 0; i < cases_.size(); ++i) absorb_boundary(i);
    Cond all = false;
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      const auto known = situation(i);
      if (entails(known, !cases_[i])) cases_[i] = false;
    }
    for (const Cond one : cases_) all = all || as_equation_if_tight(one);
    return all;
  }

 private:
  static Cond simplified_under(Cond premise, Cond cond) {
    const sym::FactScope scope;
    return sym::learn(premise) ? sym::tidy(sym::simplify(cond)) : Cond(false);
  }

  /// `seq <= 1` reads better as `seq == 1`.
  static Cond as_equation_if_tight(Cond cond) {
    const sym::Node node = sym::node_of(cond);
    const bool is_tight =
        node.kind == sym::Kind::non_negative && sym::proves(node.operands()[0] <= 0);
    return is_tight ? node.operands()[0] == 0 : cond;
  }

  /// What is known where no alternative other than `i` holds.
  [[nodiscard]] Conds situation(std::size_t i) const {
    Conds premises(others_.begin(), others_.end());
    for (std::size_t j = 0; j < cases_.size(); ++j) {
      if (j != i) premises.push_back(!cases_[j]);
    }
    return premises;
  }

  void drop_needless_parts(std::size_t i) {
    Conds parts = conjuncts(cases_[i]);
    if (parts.size() == 1 || parts.size() > max_alternatives) return;
    std::ranges::stable_sort(parts, std::greater{}, weight_of);
    const Conds premises = situation(i);
    if (entails(premises, !cases_[i])) {
      cases_[i] = false;
      return;
    }
    cases_[i] = true;
    for (Cond& part : parts) {
      const Cond tested = std::exchange(part, true);
      Conds known = premises;
      known.insert(known.end(), parts.begin(), parts.end());
      if (!entails(known, tested)) part = tested;
      cases_[i] = cases_[i] && part;
    }
  }

  /// `a > b or a == b` is `a >= b`.
  void absorb_boundary(std::size_t i) {
    const sym::Node node = sym::node_of(cases_[i]);
    if (node.kind != sym::Kind::non_negative) return;
    const Expr wider = node.operands()[0] + 1;
    const Cond boundary = wider == 0;
    if (std::ranges::any_of(cases_, [boundary](Cond one) { return one.is(boundary); })) {
      cases_[i] = wider >= 0;
    }
  }

  Conds cases_;
  std::span<const Cond> others_;
};

}  // namespace

Cond lightest_form(Cond cond) { return lighter(cond, sym::tidy(cond)); }

Cond reworded(Cond cond, std::span<const Cond> others) {
  cond = lightest_form(cond);
  if (sym::node_of(cond).may_fail) return cond;
  if (const Cond split = split_by_symbol(cond); split.known()) return split;
  if (disjuncts(cond).size() > 1) {
    const Cond pruned = Alternatives(cond, others).pruned();
    if (pruned.known()) cond = pruned;
  }
  if (!open_choice(sym::as_operand(cond)).known()) return cond;
  Alternatives spelt_out(cond, others);
  spelt_out.spell_out_choices();
  return lighter(cond, std::move(spelt_out).pruned());
}

}  // namespace dimwise::analysis
