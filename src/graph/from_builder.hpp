// The model that a public GraphBuilder describes.
#pragma once

#include "dimwise/graph_builder.hpp"
#include "graph/model.hpp"

namespace dimwise::graph {

/// The model keeps its own copy of everything. Throws an Error only for bodies nested too deeply.
Model build_model(const GraphBuilder& builder);

}  // namespace dimwise::graph
