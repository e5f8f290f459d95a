#pragma once

#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

/// Puts a copy of its function's body in the place of each call. Throws a Refusal.
void inline_calls(Draft& draft);

}  // namespace dimwise::rewrite
