// annotate, and fix, which is annotate with some input sizes made constants.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "dimwise/model/rewrite.hpp"
#include "graph/tensor.hpp"
#include "rewrite/static/static.hpp"
#include "rewrite/work.hpp"

namespace dimwise {
namespace rewrite {
namespace {

using analysis::Study;

void plan_annotate(const analysis::State& state, Plan& plan) {
  finish(start(state.study(), plan.how), state.study(), Typing::all, plan);
}

/// Pins the sizes that were given, and those that the assumptions and the conditions then leave no
/// choice. Gives the latter.
std::vector<infer::Options::DimRange> pin_single_sizes(const Study& exact, const Study& named,
                                                       Plan& plan) {
  const Study::Session session(exact);
  const sym::FactScope scope;
  analysis::learn_all(exact.conditions());
  std::vector<infer::Options::DimRange> forced;
  std::map<std::string, std::set<std::int64_t>> by_shared_name;
  for (const infer::InputSymbol& input : exact.inference().input_symbols) {
    const sym::Symbol& symbol = exact.symbol(input.id);
    const sym::Interval range = sym::bounds(sym::simplify(symbol.expr));
    by_shared_name[input.shared_name].insert(range.is_point() ? range.low : -1);
    if (!range.is_point()) continue;
    for (const auto& [value, axis] : input.axes) plan.pinned_axes[{value, axis}] = range.low;
    if (!symbol.range.is_point()) forced.push_back({symbol.name, range});
  }
  std::set<std::string_view> dynamic;
  for (const infer::InputSymbol& input : exact.inference().input_symbols) {
    const auto pin = plan.pinned_axes.find({input.axes[0].input, input.axes[0].axis});
    if (pin == plan.pinned_axes.end()) {
      if (dynamic.insert(input.shared_name).second)
        plan.summary.dynamic.push_back(input.shared_name);
      continue;
    }
    const bool is_common = by_shared_name[input.shared_name].size() == 1 &&
                           std::ranges::count(named.inference().untied, input.shared_name) == 0;
    plan.summary.pinned[is_common ? input.shared_name : exact.symbol(input.id).name] = pin->second;
  }
  return forced;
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

void use_short_names(std::vector<std::string>& sizes, const analysis::State& state) {
  std::vector<std::string> names;
  for (const analysis::SizeGroup& group : state.naming().groups()) {
    const auto is_open = [&](const std::string& member) {
      return std::ranges::count(sizes, member) != 0;
    };
    if (std::ranges::all_of(group.members, is_open)) {
      names.push_back(group.name);
    } else {
      std::ranges::copy_if(group.members, std::back_inserter(names), is_open);
    }
  }
  if (!names.empty()) sizes = std::move(names);
}

void plan_fix(const analysis::State& state, Plan& plan) {
  const Study& named = state.study();
  Work work = start(named, plan.how);
  const auto forced = pin_single_sizes(work.study(), named, plan);
  work.options.dims.insert(work.options.dims.end(), forced.begin(), forced.end());
  if (!forced.empty()) work.redo();
  plan.states_input_shapes = true;
  if (plan.how.make_static) {
    use_short_names(plan.summary.dynamic, state);
    finish_static(std::move(work), named, plan);
  } else {
    finish(std::move(work), named, Typing::all, plan);
  }
  state_given_shapes(named, plan);
  check_defaults(named, plan);
}

void require_a_single_size(const AnalysisOptions& options, const RewriteOptions& how) {
  const auto is_single = [](const auto& dim) { return dim.second.max == dim.second.min; };
  if (how.make_static || !options.input_shapes.empty() ||
      std::ranges::any_of(options.dims, is_single))
    return;
  throw Error("nothing-to-fix",
              fmt::format("there is nothing to fix: give a single size with {}, or a shape with {}",
                          options.option_names.dims, options.option_names.input_shapes));
}

}  // namespace
}  // namespace rewrite

Rewrite annotate(const std::string& path, const AnalysisOptions& options,
                 const RewriteOptions& how) {
  return rewrite::rewrite_file(path, options, rewrite::plan_annotate, how);
}

Rewrite annotate_bytes(std::string bytes, const AnalysisOptions& options,
                       const RewriteOptions& how) {
  return rewrite::rewrite_bytes(std::move(bytes), options, rewrite::plan_annotate, how);
}

Rewrite fix(const std::string& path, const AnalysisOptions& options, const RewriteOptions& how) {
  rewrite::require_a_single_size(options, how);
  return rewrite::rewrite_file(path, options, rewrite::plan_fix, rewrite::without_tolerance(how));
}

Rewrite fix_bytes(std::string bytes, const AnalysisOptions& options, const RewriteOptions& how) {
  rewrite::require_a_single_size(options, how);
  return rewrite::rewrite_bytes(std::move(bytes), options, rewrite::plan_fix,
                                rewrite::without_tolerance(how));
}

}  // namespace dimwise
