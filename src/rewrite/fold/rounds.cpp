#include "rewrite/fold/rounds.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "conditions/describer.hpp"
#include "dimwise/notation/formula.hpp"
#include "rewrite/fold/pass.hpp"
#include "rewrite/fold/rounding.hpp"
#include "rewrite/fold/structure.hpp"
#include "symbolic/rebuild.hpp"

namespace dimwise::rewrite::folding {
namespace {

using analysis::Study;

/// What a node without a rule yields is only the file's claim, and nothing may rest on that.
void drop_claims(graph::Model& model) {
  const std::vector<bool> is_modelled = modelled_operators(model);
  for (NodeId node = 0; node < model.nodes.size(); ++node) {
    if (is_modelled[model.nodes[node].op]) continue;
    for (const ValueId output : outputs_of(model, node)) {
      if (output != none) model.values[output].declared = none;
    }
  }
}

/// The positions of the conditions of `before` that those of `after` do not imply. Both have the
/// same input sizes.
std::vector<std::size_t> lost_conditions(const Study& before, const Study& after) {
  const Study::Session session(after);
  const auto own_symbol = [&](sym::SymbolId id) { return after.symbol(id).expr; };
  // All are imported before any is learnt, so that none is rewritten by another.
  std::vector<sym::Cond> claims;
  for (const analysis::Clause& clause : before.conditions()) {
    claims.push_back(sym::as_cond(
        import_from(*before.inference().algebra, sym::as_operand(clause.holds), own_symbol)));
  }
  const sym::FactScope scope;
  analysis::learn_all(after.conditions());
  std::vector<std::size_t> lost;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const auto is_same = [&](const analysis::Clause& kept) { return kept.holds.is(claims[i]); };
    if (std::ranges::any_of(after.conditions(), is_same) || sym::simplify(claims[i]).is_true())
      continue;
    sym::learn(claims[i]);
    lost.push_back(i);
  }
  return lost;
}

struct Candidate {
  Draft draft;
  Weight weight;
};

using Move = std::function<void(Draft&)>;

/// Makes the move, and again with more nodes pinned for as long as it would change a rounding.
std::optional<Candidate> after_move(const Draft& draft, Knowledge& knowledge, const Move& move) {
  constexpr int most_tries = 8;
  for (int tries = 0; tries < most_tries; ++tries) {
    Draft next = draft.clone();
    move(next);
    remove_dead_code(next, knowledge);
    const std::vector<NodeId> rounding = nodes_that_round(knowledge, next.model());
    if (rounding.empty()) return Candidate{next, weigh(next.model())};
    if (std::ranges::count_if(rounding, [&](NodeId node) { return knowledge.pin(node); }) == 0)
      break;
  }
  return std::nullopt;
}

/// The conditions of the form `n >= 1`: only an empty input breaks them.
bool asks_for_elements(const Condition& condition) {
  constexpr std::string_view bound = " >= 1";
  const std::string_view text = condition.holds;
  return text.ends_with(bound) && notation::is_name(text.substr(0, text.size() - bound.size()));
}

class Rounds {
 public:
  explicit Rounds(Work& work) : work_(work), weight_(weigh(work.draft.model())) {}

  std::vector<Condition> run() && {
    while (!work_.study().fails() && improve()) work_.is_changed = true;
    return std::move(lost_);
  }

 private:
  bool improve() {
    const std::shared_ptr<const Study> study = work_.latest;
    const std::vector<Condition> relied_on =
        analysis::Describer(*study).conditions(study->conditions());
    Knowledge knowledge(*study);
    const auto after = [&](const Move& move) { return after_move(work_.draft, knowledge, move); };
    const auto after_pass = [&](std::optional<Prices> prices) {
      return after([&](Draft& next) { run_pass(next, knowledge, prices); });
    };
    if (weight_.branches != 0) {
      auto inlined = after([&](Draft& next) { inline_decided_branches(next, knowledge); });
      if (adopt(std::move(inlined), relied_on)) return true;
    }
    std::optional<Candidate> recomputed = after_pass(Prices{});
    if (recomputed && recomputed->weight == weight_) return false;

    // Keeping to the shapes of the inputs is not worth a larger graph than pruning leaves.
    std::optional<Candidate> pruned = after_pass(std::nullopt);
    const Weight bar = pruned ? std::min(pruned->weight, weight_) : weight_;
    const auto grows = [&] {
      return recomputed && recomputed->weight.computations > bar.computations;
    };
    if (grows()) recomputed = after_pass(Prices{Prices::node + 1});
    const bool is_better = recomputed && !grows() && recomputed->weight < bar;
    return (is_better && adopt(std::move(recomputed), relied_on)) ||
           adopt(std::move(pruned), relied_on);
  }

  // A node that demands anything stays. But its demand may still be lost, where the sizes that it
  // is given were simplified under that very demand.
  bool adopt(std::optional<Candidate> candidate, const std::vector<Condition>& relied_on) {
    if (!candidate || candidate->weight >= weight_) return false;
    Work next = work_;
    next.draft = std::move(candidate->draft);
    next.redo();
    if (next.study().fails()) return false;
    for (const std::size_t index : lost_conditions(*work_.latest, next.study())) {
      if (!work_.may_check) return false;
      const Condition& condition = relied_on[index];
      next.options.assumptions.push_back(condition.holds);
      if (asks_for_elements(condition)) next.unchecked.push_back(condition.holds);
      lost_.push_back(condition);
      next.redo();
    }
    work_ = std::move(next);
    weight_ = candidate->weight;
    return true;
  }

  Work& work_;
  Weight weight_;
  std::vector<Condition> lost_;
};

}  // namespace

std::vector<Condition> fold_in_rounds(Work& work) {
  if (!work.is_changed) drop_claims(work.draft.model());
  return Rounds(work).run();
}

}  // namespace dimwise::rewrite::folding
