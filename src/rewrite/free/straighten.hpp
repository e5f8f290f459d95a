// Steps that change no result, and leave a graph in which each node has one shape.
#pragma once

#include <vector>

#include "conditions/study.hpp"
#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

/// Keeps what the outputs and an earlier rewrite's checks need.
void drop_dead_nodes(Draft& draft);

/// By ValueId: whether it depends on the elements of any of these.
std::vector<bool> dependents_of(const graph::Model& model, const std::vector<ValueId>& roots);

/// Inlines each If that always takes one branch. One that a sample steers becomes both branches
/// and a Where. Says whether the draft changed. Needs a session of the study.
bool straighten_branches(Draft& draft, const analysis::Study& study,
                         const std::vector<ValueId>& batched);

}  // namespace dimwise::rewrite
