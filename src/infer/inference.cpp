#include "infer/inference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "graph/limits.hpp"
#include "infer/driver.hpp"
#include "infer/formulas.hpp"
#include "infer/inputs.hpp"
#include "infer/refusals.hpp"
#include "infer/rules/optimizer_faults.hpp"
#include "symbolic/work.hpp"

namespace dimwise::infer {
namespace {

constexpr std::int64_t base_work = 50'000'000;
constexpr std::int64_t work_per_node = 1000;
constexpr std::size_t max_warnings = 10'000;

void drop_excess_findings(std::vector<Finding>& findings) {
  std::size_t errors = 0;
  std::size_t others = 0;
  std::erase_if(findings, [&](const Finding& one) {
    return one.problem.severity == Severity::error ? ++errors > graph::max_errors
                                                   : ++others > max_warnings;
  });
  const auto note = [&](std::size_t most, std::string_view what) {
    findings.push_back({{Severity::note, "too-many-diagnostics", graph::none,
                         fmt::format("only the first {} {} are listed", most, what)}});
  };
  if (errors > graph::max_errors) note(graph::max_errors, "errors");
  if (others > max_warnings) note(max_warnings, "warnings");
}

/// An error or a refusal outweighs any other reason.
void blame_findings(Inference& result) {
  const auto weight = [&](const Finding& one) {
    if (one.problem.severity == Severity::error) return 2;
    return result.releases.bits != 0 && is_refusal(one.problem) ? 1 : 0;
  };
  const auto worst = std::ranges::max_element(result.findings, {}, weight);
  if (worst == result.findings.end() || weight(*worst) == 0) return;
  result.lacks_only_cautions = false;
  result.incomplete = {{worst->problem.node, worst->call}, worst->problem.message};
}

void fill_constants(const graph::Model& model, Inference& result) {
  result.values.resize(model.values.size());
  for (const graph::Graph& graph : model.graphs) {
    for (const graph::ValueId id : graph.initializers) {
      result.values[id] = constant_value(model, model.values[id].initializer);
    }
  }
}

void explain_open_ranks(const graph::Model& model, Ledger& ledger, Inference& result) {
  for (std::size_t id = 0; id < result.values.size(); ++id) {
    Value& value = result.values[id];
    if (!value.extras || value.extras->alternatives.empty() || value.gap != graph::none) continue;
    value.gap =
        ledger.add_gap({model.values[id].producer}, "yields a rank that depends on a branch");
  }
}

// Only here, at the top, is it known which cautions can be stated over input sizes.
void settle_demands(Inference& result) {
  std::unordered_set<std::uint32_t> cautions;
  result.lacks_only_cautions = result.complete();
  std::erase_if(result.demands, [&](Demand& demand) {
    if (sym::depends_on_contents(demand.holds)) result.lacks_only_cautions = false;
    if (demand.kind != Demand::Kind::condition) result.mark_incomplete(demand.place, demand.why);
    if (demand.kind != Demand::Kind::caution) return false;
    return sym::depends_on_contents(demand.holds) || !cautions.insert(demand.holds.handle()).second;
  });
}

void learn_exclusions(const graph::Model& model, const Options& options,
                      std::span<const ScalarInput> scalars) {
  for (const auto& [name, values] : options.exclusions) {
    for (const auto& [input, element] : scalars) {
      if (model.values[input].name != name) continue;
      for (const std::int64_t value : values) sym::learn(element != value);
    }
  }
}

void run(const graph::Model& model, const Options& options, Inference& result) {
  Driver driver(model, options, result);
  const std::vector<graph::ValueId>& input_ids = model.graphs[graph::main_graph].inputs;
  std::vector<Value> inputs;
  std::vector<ScalarInput> scalars;
  for (const graph::ValueId id : input_ids) {
    inputs.push_back(result.values[id]);
    if (!inputs.back().is_fully_known()) {
      result.mark_incomplete(
          {}, fmt::format("the shape of the input '{}' is not fully known", model.values[id].name));
    }
    Value& value = result.values[id];
    value.from_contents = true;
    if (!options.for_rewriting) value.source = driver.ledger().sources().of_input(id);
    driver.ledger().name_contents(value, model.values[id].name, {});
    if (value.elements.size() == 1 && sym::depends_on_contents(value.elements[0]))
      scalars.push_back({id, value.elements[0]});
  }

  const sym::FactScope conditions;
  learn_exclusions(model, options, scalars);
  driver.run_main_graph();
  find_flags(model, scalars, result);
  driver.ledger().report_departures(model);
  // A later condition can settle an earlier value.
  if (!options.for_rewriting) {
    std::ranges::for_each(result.values, apply_facts);
    for (Call& call : result.calls) {
      for (auto& [id, value] : call.values) apply_facts(value);
    }
  }
  explain_open_ranks(model, driver.ledger(), result);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    result.values[input_ids[i]] = std::move(inputs[i]);
  if (options.for_rewriting) return;
  check_declarations(model, result);
  const auto is_error = [](const Finding& one) { return one.problem.severity == Severity::error; };
  if (result.releases.bits != 0 && std::ranges::none_of(result.findings, is_error)) {
    find_misreads(model, result);
    caution_against_optimizer(model, result);
  }
  if (options.dims.empty() && options.input_shapes.empty() && options.values.empty()) return;
  const auto is_misread = [](const Finding& one) { return one.problem.code == refusal::misread; };
  const auto first = std::ranges::find_if(result.findings, is_misread);
  if (first != result.findings.end()) result.possible_misread = *first;
  std::erase_if(result.findings, is_misread);
}

}  // namespace

Inference infer(const graph::Model& model, const Options& options) {
  Inference result;
  result.algebra = std::make_unique<sym::Context>(!options.for_rewriting);
  result.is_unproved.resize(model.nodes.size());
  result.fates.resize(model.graphs.size());
  const sym::Context::Activation active(*result.algebra);
  sym::allow_work(base_work + (work_per_node * std::ssize(model.nodes)));
  if (options.for_rewriting) sym::allow_tangles(0);
  for (const graph::Problem& problem : model.problems) result.findings.push_back({problem});
  result.releases = releases_for(options.runtime, model);
  if (result.releases.bits != 0) find_refusals_of_file(model, result.releases, result);
  fill_constants(model, result);
  bind_inputs(model, options, result);
  run(model, options, result);
  if (!options.is_redone) check_content_bounds(result);
  settle_demands(result);
  blame_findings(result);
  drop_excess_findings(result.findings);
  result.symbol_places.resize(result.algebra->symbols().size());
  return result;
}

}  // namespace dimwise::infer
