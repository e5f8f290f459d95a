#include "infer/branches.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "infer/formulas.hpp"
#include "infer/join.hpp"
#include "infer/site.hpp"

namespace dimwise::infer {
namespace {

void adopt(Site& site, Cond guard, const Demand& demand) {
  Driver& driver = site.driver();
  Ledger& ledger = driver.ledger();
  const auto why = [&] { return demand.why; };
  const Cond over_sizes = without_data(guard);
  if (demand.kind == Demand::Kind::caution || !over_sizes.is(guard)) {
    ledger.caution(sym::implies(over_sizes, demand.holds), demand.place, why);
    if (demand.kind == Demand::Kind::caution) return;
  }
  if (ledger.demand(sym::implies(guard, demand.holds), demand.from_kernel, demand.place, why))
    return;
  ledger.report(Severity::error, shape_mismatch, demand.place, demand.why);
  driver.remarks().failed = true;
  throw RuleEnded{};
}

// What follows from the demands of every branch is a condition, even if contents choose the branch.
void adopt_common_demands(Site& site, std::span<Outcome> outcomes) {
  if (outcomes.size() < 2 || !std::ranges::all_of(outcomes, &Outcome::can_succeed)) return;
  const auto is_condition = [](const Demand& one) { return one.kind == Demand::Kind::condition; };
  std::vector<const Demand*> common;
  for (const Outcome& outcome : outcomes) {
    for (const Demand& demand : outcome.demands | std::views::filter(is_condition)) {
      common.push_back(&demand);
    }
  }
  for (const Outcome& outcome : outcomes) {
    if (common.empty()) return;
    const sym::FactScope scope;
    std::unordered_set<std::uint32_t> own;
    // Under a guard over sizes, each demand becomes an exact condition anyway.
    const bool is_by_contents = !without_data(outcome.guard).is(outcome.guard);
    for (const Demand& demand : outcome.demands | std::views::filter(is_condition)) {
      own.insert(demand.holds.handle());
      if (is_by_contents) sym::learn(demand.holds);
    }
    std::erase_if(common, [&](const Demand* one) {
      return !own.contains(one->holds.handle()) && !(is_by_contents && sym::proves(one->holds));
    });
  }
  for (const Demand* demand : common) adopt(site, true, *demand);
}

}  // namespace

void adopt_demands(Site& site, const Outcome& outcome) {
  if (!outcome.mismatch) {
    for (const Demand& demand : outcome.demands) adopt(site, outcome.guard, demand);
    return;
  }
  const Finding& mismatch = *outcome.mismatch;
  adopt(site, outcome.guard,
        {.holds = false,
         .place = {mismatch.problem.node, mismatch.call},
         .why = mismatch.problem.message});
}

void merge_branches(Site& site, std::span<Outcome> outcomes, sym::SymbolId first_local) {
  adopt_common_demands(site, outcomes);
  for (const Outcome& outcome : outcomes) adopt_demands(site, outcome);
  if (std::ranges::none_of(outcomes, &Outcome::can_succeed))
    site.fail("needs a branch that can run");
  for (int i = 0; i < site.output_count(); ++i) {
    std::vector<Alternative> cases;
    for (Outcome& outcome : outcomes) {
      if (!outcome.can_succeed() || sym::refutes(outcome.guard)) continue;
      cases.push_back({outcome.guard, std::make_shared<const Value>(std::move(outcome.values[i]))});
    }
    if (site.has_output(i) && !cases.empty()) site.output(i) = join(site, cases, first_local);
  }
}

}  // namespace dimwise::infer
