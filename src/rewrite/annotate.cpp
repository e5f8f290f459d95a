// annotate, and fix, which is annotate with some input sizes made constants.
#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "analysis/describer.hpp"
#include "dimwise/model/rewrite.hpp"
#include "graph/tensor.hpp"
#include "rewrite/loadable.hpp"
#include "rewrite/plan.hpp"
#include "rewrite/types.hpp"

namespace dimwise {
namespace rewrite {
namespace {

using analysis::Study;
using SharedStudy = std::shared_ptr<const Study>;

SharedStudy redo_with_calls(const SharedStudy& study, infer::Options options) {
  options.keep_calls = true;
  return std::make_shared<const Study>(std::shared_ptr<const graph::Model>(study, &study->model()),
                                       std::move(options));
}

/// Without the bounds, if the given sizes lie beyond them.
SharedStudy redo_assuming(const SharedStudy& study, const std::vector<std::string>& bounds) {
  infer::Options options = study->options();
  options.assumptions.insert(options.assumptions.end(), bounds.begin(), bounds.end());
  try {
    return redo_with_calls(study, std::move(options));
  } catch (const Error&) {
    return redo_with_calls(study, study->options());
  }
}

/// Whether the plan's types are also true, or nothing runs, with these ranges for some sizes.
bool types_hold_with(const SharedStudy& study, const Plan& plan,
                     const std::vector<infer::Options::DimRange>& ranges) {
  infer::Options options = study->options();
  options.dims.insert(options.dims.end(), ranges.begin(), ranges.end());
  try {
    const SharedStudy other = redo_with_calls(study, std::move(options));
    return other->fails() ||
           follows_from(plan.edits, stated_types(*other, plan.summary.pinned), *other);
  } catch (const Error& error) {
    return std::string_view(error.code()) == "impossible-assumption";
  }
}

/// Shapes are derived for sizes from 1 up, but a model that ran with an empty input should still be
/// allowed to. So each minimum is kept only if the types are not proved without it.
void rely_on_minimums(const SharedStudy& study, Plan& plan, bool needs_all) {
  constexpr std::size_t most_tried_singly = 16;
  constexpr sym::Interval from_zero{0, sym::Interval::no_high};
  std::vector<infer::Options::DimRange> doubted;
  for (const infer::InputSymbol& input : study->inference().input_symbols) {
    const sym::Symbol& symbol = study->symbol(input.id);
    if (study->is_given(input) || symbol.range.low == 0 || symbol.range.is_point()) continue;
    if (!plan.summary.pinned.contains(symbol.name)) doubted.push_back({symbol.name, from_zero});
  }
  const bool are_many = doubted.size() > most_tried_singly;
  if (are_many && !needs_all && types_hold_with(study, plan, doubted)) return;
  std::vector<infer::Options::DimRange> cleared;
  for (const infer::Options::DimRange& size : doubted) {
    cleared.push_back({size.name, sym::Interval::exactly(0)});
    if (!are_many && !needs_all && types_hold_with(study, plan, cleared)) {
      cleared.back() = size;
    } else {
      cleared.pop_back();
      plan.reliance.assumptions.push_back(size.name + " >= 1");
    }
  }
}

void plan_types(const analysis::State& state, Plan& plan) {
  SharedStudy study = state.shared_study();
  const std::vector<std::string> bounds = analysis::Describer(*study).assumptions().exactness;
  // Once stored, the bounds are facts. Assuming them now gives the formulas of a second run.
  if (!bounds.empty() || (!study->model().functions.empty() && !study->options().keep_calls)) {
    study = redo_assuming(study, bounds);
  }
  plan.edits = stated_types(*study, plan.summary.pinned);
  for (const graph::ValueId id : veiling_values(study->model())) plan.edits.types.erase(id);
  if (study->fails()) return;
  const analysis::Describer describer(*study);
  // An emptied branch no longer fails on the inputs that were ruled out to find it untaken.
  const bool has_emptied = empty_impossible_branches(*study, plan);
  if (has_emptied) plan.reliance.conditions = describer.conditions(study->conditions());
  warn_of_empty_stacks(*study, plan);
  rely_on_minimums(study, plan, has_emptied);
  std::vector<std::string>& assumed = plan.reliance.assumptions;
  for (const auto& list : {bounds, describer.assumptions().exactness}) {
    assumed.insert(assumed.end(), list.begin(), list.end());
  }
}

/// The sizes that were given, and those that the assumptions and the conditions then leave no
/// choice.
Sizes single_sizes(const Study& study) {
  const sym::FactScope scope;
  analysis::learn_all(study.conditions());
  Sizes sizes;
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    const sym::Symbol& symbol = study.symbol(input.id);
    const sym::Interval range = sym::bounds(sym::simplify(symbol.expr));
    if (range.is_point()) sizes[symbol.name] = range.low;
  }
  return sizes;
}

/// ONNX Runtime refuses to load a model with a default that does not fit its input.
void check_defaults(const Study& study, Plan& plan) {
  for (const graph::ValueId id : study.graph().inputs) {
    const graph::Value& input = study.model().values[id];
    const auto type = plan.edits.types.find(id);
    if (input.initializer == graph::none || type == plan.edits.types.end()) continue;
    const graph::Tensor& fallback = study.model().tensors[input.initializer];
    const auto fits = [](const graph::NewDim& dim, std::int64_t size) {
      return dim.size < 0 || dim.size == size;
    };
    if (!type->second.shape || std::ranges::equal(*type->second.shape, fallback.dims, fits))
      continue;
    plan.diagnostics.push_back(
        {Severity::error,
         "default-mismatch",
         {},
         fmt::format("the input '{}' cannot be fixed at these sizes, since its default is {}",
                     input.name, graph::describe_tensor(fallback)),
         {}});
  }
}

/// For inputs that declare no shape, and so have no sizes to pin.
void state_given_shapes(const Study& study, Plan& plan) {
  plan.states_input_shapes = true;
  for (const graph::ValueId id : study.graph().inputs) {
    const infer::Value& value = study.inference().values[id];
    const auto type = plan.edits.types.find(id);
    const bool has_shape = type != plan.edits.types.end() && type->second.shape;
    const auto sizes = value.shape.constants();
    if (has_shape || !value.has_rank || !sizes) continue;
    auto& shape = plan.edits.types[id].shape.emplace();
    for (const std::int64_t size : *sizes) shape.push_back({size});
  }
}

void plan_fix(const analysis::State& state, Plan& plan) {
  plan.summary.pinned = single_sizes(state.study());
  plan_types(state, plan);
  state_given_shapes(state.study(), plan);
  veil_departures(state.study(), plan);
  check_defaults(state.study(), plan);
}

void require_a_single_size(const AnalysisOptions& options) {
  const auto is_single = [](const auto& dim) { return dim.second.max == dim.second.min; };
  if (!options.input_shapes.empty() || std::ranges::any_of(options.dims, is_single)) return;
  throw Error("nothing-to-fix",
              "there is nothing to fix: give a size, as in --dim batch=1, or an --input-shape");
}

}  // namespace
}  // namespace rewrite

Rewrite annotate(const std::string& path, const AnalysisOptions& options,
                 const RewriteOptions& how) {
  return rewrite::rewrite_file(path, options, rewrite::plan_types, how.tolerate_errors);
}

Rewrite annotate_bytes(std::string bytes, const AnalysisOptions& options,
                       const RewriteOptions& how) {
  return rewrite::rewrite_bytes(std::move(bytes), options, rewrite::plan_types,
                                how.tolerate_errors);
}

Rewrite fix(const std::string& path, const AnalysisOptions& options,
            const RewriteOptions& /*how*/) {
  rewrite::require_a_single_size(options);
  return rewrite::rewrite_file(path, options, rewrite::plan_fix);
}

Rewrite fix_bytes(std::string bytes, const AnalysisOptions& options,
                  const RewriteOptions& /*how*/) {
  rewrite::require_a_single_size(options);
  return rewrite::rewrite_bytes(std::move(bytes), options, rewrite::plan_fix);
}

}  // namespace dimwise
