#include "conditions/everyday.hpp"

#include <algorithm>
#include <set>

#include "conditions/cases.hpp"
#include "symbolic/polynomial.hpp"
#include "symbolic/work.hpp"

namespace dimwise::analysis {
namespace {

using infer::Preference;

constexpr std::size_t most_adopted = 200;
constexpr std::size_t most_compared = 40;

/// `(slope*size + offset) // divisor`, as a chain of strides makes it.
struct Rounding {
  std::int64_t divisor;
  sym::SymbolId size;
  std::int64_t slope;
  std::int64_t offset;

  auto operator<=>(const Rounding&) const = default;
};
using Roundings = std::set<Rounding, std::greater<>>;

void collect_roundings(Expr expr, Roundings& found) {
  const sym::Node node = sym::node_of(expr);
  if (!sym::spend(1)) return;
  for (const Expr operand : node.operands()) collect_roundings(operand, found);
  const auto divisor = sym::constant_divisor(node);
  if (!divisor) return;
  const sym::Polynomial numerator(node.operands()[0]);
  if (numerator.terms.size() != 1) return;
  const auto [atom, slope] = numerator.terms[0];
  if (sym::node_of(atom).kind == sym::Kind::symbol)
    found.insert({*divisor, node.only_symbol, slope, numerator.constant});
}

/// A rounding matters only where sizes must be equal, and would be if no slice were cut short.
Roundings roundings_that_matter(const Study& study) {
  Roundings found;
  const sym::FactScope scope;
  std::size_t learnt = 0;
  for (const Preference& one : study.inference().preferences) {
    if (one.kind != Preference::Kind::at_most) {
      collect_roundings(sym::simplify(one.size - one.other), found);
    } else if (one.other.is_constant() && ++learnt <= most_adopted && !sym::refutes(one.holds())) {
      sym::learn(one.holds());
    }
  }
  return found;
}

/// Takes each wish that the earlier ones leave room for.
class Narrowing {
 public:
  explicit Narrowing(std::vector<Clause>& clauses) : clauses_(clauses) { learn_all(clauses); }

  /// Says whether it holds afterwards.
  bool adopt(Cond wish) {
    if (!wish.known() || adopted_ == most_adopted) return false;
    if (sym::proves(wish)) return true;
    if (sym::refutes(wish) || !leaves_a_size(wish)) return false;
    ++adopted_;
    clauses_.push_back({wish});
    return sym::learn(wish);
  }

  /// Strides that pad, or that have no overlap, were made for a multiple. Others were made for a
  /// size whose last window ends at the edge.
  void leave_no_remainder(const Rounding& rounding) {
    const auto [divisor, id, slope, offset] = rounding;
    const sym::Symbol& symbol = sym::Context::active().symbols()[id];
    if (!is_limited(symbol, sym::allowed_sizes(id))) return;
    const bool is_padded = divisor % (offset + 1) == 0 || divisor % (divisor - offset) == 0;
    if (!adopt(sym::divisible(symbol.expr * slope + (is_padded ? 0 : offset), divisor)))
      adopt(sym::divisible(symbol.expr * slope + (is_padded ? offset : 0), divisor));
  }

 private:
  /// A size that has only a minimum runs whatever is rounded.
  static bool is_limited(const sym::Symbol& symbol, const sym::SizeSet* sizes) {
    return sizes != nullptr && !sizes->empty() &&
           (sizes->hull().high < symbol.range.high || sizes->runs().size() > 1 ||
            sizes->period() > 1);
  }

  [[nodiscard]] bool leaves_a_size(Cond wish) const {
    const sym::FactScope trial;
    if (!sym::learn(wish)) return false;
    return sym::is_crowded() || clauses_.size() > most_compared ||
           !contradictory(conds_of(clauses_));
  }

  std::vector<Clause>& clauses_;
  std::size_t adopted_ = 0;
};

}  // namespace

std::vector<Clause> everyday_clauses(const Study& study) {
  if (study.fails()) return {};
  std::vector<Clause> safe = study.conditions();
  safe.insert(safe.end(), study.cautions().begin(), study.cautions().end());
  std::vector<Clause> clauses = safe;
  const Roundings roundings = roundings_that_matter(study);
  {
    const sym::FactScope scope;
    Narrowing narrowing(clauses);
    for (const Preference& one : study.inference().preferences) {
      // A size that can only be 1 is broadcast on purpose.
      const bool is_broadcast = one.kind == Preference::Kind::equal &&
                                (sym::simplify(one.size).is(1) || sym::simplify(one.other).is(1));
      if (!is_broadcast) narrowing.adopt(one.holds());
    }
    for (const Rounding& rounding : roundings) narrowing.leave_no_remainder(rounding);
  }
  if (clauses.size() == study.conditions().size()) return clauses;
  Reduction reduced = reduce(clauses);
  return reduced.contradiction ? safe : std::move(reduced.clauses);
}

}  // namespace dimwise::analysis
