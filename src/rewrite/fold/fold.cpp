// The public entry points of folding.
#include <unordered_set>
#include <utility>

#include "dimwise/model/rewrite.hpp"
#include "rewrite/fold/changes.hpp"
#include "rewrite/fold/rounds.hpp"

namespace dimwise {
namespace rewrite::folding {
namespace {

std::vector<ValueId> values_named(const graph::Model& model,
                                  const std::vector<std::string_view>& names) {
  if (names.empty()) return {};
  const std::unordered_set<std::string_view> wanted(names.begin(), names.end());
  std::vector<ValueId> values;
  for (ValueId id = 0; id < model.values.size(); ++id) {
    const graph::Value& value = model.values[id];
    if (value.graph == graph::main_graph && wanted.contains(value.name)) values.push_back(id);
  }
  return values;
}

void plan_fold(const analysis::State& state, Plan& plan) {
  const analysis::Study& study = state.study();
  Folded folded =
      fold_in_rounds(state.shared_study(), values_named(study.model(), plan.named_elsewhere));
  count_changes(folded.draft, study.model(), plan.summary);
  if (!folded.is_changed) return;
  plan.edits = edits_for(folded.draft, study);
  plan.reliance = std::move(folded.reliance);
}

}  // namespace
}  // namespace rewrite::folding

Rewrite fold(const std::string& path, const AnalysisOptions& options,
             const RewriteOptions& /*how*/) {
  return rewrite::rewrite_file(path, options, rewrite::folding::plan_fold);
}

Rewrite fold_bytes(std::string bytes, const AnalysisOptions& options,
                   const RewriteOptions& /*how*/) {
  return rewrite::rewrite_bytes(std::move(bytes), options, rewrite::folding::plan_fold);
}

}  // namespace dimwise
