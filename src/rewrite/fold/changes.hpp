// From a finished draft back to the original: the edits that turn one into the other.
#pragma once

#include "analysis/study.hpp"
#include "rewrite/fold/draft.hpp"
#include "rewrite/plan.hpp"

namespace dimwise::rewrite::folding {

/// Gives names to what is new or would collide. Needs a session of the original's study.
graph::Edits edits_for(const Draft& draft, const analysis::Study& original);

/// Fills in the counts of nodes that only folding knows.
void count_changes(const Draft& draft, const graph::Model& original, RewriteSummary& summary);

}  // namespace dimwise::rewrite::folding
