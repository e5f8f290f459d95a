// Following the number in a condition back to the weight or the constant that has it.
#pragma once

#include <string>

#include "conditions/study.hpp"

namespace dimwise::analysis {

/// "512 is the size of axis 0 of the weight positions", or empty. Needs a session.
std::string cause_of(const Study& study, const Clause& clause);

}  // namespace dimwise::analysis
