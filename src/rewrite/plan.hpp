// What annotate, fix and fold have in common: each only fills in a plan.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/state.hpp"
#include "dimwise/model/rewrite.hpp"
#include "graph/edits.hpp"

namespace dimwise::rewrite {

/// What a rewritten model needs of its inputs, as formulas over the input sizes.
struct Reliance {
  /// Beyond those that the options give or that the original stores, which are always kept: default
  /// minimums such as "seq >= 1", and the bounds of exact arithmetic.
  std::vector<std::string> assumptions;
  std::vector<Condition> conditions;
};

struct Plan {
  /// Given to the planner: the values that quantization annotations and training steps name. They
  /// must keep their names.
  std::vector<std::string_view> named_elsewhere;

  graph::Edits edits;
  /// Stored only if the edits change the model.
  Reliance reliance;
  /// A planner fills in what only it knows, such as `removed` and `added`. The totals of nodes,
  /// initializers and types, `changed` and what is relied on: all that is filled in for it.
  RewriteSummary summary;
  /// The edits write the shapes that the options give into the inputs, so they need no storing.
  bool states_input_shapes = false;
  /// An error among these is a refusal.
  std::vector<Diagnostic> diagnostics;
};

/// Runs within a session of the state's study, and only if the analysis has no error.
using Planner = std::function<void(const analysis::State& state, Plan& plan)>;

/// Reads and analyses a model, has the rewrite planned, and stores what it relies on.
Rewrite rewrite_file(const std::string& path, const AnalysisOptions& options,
                     const Planner& planner, bool tolerates_errors = false);
Rewrite rewrite_bytes(std::string bytes, const AnalysisOptions& options, const Planner& planner,
                      bool tolerates_errors = false);

}  // namespace dimwise::rewrite
