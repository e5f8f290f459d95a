// The first and the last steps of every rewrite.
//
// A rewrite has two studies of a model. The `named` one is the user's, and gives the diagnostics
// and the words. All changes rest on the exact one, which trusts nothing that the file says of
// itself: no name of an axis, no least size, and no stored assumption.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conditions/study.hpp"
#include "rewrite/editor/draft.hpp"
#include "rewrite/plan.hpp"

namespace dimwise::rewrite {

/// A draft with its exact study. A copy shares both, so change only a clone of the draft.
struct Work {
  Draft draft;
  infer::Options options;
  std::shared_ptr<const analysis::Study> latest = nullptr;
  /// Those of the options' assumptions that need no check.
  std::vector<std::string> unchecked = {};
  /// The graphs differ from the original's.
  bool is_changed = false;
  /// A check can take the place of a node's demand.
  bool may_check = true;

  const analysis::Study& study() {
    if (!latest) latest = std::make_shared<const analysis::Study>(draft.shared(), options);
    return *latest;
  }
  /// After a change to the draft or to the options.
  void redo() { latest = nullptr; }
};

Work start(const analysis::Study& named, const RewriteOptions& how);

/// Changes a clone of the draft, in a session of its study, and keeps that if `change` says that it
/// did anything.
bool apply(Work& work, const std::function<bool(Draft&, const analysis::Study&)>& change);

/// Lists the plan's `named_elsewhere` among the draft's outputs, so that nothing removes them.
void keep_named_values(Work& work, const Plan& plan);

inline constexpr int most_safeguard_rounds = 16;

/// One round of dead_branches.hpp or else hazards.hpp. Says whether the draft changed.
bool add_safeguards(Work& work, Plan& plan);

enum class Typing : std::uint8_t { none, inner_values, all };

/// Adds the safeguards, unless folding has, and fills in the plan's edits and its counts.
void finish(Work work, const analysis::Study& named, Typing typing, Plan& plan);

}  // namespace dimwise::rewrite
