// Putting nodes in an order in which they can run, and finding what has none.
#pragma once

#include <vector>

#include "graph/model.hpp"

namespace dimwise::graph {

/// `dependent` needs `needed` first.
struct Dependency {
  std::uint32_t dependent;
  std::uint32_t needed;
};

/// Sorts each graph's nodes and reports cycles. `captures` pairs a node with the producer, in the
/// same graph, of a value that its bodies read.
void sort_nodes(Model& model, std::vector<Dependency> captures);

/// Reports functions that reach themselves, and unlinks a call on each such cycle.
void break_recursion(Model& model);

}  // namespace dimwise::graph
