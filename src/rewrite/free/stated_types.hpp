// The types that a freed model states.
#pragma once

#include "conditions/study.hpp"
#include "graph/edits.hpp"
#include "rewrite/free/request.hpp"

namespace dimwise::rewrite {

/// Stored shapes have the old sizes. Those of a node without a rule stay: they are all that is
/// known of it.
void forget_types(graph::Model& model, const analysis::Study& original);

/// Those of the freed inputs, and of what each graph takes and returns. Needs a session of `study`.
void state_types(const analysis::Study& original, const analysis::Study& study,
                 const Request& request, graph::Edits& edits);

}  // namespace dimwise::rewrite
