// Proves conditions from the facts, cheapest means first: form, intervals, one symbol's set of
// sizes, bounding atoms one by one, and last a few cases.
#include "symbolic/prover.hpp"

#include <algorithm>
#include <numeric>

#include "symbolic/choice.hpp"
#include "symbolic/condition.hpp"
#include "symbolic/facts.hpp"
#include "symbolic/memo.hpp"
#include "symbolic/polynomial.hpp"
#include "symbolic/work.hpp"

namespace dimwise::sym {
namespace {

/// Shows that a formula is not negative by replacing one atom at a time with a bound on it.
class Bounding {
 public:
  bool non_negative(Expr expr) {
    Polynomial polynomial(expr);
    if (!polynomial.valid) return false;
    if (polynomial.terms.empty()) return polynomial.constant >= 0;
    polynomial.divide(polynomial.content());
    expr = polynomial.build();
    const Interval range = bounds(expr);
    if (range.low >= 0) return true;
    const Step step;
    if (range.high < 0 || --steps_left_ < 0 || !step.affordable()) return false;
    return by_inequality(expr, polynomial) || by_atom(expr);
  }

 private:
  struct Target {
    Expr atom;
    LinearForm form;
    int direction = 0;  // 1 if the formula grows with the atom, -1 if it shrinks, else 0

    [[nodiscard]] Expr with(Expr replacement) const { return form.slope * replacement + form.rest; }
  };

  static int sign_of(Expr expr) {
    const Interval range = bounds(expr);
    if (range.low >= 0) return 1;
    return range.high <= 0 ? -1 : 0;
  }

  // A choice must be tried with every operand, unless one operand bounds it on the side that
  // counts.
  static bool needs_every_case(const Target& target) {
    const Kind kind = node_of(target.atom).kind;
    if (kind == Kind::min) return target.direction >= 0;
    if (kind == Kind::max) return target.direction <= 0;
    return kind == Kind::broadcast || kind == Kind::select;
  }

  // Cases first, since what follows may then differ by case; otherwise the outermost atom.
  bool by_atom(Expr expr) {
    Target target;
    for (const Expr atom : atoms_of(expr)) {
      const LinearForm form = isolate(expr, atom);
      const Target next{atom, form, sign_of(form.slope)};
      const bool is_usable = next.direction != 0 || needs_every_case(next);
      const bool is_outranked =
          target.atom.known() && needs_every_case(target) && !needs_every_case(next);
      if (is_usable && !is_outranked) target = next;
    }
    if (!target.atom.known()) return false;
    if (by_structure(target)) return true;
    if (target.direction == 0) return false;
    const Interval range = bounds(target.atom);
    if (target.direction > 0) return range.has_low() && non_negative(target.with(range.low));
    return range.has_high() && non_negative(target.with(range.high));
  }

  bool by_structure(const Target& target) {
    const Node node = node_of(target.atom);
    const auto holds_with = [&](Expr operand) { return non_negative(target.with(operand)); };
    switch (node.kind) {
      case Kind::select: return std::ranges::all_of(node.operands().subspan(1), holds_with);
      case Kind::broadcast:
      case Kind::group: return std::ranges::all_of(node.operands(), holds_with);
      case Kind::min:
      case Kind::max:
        return needs_every_case(target) ? std::ranges::all_of(node.operands(), holds_with)
                                        : std::ranges::any_of(node.operands(), holds_with);
      case Kind::quotient: return by_quotient(target, node.operands()[0], node.operands()[1]);
      case Kind::symbol: {
        const Symbol& symbol = Context::active().symbols()[node.only_symbol];
        const Expr bound = target.direction > 0 ? symbol.low : symbol.high;
        return bound.known() && !bound.is_constant() && holds_with(simplify(bound));
      }
      default: return false;
    }
  }

  // For d > 0, x - d < d*(x//d) <= x. Being whole, the formula need only be shown to exceed -1.
  bool by_quotient(const Target& target, Expr x, Expr d) {
    if (bounds(d).low < 0) return false;
    const Expr scaled = target.direction > 0 ? x - d + 1 : x;
    if (const auto k = exact_quotient(target.form.slope, d)) {
      return non_negative(*k * scaled + target.form.rest);
    }
    if (bounds(d).low == 0) return false;
    const Expr varying = target.form.slope * scaled;
    return non_negative(varying + d * target.form.rest + d - 1);
  }

  // Subtracts a multiple of a known inequality so that a term cancels.
  bool by_inequality(Expr expr, const Polynomial& polynomial) {
    if (inequalities_left_ == 0) return false;
    --inequalities_left_;
    const bool proved =
        std::ranges::any_of(facts().stated_about(node_of(expr).symbol_mask), [&](Cond fact) {
          const Node node = node_of(fact);
          if (node.kind != Kind::non_negative) return false;
          const Expr rest = cancel_term(expr, polynomial, node.operands()[0]);
          return rest.known() &&
                 (bounds(rest).low >= 0 || (is_simpler(rest, expr) && non_negative(rest)));
        });
    ++inequalities_left_;
    return proved;
  }

  static bool is_simpler(Expr a, Expr b) { return node_of(a).weight <= node_of(b).weight; }

  static Expr cancel_term(Expr expr, const Polynomial& polynomial, Expr known) {
    const Polynomial other(known);
    for (std::size_t i = polynomial.terms.size(); i-- > 0;) {
      const Term& term = polynomial.terms[i];
      for (const Term& match : other.terms) {
        if (!match.monomial.is(term.monomial) ||
            (match.coefficient > 0) != (term.coefficient > 0)) {
          continue;
        }
        const std::int64_t scale = std::abs(match.coefficient);
        const Expr scaled = expr * scale;
        return scaled - known * std::abs(term.coefficient) + (scale - 1);
      }
    }
    return Expr::unknown();
  }

  int steps_left_ = 40;
  int inequalities_left_ = 2;
};

bool non_negative(Expr expr) { return Bounding().non_negative(expr); }

// A stated `a or b` gives `a or b or c`.
bool widens_a_fact(const Node& any) {
  return std::ranges::any_of(facts().stated_about(any.symbol_mask), [&](Cond fact) {
    const Node node = node_of(fact);
    return node.kind == Kind::any && std::ranges::all_of(node.operands(), [&](Expr part) {
             return std::ranges::any_of(any.operands(), [&](Expr own) { return own.is(part); });
           });
  });
}

bool holds_directly(Cond claim) {
  if (claim.is_true() || claim.is_false() || !claim.known()) return claim.is_true();
  if (facts().is_stated(claim)) return true;
  const Node node = node_of(claim);
  const Expr operand = node.operands()[0];
  if (is_comparison(node.kind)) {
    const Interval range = bounds(operand);
    if (node.kind == Kind::non_negative ? range.low >= 0 || range.high < 0
                                        : range.is_point() || !range.contains(0)) {
      return node.kind == Kind::non_negative ? range.low >= 0
                                             : range.contains(0) == (node.kind == Kind::zero);
    }
  }
  if (node.has_one_symbol()) {
    const SizeSet* const sizes = facts().sizes(node.only_symbol);
    if (sizes != nullptr && sizes->all_satisfy(claim)) return true;
  }
  const auto part_holds = [](Expr part) { return proves_directly(as_cond(part)); };
  if (is_opaque(node) && node.kind != Kind::all) {
    return node.kind == Kind::any && std::ranges::any_of(node.operands(), part_holds);
  }
  // Nor is an equation worth a search there: those that hold are rewritten to true.
  if (is_crowded() && !node.has_one_symbol() && node.kind != Kind::non_negative &&
      node.kind != Kind::all) {
    return node.kind == Kind::zero && facts().is_stated(operand >= 0) &&
           facts().is_stated(operand <= 0);
  }
  switch (node.kind) {
    case Kind::non_negative: return non_negative(operand);
    case Kind::zero: return non_negative(operand) && non_negative(-operand);
    case Kind::non_zero: return non_negative(operand - 1) || non_negative(-1 - operand);
    case Kind::all: return std::ranges::all_of(node.operands(), part_holds);
    default: return std::ranges::any_of(node.operands(), part_holds) || widens_a_fact(node);
  }
}

/// Assumes a case while it lives.
class Case {
 public:
  explicit Case(Cond assumed) {
    ++open_cases();
    is_possible_ = learn(assumed);
  }
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;
  ~Case() { --open_cases(); }

  static int& open_cases() { return Context::active().memo().open_cases; }
  [[nodiscard]] bool gives(Cond claim) const { return !is_possible_ || proves(claim); }

 private:
  FactScope scope_;
  bool is_possible_ = true;
};

bool holds_by_cases(Cond claim) {
  constexpr int most_open_cases = 2;
  // Each case rebuilds the whole claim, which for a long chain of choices costs far too much.
  constexpr int deepest_split = 24;
  const Node node = node_of(claim);
  if (node.kind == Kind::all) {
    return std::ranges::all_of(node.operands(), [](Expr part) { return proves(as_cond(part)); });
  }
  if (Case::open_cases() >= most_open_cases || node.depth > deepest_split || is_opaque(node)) {
    return false;
  }
  if (node.kind == Kind::any) {
    // Assume that all but one part fail. An equation is the most useful to assume, so keep another.
    const auto parts = node.operands();
    const auto kept = std::ranges::max_element(parts, {}, [](Expr part) {
      return std::pair(node_of(part).kind != Kind::non_zero, node_of(part).weight);
    });
    Cond others = false;
    for (const Expr part : parts) {
      if (!part.is(*kept)) others = others || as_cond(part);
    }
    return Case(!others).gives(as_cond(*kept));
  }
  if (!is_comparison(node.kind)) return false;
  const Operands atoms = atoms_of(node.operands()[0]);
  for (std::size_t i = atoms.size(); i-- > 0;) {
    const auto choice = as_choice(atoms[i]);
    if (!choice || !choice->when.known()) continue;
    const LinearForm form = isolate(node.operands()[0], atoms[i]);
    const auto holds_in = [&](Cond when, Expr arm) {
      const Cond goal = compare(node.kind, form.slope * arm + form.rest);
      return Case(when).gives(goal);
    };
    return holds_in(choice->when, choice->yes) && holds_in(!choice->when, choice->no);
  }
  return false;
}

}  // namespace

bool proves_directly(Cond claim) {
  if (claim.is_true() || claim.is_false() || !claim.known()) return claim.is_true();
  return memoised(Memoised::proves, claim.handle(), 0,
                  [&]() -> Cond {
                    const Step step;
                    return facts().is_stated(claim) ||
                           (step.affordable() && holds_directly(restate(claim)));
                  })
      .is_true();
}

bool proves(Cond claim) {
  if (claim.is_true() || claim.is_false() || !claim.known()) return claim.is_true();
  // A fact that was stated alone leaves an earlier failure to prove it in the cache.
  if (is_crowded() && facts().is_stated(claim)) return true;
  return memoised(Memoised::proves, claim.handle(), 1 + Case::open_cases(),
                  [&]() -> Cond {
                    const Step step;
                    return proves_directly(claim) ||
                           (step.affordable() && holds_by_cases(restate(claim)));
                  })
      .is_true();
}

Truth decide(Cond claim) {
  if (proves(claim)) return Truth::yes;
  return proves(!claim) ? Truth::no : Truth::unknown;
}

}  // namespace dimwise::sym
