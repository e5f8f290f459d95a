// Every step replaces one clause by another that is equivalent under the clauses that remain, so
// the whole stays equivalent, and nothing is discharged by a fact that came from it.
#include "conditions/solver.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "conditions/cases.hpp"
#include "conditions/nonlinear.hpp"
#include "conditions/phrases.hpp"
#include "conditions/rewording.hpp"
#include "symbolic/context.hpp"
#include "symbolic/text.hpp"
#include "symbolic/work.hpp"

namespace dimwise::analysis {
namespace {

using sym::SizeSet;

/// Comparing each clause with all the others is quadratic, so longer lists get linear passes only.
constexpr std::size_t max_compared = 40;
/// Each fact slows later proofs down, so a linear pass learns no more than these.
constexpr std::size_t max_learnt = 200;
constexpr int max_rounds = 4;
constexpr int max_tabulations = 8;

/// All that is demanded of one symbol alone.
class Axis {
 public:
  explicit Axis(const SizeSet& possible) : possible_(possible), left_(possible) {}

  /// False if the demand cannot be solved exactly.
  bool add(Clause demand) {
    if (left_.all_satisfy(demand.holds)) return true;
    std::optional<SizeSet> narrowed = left_.where(demand.holds);
    if (!narrowed && ++tabulations_ <= max_tabulations) {
      demand.holds = tabulated(demand.holds, left_);
      if (demand.holds.known() && left_.all_satisfy(demand.holds)) return true;
      if (demand.holds.known()) narrowed = left_.where(demand.holds);
    }
    if (!narrowed) return false;
    left_ = std::move(*narrowed);
    steps_.push_back({demand, left_});
    return true;
  }

  [[nodiscard]] bool is_empty() const { return left_.empty(); }

  [[nodiscard]] std::vector<Clause> clauses(const sym::Symbol& symbol) const {
    if (steps_.empty()) return {};
    if (auto phrased = phrased_clauses(symbol)) return std::move(*phrased);
    std::vector<Clause> raw;
    raw.reserve(steps_.size());
    for (const Step& step : steps_) raw.push_back(step.demand);
    return raw;
  }

 private:
  struct Step {
    Clause demand;
    SizeSet left;
  };

  [[nodiscard]] std::optional<std::vector<Clause>> phrased_clauses(
      const sym::Symbol& symbol) const {
    auto phrases = is_empty() ? std::nullopt : describe_sizes(symbol, left_, possible_);
    if (!phrases) return std::nullopt;
    std::vector<Clause> clauses;
    std::optional<SizeSet> described = possible_;
    for (Phrase& phrase : *phrases) {
      // The node to blame is the first by which the phrase has to hold.
      const auto cause = std::ranges::partition_point(
          steps_, [&](const Step& step) { return !step.left.all_satisfy(phrase.holds); });
      described = described->where(phrase.holds);
      if (cause == steps_.end() || !described) return std::nullopt;
      clauses.push_back({phrase.holds, cause->demand.source, std::move(phrase.text)});
    }
    const bool is_exact = std::ranges::all_of(
        steps_, [&](const Step& step) { return described->all_satisfy(step.demand.holds); });
    if (!is_exact) return std::nullopt;
    return clauses;
  }

  SizeSet possible_;
  SizeSet left_;
  std::vector<Step> steps_;
  int tabulations_ = 0;
};

class Solver {
 public:
  explicit Solver(std::span<const Clause> demands) : mixed_(demands.begin(), demands.end()) {}

  Reduction run() {
    separate();
    const int rounds = sym::is_crowded() ? 0 : max_rounds;
    for (int round = 0; round < rounds && !contradiction_ && simplify_mixed(); ++round) {
      separate();
    }
    std::vector<Clause> clauses = axis_clauses();
    const std::size_t axis_count = clauses.size();
    clauses.insert(clauses.end(), mixed_.begin(), mixed_.end());
    if (!contradiction_ && !mixed_.empty() && !sym::is_crowded()) {
      if (clauses.size() <= max_compared && contradictory(conds_of(clauses))) {
        contradiction_ = std::ranges::max(clauses, {}, &Clause::source).source;
      } else {
        drop_implied_bounds(clauses, axis_count);
      }
    }
    return {std::move(clauses), contradiction_};
  }

 private:
  /// Moves what concerns one symbol alone out of `mixed_`.
  void separate() {
    std::unordered_set<std::uint32_t> seen;
    for (const Clause& demand : std::exchange(mixed_, {})) {
      for (const Cond part : conjuncts(demand.holds)) {
        if (!part.known() || part.is_true() || !seen.insert(part.handle()).second) continue;
        const Clause clause{part, demand.source};
        if (!add_to_axis(clause)) mixed_.push_back(clause);
        if (part.is_false()) contradiction_ = demand.source;
        if (contradiction_) return;
      }
    }
  }

  bool add_to_axis(const Clause& clause) {
    const sym::Node node = sym::node_of(clause.holds);
    const SizeSet* possible =
        node.has_one_symbol() ? sym::allowed_sizes(node.only_symbol) : nullptr;
    if (possible == nullptr) return false;
    Axis& axis = axes_.try_emplace(node.only_symbol, *possible).first->second;
    if (!axis.add(clause)) return false;
    if (axis.is_empty()) contradiction_ = clause.source;
    return true;
  }

  [[nodiscard]] std::vector<Clause> axis_clauses() const {
    std::vector<Clause> all;
    for (const auto& [id, axis] : axes_) {
      const std::vector<Clause> clauses = axis.clauses(sym::Context::active().symbols()[id]);
      all.insert(all.end(), clauses.begin(), clauses.end());
    }
    return all;
  }

  /// Says whether anything changed.
  bool simplify_mixed() {
    if (mixed_.empty()) return false;
    const std::vector<Cond> before = conds_of(mixed_);
    const sym::FactScope scope;
    learn_all(axis_clauses());
    if (mixed_.size() > max_compared) {
      // Later demands are the stronger ones as a rule, so they get to discharge earlier ones.
      std::ranges::reverse(mixed_);
      drop_implied_by_earlier();
      std::ranges::reverse(mixed_);
    }
    if (mixed_.size() <= max_compared) {
      // Of two equivalent demands the first stays, as that is the node at which a run fails.
      for (std::size_t i = mixed_.size(); i-- > 0;) simplify_under_others(mixed_[i]);
    } else {
      for (Clause& clause : mixed_) clause.holds = lightest_form(clause.holds);
    }
    return !std::ranges::equal(before, conds_of(mixed_), [](Cond a, Cond b) { return a.is(b); });
  }

  void drop_implied_by_earlier() {
    const sym::FactScope scope;
    std::size_t learnt = 0;
    for (Clause& clause : mixed_) {
      if (sym::proves(clause.holds)) {
        clause.holds = true;
      } else if (++learnt <= max_learnt && !sym::learn(clause.holds)) {
        break;
      }
    }
    std::erase_if(mixed_, [](const Clause& clause) { return clause.holds.is_true(); });
  }

  void simplify_under_others(Clause& clause) {
    const Cond own = std::exchange(clause.holds, true);
    const std::vector<Cond> others = conds_of(mixed_);
    if (entails(others, own)) return;
    const Cond pruned = reworded(own, others);
    const sym::FactScope scope;
    clause.holds = learn_all(mixed_) ? lightest_form(pruned) : pruned;
  }

  /// Drops those of the first `count` clauses that the rest imply, as `seq <= 512` follows from
  /// `past + seq <= 512`.
  static void drop_implied_bounds(std::vector<Clause>& clauses, std::size_t count) {
    if (clauses.size() > max_compared) return;
    for (Clause& clause : std::span(clauses).first(count)) {
      // A fixed size says more to the reader than what implies it.
      if (sym::node_of(clause.holds).kind == sym::Kind::zero) continue;
      const Cond own = std::exchange(clause.holds, true);
      if (!entails(conds_of(clauses), own)) clause.holds = own;
    }
    std::erase_if(clauses, [](const Clause& clause) { return clause.holds.is_true(); });
  }

  std::map<sym::SymbolId, Axis> axes_;
  /// On several symbols, or on one in a way that cannot be solved exactly.
  std::vector<Clause> mixed_;
  std::optional<std::uint32_t> contradiction_;
};

}  // namespace

Reduction reduce(std::span<const Clause> demands) { return Solver(demands).run(); }

std::vector<Cond> conds_of(std::span<const Clause> clauses) {
  std::vector<Cond> conds;
  conds.reserve(clauses.size());
  for (const Clause& clause : clauses) conds.push_back(clause.holds);
  return conds;
}

bool learn_all(std::span<const Clause> clauses) {
  // In a crowded context the others are many, and little follows from them.
  return std::ranges::all_of(clauses, [](const Clause& one) {
    return (sym::is_crowded() && !sym::node_of(one.holds).has_one_symbol()) ||
           sym::learn(one.holds);
  });
}

std::string text_of(const Clause& clause) {
  return clause.text.empty() ? sym::to_string(clause.holds) : clause.text;
}

}  // namespace dimwise::analysis
