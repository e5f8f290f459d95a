// Folding as a series of rounds, each on a fresh analysis, until one finds nothing to do.
#pragma once

#include "analysis/study.hpp"
#include "rewrite/fold/draft.hpp"
#include "rewrite/plan.hpp"

namespace dimwise::rewrite::folding {

struct Folded {
  Draft draft;
  Reliance reliance = {};
  bool is_changed = false;
};

/// The study has no error. `kept` are values of the main graph that must stay, like its outputs.
Folded fold_in_rounds(const std::shared_ptr<const analysis::Study>& original,
                      std::span<const ValueId> kept);

}  // namespace dimwise::rewrite::folding
