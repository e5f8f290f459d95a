#include "deploy/comparison.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "conditions/advice.hpp"
#include "conditions/cases.hpp"
#include "conditions/describer.hpp"
#include "conditions/element_limits.hpp"
#include "conditions/everyday.hpp"
#include "conditions/points.hpp"
#include "conditions/question.hpp"
#include "infer/containers.hpp"
#include "infer/stored.hpp"
#include "symbolic/rebuild.hpp"
#include "symbolic/text.hpp"

namespace dimwise::deploy {
namespace {

using analysis::Clause;
using analysis::Ranges;
using analysis::Study;
using sym::Cond;
using sym::Expr;
using Kind = Change::Kind;

/// All formulas here are of the old model's context.
class Comparison {
 public:
  Comparison(const Study& before, const Study& after, const Pairing& pairing)
      : before_(before),
        after_(after),
        pairing_(pairing),
        outputs_(described_outputs()),
        session_(before) {
    for (const infer::InputSymbol& symbol : after.inference().input_symbols) {
      const auto [input, axis] = symbol.axes.front();
      const auto pair = std::ranges::find(pairing.inputs, input, &Pair::after);
      if (pair != pairing.inputs.end())
        symbols_[symbol.id] = before.inference().values[pair->before].shape.at(axis);
    }
    served_ = analysis::conds_of(before.conditions());
    std::ranges::copy(before.inference().algebra->exactness_assumptions(),
                      std::back_inserter(served_));
    everyday_ = analysis::find_point(before, analysis::conds_of(analysis::everyday_clauses(before)))
                    .value_or(Ranges{});
  }

  std::vector<Change> run(const Likeness& likeness, bool heeds_stored_assumptions) && {
    std::vector<Clause> needs = fixed_axes();
    const bool is_dead = after_.fails();
    if (!likeness.fails_no_more && !is_dead) append(needs, analysis::conds_of(after_.conditions()));
    compare_sizes(needs, true, "");
    still_served_ = served_;
    std::ranges::copy(analysis::conds_of(needs), std::back_inserter(still_served_));
    if (const auto& stored = after_.inference().stored; stored && heeds_stored_assumptions)
      compare_stored(*stored);
    if (is_dead) {
      report_failure();
      return std::move(changes_);
    }
    if (!likeness.fails_no_more) compare_risks();
    runs_as_stated_ = likeness.fails_no_more || after_.complete();
    for (std::size_t i = 0; i < pairing_.outputs.size(); ++i) {
      if (!likeness.same_outputs.contains(pairing_.outputs[i].before)) compare_output(i);
    }
    return std::move(changes_);
  }

 private:
  [[nodiscard]] std::vector<std::pair<ValueInfo, ValueInfo>> described_outputs() const {
    const auto described = [](const Study& study, graph::ValueId id) {
      return analysis::Describer(study).value({id, graph::none, &study.inference().values[id]});
    };
    std::vector<std::pair<ValueInfo, ValueInfo>> outputs;
    outputs.reserve(pairing_.outputs.size());
    for (const auto& [old, now] : pairing_.outputs)
      outputs.emplace_back(described(before_, old), described(after_, now));
    return outputs;
  }

  [[nodiscard]] Expr imported(Expr formula) const {
    return sym::import_from(*after_.inference().algebra, formula, [this](sym::SymbolId id) {
      return symbols_.contains(id) ? symbols_.at(id) : Expr::unknown();
    });
  }
  [[nodiscard]] Cond imported(Cond cond) const {
    return sym::as_cond(imported(sym::as_operand(cond)));
  }

  void append(std::vector<Clause>& clauses, const std::vector<Cond>& of_new_model) const {
    for (const Cond cond : of_new_model) clauses.push_back({imported(cond)});
  }

  [[nodiscard]] static bool follows(Cond claim, const std::vector<Cond>& premises) {
    if (claim.is_true() || std::ranges::any_of(premises, [&](Cond one) { return one.is(claim); }))
      return true;
    return claim.known() && analysis::entails(premises, claim);
  }

  /// A request that the old model surely serves, within the rules, at which the claim is false.
  [[nodiscard]] std::optional<Evidence> evidence_against(Cond claim,
                                                         std::vector<Cond> rules) const {
    if (!claim.known() || sym::depends_on_contents(claim)) return std::nullopt;
    const std::vector<sym::SymbolId> symbols = sym::symbols_in(claim);
    rules.push_back(!claim);
    std::ranges::copy(analysis::conds_of(before_.cautions()), std::back_inserter(rules));
    const auto point = analysis::find_point(before_, rules, everyday_, symbols);
    if (!point) return std::nullopt;
    // More is known at particular sizes than in general.
    const auto particular = analysis::redo_at(before_, *point);
    if (!particular->complete() || !particular->conditions().empty() ||
        particular->inference().possible_misread)
      return std::nullopt;
    Evidence evidence;
    for (const sym::SymbolId id : symbols)
      evidence.sizes[before_.symbol(id).name] = point->at(id).low;
    for (const graph::ValueId input : before_.graph().inputs) {
      if (const auto shape = analysis::shape_at(before_.inference().values[input], *point))
        evidence.input_shapes[std::string(before_.model().values[input].name)] = *shape;
    }
    for (const auto& [input, elements] : before_.options().values)
      evidence.values[input] = elements;
    return evidence;
  }

  void add(std::string code, std::string subject, std::string message,
           std::optional<Evidence> evidence, bool is_certain = false) {
    changes_.push_back({evidence || is_certain ? Kind::breaks : Kind::unproved, std::move(code),
                        std::move(subject), std::move(message), std::move(evidence)});
  }

  [[nodiscard]] std::vector<Clause> fixed_axes() const {
    std::vector<Clause> clauses;
    for (const auto& [old, now] : pairing_.inputs) {
      const infer::Shape& fed = before_.inference().values[old].shape;
      const infer::Shape& taken = after_.inference().values[now].shape;
      for (int axis = 0; axis < std::min(fed.rank(), taken.rank()); ++axis)
        clauses.push_back({fed[axis] == imported(taken[axis])});
    }
    return clauses;
  }

  /// `are_enforced` if a run that breaks one fails.
  void compare_sizes(std::vector<Clause> needs, bool are_enforced, std::string_view remark) {
    const auto is_open = [](const Clause& one) { return !one.holds.known(); };
    if (std::erase_if(needs, is_open) != 0)
      add("sizes", "the sizes", "must meet a condition that cannot be stated in the old ones", {});
    std::erase_if(needs, [&](const Clause& one) { return follows(one.holds, served_); });
    const std::vector<analysis::Advice> were = analysis::advice_on(before_, before_.conditions());
    for (const analysis::Advice& advice : analysis::advice_on(before_, needs)) {
      const auto was = std::ranges::find(were, advice.subject, &analysis::Advice::subject);
      const std::string past = advice.subject == "the sizes" ? ""
                               : was != were.end()        ? fmt::format("was {}, and ", was->words)
                               : advice.sizes.size() == 1 ? "had no limit of its own, and "
                                                          : "";
      Cond claim = true;
      for (const Cond rule : advice.rules) claim = claim && rule;
      add("sizes", advice.subject, fmt::format("{}must now be {}{}", past, advice.words, remark),
          are_enforced ? evidence_against(claim, served_) : std::nullopt);
    }
  }

  void compare_stored(const infer::Stored& stored) {
    std::vector<Clause> claims;
    append(claims, stored.conds);
    std::erase_if(claims, [&](const Clause& one) { return follows(one.holds, still_served_); });
    compare_sizes(std::move(claims), false, ", which a rewrite relied on");
    for (const infer::Options::InputValue& value : stored.record.values) {
      const auto is_same = [&](const auto& old) {
        return old.input == value.input && old.elements == value.elements;
      };
      const auto& old = before_.inference().stored;
      if (std::ranges::none_of(before_.options().values, is_same) &&
          !(old && std::ranges::any_of(old->record.values, is_same)))
        add("elements", value.input,
            fmt::format("must now hold [{}], which a rewrite relied on",
                        fmt::join(value.elements, ", ")),
            {});
    }
  }

  void report_failure() {
    const infer::Finding* const error = after_.first_error();
    const infer::Demand* const demand =
        error == nullptr ? &after_.inference().demands[after_.dead_end().value_or(0)] : nullptr;
    const std::string why =
        error != nullptr
            ? analysis::sentence(analysis::node_at(after_, {error->problem.node, error->call}),
                                 error->problem.message)
            : analysis::sentence(analysis::node_at(after_, demand->place), demand->why);
    add("fails", "the model", "runs at none of the old sizes: " + why,
        evidence_against(false, served_), true);
  }

  /// What may fail a run that meets the conditions.
  void compare_risks() {
    std::vector<Clause> cautions;
    append(cautions, analysis::conds_of(after_.cautions()));
    std::erase_if(cautions, [&](const Clause& one) { return follows(one.holds, still_served_); });
    compare_sizes(std::move(cautions), false, ", or a run may fail that did not");
    const infer::Inference& now = after_.inference();
    if (now.incomplete && !(now.lacks_only_cautions && after_.unmet_cautions().empty())) {
      add("incomplete", "the model",
          "may have further limits: " +
              analysis::sentence(analysis::node_at(after_, now.incomplete->place),
                                 now.incomplete->reason),
          {});
    }
    const std::vector<infer::ElementDemand> old_limits = analysis::element_limits(before_);
    std::vector<infer::ElementDemand> new_limits;
    {
      const Study::Session session(after_);
      new_limits = analysis::element_limits(after_);
    }
    for (const infer::ElementDemand& limit : new_limits) compare_elements(limit, old_limits);
  }

  static std::string words_for(const infer::ElementDemand& limit) {
    if (limit.is_divisor) return "other than 0";
    if (!limit.most.known()) return "of at least " + sym::to_string(limit.least);
    return limit.least.known() ? fmt::format("from {} to {}", sym::to_string(limit.least),
                                             sym::to_string(limit.most))
                               : "of at most " + sym::to_string(limit.most);
  }

  void compare_elements(infer::ElementDemand now,
                        const std::vector<infer::ElementDemand>& old_limits) {
    const auto pair = std::ranges::find(pairing_.inputs, now.part.input, &Pair::after);
    if (pair == pairing_.inputs.end()) return;
    const bool has_least = now.least.known();
    const bool has_most = now.most.known();
    for (Expr* formula : {&now.least, &now.most, &now.part.first, &now.part.count})
      *formula = imported(*formula);
    now.when = imported(now.when);
    const auto holds = [&](Cond claim) {
      return follows(sym::implies(now.when, claim), still_served_);
    };
    const auto covers = [&](const infer::ElementDemand& old) {
      const Expr old_end = old.part.first + old.part.count;
      return old.part.input == pair->before && old.is_divisor == now.is_divisor &&
             holds(old.when) &&
             (old.part.axis < 0 ||
              (old.part.axis == now.part.axis && holds(old.part.first <= now.part.first) &&
               holds(old_end >= now.part.first + now.part.count)));
    };
    const auto is_within = [&](const infer::ElementDemand& old) {
      return covers(old) && (!has_least || holds(old.least >= now.least)) &&
             (!has_most || holds(old.most <= now.most));
    };
    if (holds(false) || std::ranges::any_of(old_limits, is_within)) return;
    const auto old = std::ranges::find_if(old_limits, covers);
    const auto on_input = std::ranges::count(old_limits, pair->before,
                                             [](const auto& one) { return one.part.input; });
    const bool is_narrower =
        old == old_limits.end()
            ? on_input == 0
            : on_input == 1 && (holds(old->most > now.most) || holds(old->least < now.least));
    add("elements", std::string(before_.model().values[pair->before].name),
        fmt::format(
            "{}must now have elements {}",
            old == old_limits.end() ? "" : fmt::format("took elements {}, and ", words_for(*old)),
            words_for(now)),
        {}, is_narrower && now.when.is_true() && before_.complete());
  }

  /// Whether two values of one kind have the same sizes. Unknown if some are not known.
  [[nodiscard]] Cond same_sizes(const infer::Value& old, const infer::Value& now) const {
    if (old.kind == graph::TypeKind::tensor) {
      if (!old.has_rank || !now.has_rank || old.is_declared || now.is_declared)
        return Cond::unknown();
      Cond all = old.shape.rank() == now.shape.rank();
      for (int axis = 0; axis < old.shape.rank() && !all.is_false(); ++axis) {
        const Cond same = old.shape[axis] == imported(now.shape[axis]);
        if (!follows(same, still_served_)) all = all && same;
      }
      return all;
    }
    if (old.kind == graph::TypeKind::map) return true;
    const infer::Value old_item = infer::item_at(old, Expr::unknown());
    // The new model's items are joined in its own context.
    const infer::Value new_item = [&] {
      const Study::Session session(after_);
      return infer::item_at(now, Expr::unknown());
    }();
    const Expr length = infer::length_of(old);
    const Cond same_length = length == imported(infer::length_of(now));
    if (infer::length_of(old).is(0)) return same_length;
    return old_item.kind == new_item.kind && old_item.kind != graph::TypeKind::unknown
               ? same_length && same_sizes(old_item, new_item)
               : Cond::unknown();
  }

  void compare_output(std::size_t index) {
    const infer::Value& old = before_.inference().values[pairing_.outputs[index].before];
    const infer::Value& now = after_.inference().values[pairing_.outputs[index].after];
    const auto& [was, is] = outputs_[index];
    const std::string change = fmt::format("was {}, and is now {}", type_text(was), type_text(is));
    const bool are_typed = old.dtype != DType::unknown && now.dtype != DType::unknown;
    if (old.kind != now.kind || old.dtype != now.dtype || old.kind == graph::TypeKind::unknown)
      return add("output-type", was.name, change, {}, are_typed);
    const Cond same = same_sizes(old, now);
    if (follows(same, still_served_)) return;
    auto evidence = runs_as_stated_ ? evidence_against(same, still_served_) : std::nullopt;
    if (type_text(was) == type_text(is))
      return add("output-shape", was.name,
                 fmt::format("is {} in both, and is computed in another way", type_text(is)),
                 std::move(evidence));
    add("output-shape", was.name, change, std::move(evidence), same.is_false());
  }

  const Study& before_;
  const Study& after_;
  const Pairing& pairing_;
  std::vector<std::pair<ValueInfo, ValueInfo>> outputs_;
  Study::Session session_;
  /// By the new model's input sizes.
  std::map<sym::SymbolId, Expr> symbols_;
  /// The sizes that the old model may serve, past a caution too, and those of them that meet the
  /// new one's conditions.
  std::vector<Cond> served_;
  std::vector<Cond> still_served_;
  bool runs_as_stated_ = false;
  Ranges everyday_;
  std::vector<Change> changes_;
};

}  // namespace

std::vector<Change> compare_requests(const Study& before, const Study& after,
                                     const Pairing& pairing, const Likeness& likeness,
                                     bool heeds_stored_assumptions) {
  return Comparison(before, after, pairing).run(likeness, heeds_stored_assumptions);
}

}  // namespace dimwise::deploy
