// What a model demands of its inputs' elements, with the demands on one part joined.
#pragma once

#include <vector>

#include "conditions/study.hpp"

namespace dimwise::analysis {

/// In the order of the inputs. Each names the node that sets its upper end. Needs a session in
/// which nothing has been learnt.
std::vector<infer::ElementDemand> element_limits(const Study& study);

}  // namespace dimwise::analysis
