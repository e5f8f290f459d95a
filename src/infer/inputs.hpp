// Where inference meets the file's declarations and the user's options.
#pragma once

#include "graph/model.hpp"
#include "infer/inference.hpp"

namespace dimwise::infer {

/// Creates the input symbols, fills in the values of the main graph's inputs, and parses and learns
/// the assumptions. `result.algebra` is active, and `result.values` has its size, with every
/// initializer already filled in as a constant. Throws an Error for options that do not fit.
void bind_inputs(const graph::Model& model, const Options& options, Inference& result);

/// Throws an Error if the options bound a size that is neither an input's nor arose since.
void check_content_bounds(const Inference& result);

/// Reports declared types and shapes that contradict the derived ones. The facts include all
/// conditions, and `result.values` is final.
void check_declarations(const graph::Model& model, Inference& result);

}  // namespace dimwise::infer
