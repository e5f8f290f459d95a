// Writes loops and sequences of the main graph out as plain nodes. Each says whether the draft
// changed, and needs a session of the study.
#pragma once

#include "conditions/study.hpp"
#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

/// For each Loop of a known length that has a sequence or a changing shape in its body.
bool unroll_loops(Draft& draft, const analysis::Study& study, const graph::Model& original);

/// Gives the readers of a sequence or an optional its items, where those are known one by one.
bool unpack_sequences(Draft& draft, const analysis::Study& study);

}  // namespace dimwise::rewrite
