// How a value's shape comes about, and what a node demands.
#pragma once

#include <string_view>

#include "dimwise/model/results.hpp"

namespace dimwise::analysis {

class State;

/// Throws an Error if no value and no node has this name.
Explanation explain(const State& state, std::string_view name);

}  // namespace dimwise::analysis
