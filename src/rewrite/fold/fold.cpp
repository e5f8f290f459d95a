// The public entry points of folding.
#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "dimwise/model/rewrite.hpp"
#include "infer/stored.hpp"
#include "rewrite/editor/knowledge.hpp"
#include "rewrite/fold/rounds.hpp"

namespace dimwise {
namespace rewrite::folding {
namespace {

/// A runtime could leave such a claim unchecked while the sizes were computed. Now it would clash
/// with a constant, or be taken for the shape that a Shape reads.
bool is_stale(const graph::Model& model, const graph::Value& value, const infer::Value& known) {
  if (value.declared == none || !known.has_rank || !model.types[value.declared].has_shape) {
    return false;
  }
  const auto fits = [](const graph::DeclaredDim& dim, Expr size) {
    return dim.size < 0 || !size.known() || are_equal(size, dim.size);
  };
  return !std::ranges::equal(graph::Model::view(model.dims, model.types[value.declared].dims),
                             known.shape, fits);
}

void drop_stale_types(const analysis::Study& named, graph::Edits& edits) {
  const graph::Model& model = named.model();
  for (ValueId id = 0; id < model.values.size(); ++id) {
    const graph::Value& value = model.values[id];
    if (value.producer != none && is_stale(model, value, named.inference().values[id])) {
      edits.dropped_types.insert(id);
    }
  }
}

/// With the names of the user's study in the place of those of single axes.
void use_shared_names(std::vector<Condition>& conditions, const analysis::Study& exact) {
  const std::vector<std::string>& untied = exact.inference().untied;
  std::set<std::string> seen;
  std::erase_if(conditions, [&](Condition& condition) {
    infer::rename_in(condition.holds, [&](std::string_view name) {
      const std::string& shared = exact.find_symbol(name)->shared_name;
      return std::ranges::count(untied, shared) == 0 ? shared : std::string(name);
    });
    return !seen.insert(condition.holds).second;
  });
}

void plan_fold(const analysis::State& state, Plan& plan) {
  const analysis::Study& named = state.study();
  Work work = start(named, plan.how);
  keep_named_values(work, plan);
  plan.folds = true;
  for (int round = 0; round < most_safeguard_rounds; ++round) {
    std::ranges::move(fold_in_rounds(work), std::back_inserter(plan.lost_conditions));
    if (!work.is_changed || !add_safeguards(work, plan)) break;
  }
  use_shared_names(plan.lost_conditions, work.study());
  // ONNX Runtime can follow the inputs' names further through a folded graph, and would share
  // buffers by them.
  const bool has_doubtful_names = std::ranges::any_of(
      work.study().inference().input_symbols,
      [&](const auto& input) { return input.shared_name != work.study().symbol(input.id).name; });
  const bool is_changed = work.is_changed;
  Typing typing = is_changed && has_doubtful_names ? Typing::inner_values : Typing::none;
  if (!plan.how.renames.empty()) typing = Typing::all;
  finish(std::move(work), named, typing, plan);
  if (is_changed && typing == Typing::none) drop_stale_types(named, plan.edits);
}

}  // namespace
}  // namespace rewrite::folding

Rewrite fold(const std::string& path, const AnalysisOptions& options, const RewriteOptions& how) {
  return rewrite::rewrite_file(path, options, rewrite::folding::plan_fold,
                               rewrite::without_tolerance(how));
}

Rewrite fold_bytes(std::string bytes, const AnalysisOptions& options, const RewriteOptions& how) {
  return rewrite::rewrite_bytes(std::move(bytes), options, rewrite::folding::plan_fold,
                                rewrite::without_tolerance(how));
}

}  // namespace dimwise
