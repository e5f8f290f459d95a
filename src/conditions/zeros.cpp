#include "conditions/zeros.hpp"

#include <algorithm>

#include "conditions/cases.hpp"
#include "conditions/question.hpp"
#include "symbolic/rebuild.hpp"

namespace dimwise::analysis {
namespace {

/// Each takes an inference.
constexpr int most_inferences = 16;

/// `narrow` is complete, so it has only input sizes, whose ids are the same in both.
bool says_the_same(const Study& narrow, const Study& wide) {
  if (wide.fails() || !wide.inference().lacks_only_cautions || !wide.unmet_cautions().empty())
    return false;
  const Study::Session reading(narrow);
  const Study::Session session(wide);
  const auto imported = [&](Expr formula) {
    return sym::import_from(*narrow.inference().algebra, formula,
                            [&](sym::SymbolId id) { return wide.symbol(id).expr; });
  };
  std::vector<Cond> premises;
  for (const Clause& clause : narrow.conditions()) {
    premises.push_back(sym::as_cond(imported(sym::as_operand(clause.holds))));
  }
  const auto follows = [&](Cond claim) { return entails(premises, claim); };
  const auto is_same_size = [&](Expr stated, Expr actual) {
    return stated.known() && follows(imported(stated) == actual);
  };
  return std::ranges::all_of(wide.conditions(), follows, &Clause::holds) &&
         std::ranges::all_of(wide.cautions(), follows, &Clause::holds) &&
         std::ranges::all_of(narrow.graph().outputs, [&](graph::ValueId id) {
           return std::ranges::equal(narrow.inference().values[id].shape,
                                     wide.inference().values[id].shape, is_same_size);
         });
}

bool assumes_more_than_zero(const Study& study, sym::SymbolId id) {
  const Study::Session session(study);
  return sym::refutes(study.symbol(id).expr == 0);
}

}  // namespace

std::set<std::string> sizes_that_may_be_zero(const Study& study) {
  std::set<std::string> names;
  Ranges from_zero;
  int trials = 0;
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    const sym::Symbol& symbol = study.symbol(input.id);
    if (study.is_given(input) || symbol.range.low != 1 || symbol.range.has_high()) continue;
    if (!study.complete() || ++trials > most_inferences) break;
    from_zero[input.id] = {0, sym::Interval::no_high};
    const std::shared_ptr<const Study> wide = redo_at(study, from_zero);
    if (!assumes_more_than_zero(*wide, input.id) && says_the_same(study, *wide)) {
      names.insert(symbol.name);
    } else {
      from_zero.erase(input.id);
    }
  }
  return names;
}

}  // namespace dimwise::analysis
