// Which input axes hold a cache, and so may be empty.
#pragma once

#include <vector>

#include "graph/model.hpp"
#include "infer/inference.hpp"

namespace dimwise::infer {

/// Sets `is_cache` where the graph concatenates along one of the symbol's axes, or hands it to an
/// attention operator as the past. It runs before inference, so it goes by operators alone.
void mark_cache_axes(const graph::Model& model, std::vector<InputSymbol>& symbols);

}  // namespace dimwise::infer
