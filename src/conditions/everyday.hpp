// The sizes that a model was made for: those that run, and not only by accident.
#pragma once

#include <vector>

#include "conditions/study.hpp"

namespace dimwise::analysis {

/// Clauses that imply the conditions and the cautions, and as many of the nodes' preferences as
/// leave some size. Their sources mean nothing. Needs a session in which nothing has been learnt.
std::vector<Clause> everyday_clauses(const Study& study);

}  // namespace dimwise::analysis
