// Keeps a model loadable once its shapes are stated.
//
// ONNX Runtime runs onnx's shape inference over the whole graph, and refuses the model if that
// fails. Given sizes that it did not know before, it can fail where no run would.
#pragma once

#include <vector>

#include "analysis/study.hpp"
#include "rewrite/plan.hpp"

namespace dimwise::rewrite {

/// Empties each If branch that is never taken and that could not run on the stated shapes. Says
/// whether there was one. Needs a session of the study.
bool empty_impossible_branches(const analysis::Study& study, Plan& plan);

/// For each Loop whose result, if it makes no pass, may depend on the shapes that are stated.
void warn_of_empty_stacks(const analysis::Study& study, Plan& plan);

/// The nodes that `veil_departures` would veil.
std::vector<graph::NodeId> unveiled_departures(const analysis::Study& study);

/// Where a kernel gives another size than onnx infers, passes the node's input through a Reshape
/// that changes nothing, but whose result no inference by onnx can size.
void veil_departures(const analysis::Study& study, Plan& plan);

/// The values of such veils in a model, which must stay as they are and without a stated shape.
std::vector<graph::ValueId> veiling_values(const graph::Model& model);

}  // namespace dimwise::rewrite
