#include "rewrite/fold/rounds.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "analysis/describer.hpp"
#include "rewrite/fold/pass.hpp"
#include "rewrite/fold/rounding.hpp"
#include "rewrite/fold/structure.hpp"
#include "symbolic/text.hpp"

namespace dimwise::rewrite::folding {
namespace {

using analysis::Study;

// Whether an assumed minimum is needed shows only by folding without it. The nodes that all such
// trials may cover, and their number:
constexpr std::int64_t most_nodes_in_trials = 6000;
constexpr std::int64_t most_trials = 8;

/// What a node without a rule yields is only the file's claim, and nothing may rest on that.
bool drop_claims(graph::Model& model) {
  const Operators operators(model);
  bool has_dropped = false;
  for (NodeId node = 0; node < model.nodes.size(); ++node) {
    if (operators.is_modelled(node)) continue;
    for (const ValueId output : outputs_of(model, node)) {
      if (output != none) has_dropped |= std::exchange(model.values[output].declared, none) != none;
    }
  }
  return has_dropped;
}

/// Makes plain weights of the defaults that the study took as constants.
bool freeze_defaults(graph::Model& model, const Study& study) {
  return 0 != std::erase_if(model.graphs[graph::main_graph].inputs, [&](ValueId input) {
           if (study.inference().values[input].constant != none)
             model.values[input].is_input = false;
           return !model.values[input].is_input;
         });
}

/// The conditions among these that the study's own do not imply.
std::vector<Condition> lost_among(std::vector<Condition> conditions, const Study& study) {
  if (conditions.empty()) return {};
  const Study::Session session(study);
  std::unordered_map<std::string, Expr> sizes;
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    sizes[study.symbol(input.id).name] = study.symbol(input.id).expr;
  }
  std::erase_if(conditions, [&](const Condition& condition) {
    return std::ranges::any_of(study.conditions(), [&](const analysis::Clause& clause) {
      return analysis::text_of(clause) == condition.holds;
    });
  });
  // All are parsed before any is learnt, so that none is rewritten by another.
  std::vector<sym::Cond> claims;
  claims.reserve(conditions.size());
  for (const Condition& condition : conditions) {
    claims.push_back(sym::parse_cond(
        condition.holds, [&](std::string_view name) { return sizes.at(std::string(name)); }));
  }
  const sym::FactScope scope;
  if (!analysis::learn_all(study.conditions())) return conditions;
  std::vector<Condition> lost;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (sym::simplify(claims[i]).is_true()) continue;
    sym::learn(claims[i]);
    lost.push_back(std::move(conditions[i]));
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
    sweep(next, knowledge);
    const std::vector<NodeId> rounding = nodes_that_round(knowledge, next.model());
    if (rounding.empty()) return Candidate{next, weigh(next.model())};
    if (std::ranges::count_if(rounding, [&](NodeId node) { return knowledge.pin(node); }) == 0)
      break;
  }
  return std::nullopt;
}

/// A draft with its analysis, and with what it has come to rely on.
class Attempt {
 public:
  /// The study is what these options give for the draft, or else `redo` must follow.
  Attempt(Draft draft, infer::Options options, std::shared_ptr<const Study> study)
      : folded_{std::move(draft)},
        options_(std::move(options)),
        study_(std::move(study)),
        weight_(weigh(folded_.draft.model())) {
    options_.keep_calls = true;
  }

  [[nodiscard]] const Study& study() const { return *study_; }
  [[nodiscard]] const infer::Options& options() const { return options_; }
  [[nodiscard]] const Weight& weight() const { return weight_; }
  [[nodiscard]] Folded& folded() { return folded_; }

  /// Gives the draft another analysis.
  void redo(infer::Options options) {
    options_ = std::move(options);
    study_ = std::make_shared<const Study>(folded_.draft.shared(), options_);
  }

  /// Relies on those of the conditions that are neither enforced nor assumed yet.
  void keep(const std::vector<Condition>& conditions) {
    const std::vector<Condition> lost = lost_among(conditions, *study_);
    if (lost.empty()) return;
    for (const Condition& condition : lost) {
      options_.assumptions.push_back(condition.holds);
      folded_.reliance.conditions.push_back(condition);
    }
    redo(options_);
  }

  /// False if not even one round changes anything.
  bool settle() {
    bool has_improved = false;
    while (!study_->fails() && improve()) has_improved = true;
    return has_improved;
  }

 private:
  bool improve() {
    const std::shared_ptr<const Study> study = study_;
    const Reliance relied_on = premises();
    Knowledge knowledge(*study);
    const auto after = [&](const Move& move) { return after_move(folded_.draft, knowledge, move); };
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

  /// What the study takes for granted, beyond its options and the ranges of its sizes.
  [[nodiscard]] Reliance premises() const {
    const analysis::Describer describer(*study_);
    Reliance premises{{}, describer.conditions(study_->conditions())};
    for (const analysis::Clause& bound : exactness_bounds(*study_)) {
      std::string text = analysis::text_of(bound);
      if (std::ranges::count(options_.assumptions, text) != 0) continue;
      premises.assumptions.push_back(std::move(text));
    }
    return premises;
  }

  // Later rounds assume what the result will store, so that they see what a second fold would.
  bool adopt(std::optional<Candidate> candidate, const Reliance& relied_on) {
    if (!candidate || candidate->weight >= weight_) return false;
    Draft& next = candidate->draft;
    drop_claims(next.model());
    const std::vector<std::string>& bounds = relied_on.assumptions;
    infer::Options options = options_;
    options.assumptions.insert(options.assumptions.end(), bounds.begin(), bounds.end());
    auto study = std::make_shared<const Study>(next.shared(), options);
    if (study->fails()) return false;
    std::ranges::copy(bounds, std::back_inserter(folded_.reliance.assumptions));
    folded_.draft = std::move(next);
    folded_.is_changed = true;
    weight_ = candidate->weight;
    options_ = std::move(options);
    study_ = std::move(study);
    keep(relied_on.conditions);
    return true;
  }

  Folded folded_;
  infer::Options options_;
  std::shared_ptr<const Study> study_;
  Weight weight_;
};

infer::Options with_zero_allowed(infer::Options options, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    options.dims.push_back({name, {0, sym::Interval::no_high}});
  }
  return options;
}

/// The sizes whose least value is this one only by default.
std::vector<std::string> sizes_from(const Study& study, std::int64_t least) {
  std::vector<std::string> names;
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    const sym::Symbol& symbol = study.symbol(input.id);
    if (study.is_given(input) || symbol.range.low != least || symbol.range.is_point()) continue;
    names.push_back(symbol.name);
  }
  return names;
}

/// Folds under the default minimums, and then without as many of them as cost nothing. Gives false
/// if there was nothing to fold, or if nothing was left out that the next analysis will assume.
bool fold_sparingly(Attempt& attempt) {
  const Attempt start = attempt;
  const std::vector<std::string> assumed = sizes_from(start.study(), 1);
  if (!attempt.settle()) return false;

  const Weight goal = attempt.weight();
  const std::vector<Condition> lost = attempt.folded().reliance.conditions;
  std::int64_t trials = std::min(most_trials, most_nodes_in_trials / start.weight().nodes);
  std::vector<std::string> spared;
  const auto try_without = [&](const std::vector<std::string>& names) {
    if (names.empty() || trials-- <= 0) return false;
    Attempt trial = start;
    trial.redo(with_zero_allowed(start.options(), names));
    if (!trial.settle() || trial.weight() > goal) return false;
    attempt = std::move(trial);
    spared = names;
    return true;
  };
  if (!try_without(assumed) && assumed.size() > 1) {
    for (const std::string& name : assumed) {
      std::vector<std::string> names = spared;
      names.push_back(name);
      try_without(names);
    }
  }

  std::vector<std::string>& stored = attempt.folded().reliance.assumptions;
  for (const std::string& name : assumed) {
    const std::string least = name + " >= 1";
    if (std::ranges::count(spared, name) + std::ranges::count(stored, least) == 0) {
      stored.push_back(least);
    }
  }
  if (spared.empty()) return false;
  infer::Options options = attempt.options();
  options.dims = start.options().dims;
  attempt.redo(std::move(options));
  // Where sizes may be 0, the analysis may not have found all of these.
  attempt.keep(lost);
  return true;
}

}  // namespace

Folded fold_in_rounds(const std::shared_ptr<const Study>& original, std::span<const ValueId> kept) {
  Draft draft(original->model());
  std::vector<ValueId>& outputs = draft.model().graphs[graph::main_graph].outputs;
  outputs.insert(outputs.end(), kept.begin(), kept.end());
  bool differs = !kept.empty() || !draft.model().functions.empty();
  differs |= drop_claims(draft.model());
  differs |= freeze_defaults(draft.model(), *original);

  // A cache may be empty, also if the node that showed it to be a cache is folded away.
  const std::vector<std::string> caches = sizes_from(*original, 0);
  Attempt attempt(std::move(draft), with_zero_allowed(original->options(), caches), original);
  if (differs) attempt.redo(attempt.options());
  while (fold_sparingly(attempt)) {
  }
  for (const std::string& name : caches) {
    if (!attempt.study().find_symbol(name)->is_cache) {
      attempt.folded().reliance.assumptions.push_back(name + " >= 0");
    }
  }
  return std::move(attempt.folded());
}

}  // namespace dimwise::rewrite::folding
