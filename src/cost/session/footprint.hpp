// What a session holds once it has loaded its model.
#pragma once

#include "cost/session/graph.hpp"
#include "cost/usage.hpp"

namespace dimwise::session {

struct Footprint {
  std::int64_t lasting = 0;
  /// On top of that, for a moment.
  std::int64_t passing = 0;
};

/// `order` is the optimized graph's, and `stored` are the file's weights.
Footprint footprint_of(const Graph& graph, const std::vector<KernelId>& order,
                       const analysis::Weights& stored);

}  // namespace dimwise::session
