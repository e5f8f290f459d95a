// Which of the sizes that a study assumes to be at least 1 may as well be 0.
#pragma once

#include <set>
#include <string>

#include "conditions/study.hpp"

namespace dimwise::analysis {

/// With any of these at 0, sizes that meet the study's conditions provably run, and give the
/// outputs that it states. Call it outside any session.
std::set<std::string> sizes_that_may_be_zero(const Study& study);

}  // namespace dimwise::analysis
