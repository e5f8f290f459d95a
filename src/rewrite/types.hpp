// The types that a study lets a file state.
#pragma once

#include <vector>

#include "analysis/study.hpp"
#include "dimwise/model/results.hpp"
#include "graph/edits.hpp"

namespace dimwise::rewrite {

/// Edits that state what the study knows of each value, and take back what it cannot vouch for.
/// Inputs stay as they are declared, apart from the `pinned` sizes. The study must keep its calls.
///
/// ONNX Runtime shares buffers between values whose axes have the same names, so two axes get the
/// same text only if they have the same size whenever both exist.
graph::Edits stated_types(const analysis::Study& study, const Sizes& pinned);

/// Whether all that `claimed` states follows from `known`, which are the types of `study`.
bool follows_from(const graph::Edits& claimed, const graph::Edits& known,
                  const analysis::Study& study);

}  // namespace dimwise::rewrite
