// Puts the body of each function in the place of its calls. Both throw a Refusal.
#pragma once

#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

void inline_calls(Draft& draft);
/// The branches of an If that came from a function are copies, which no file can be written with.
void require_no_copied_branch(const graph::Model& model, const graph::Model& original);

}  // namespace dimwise::rewrite
