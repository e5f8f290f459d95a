// A user's rule, as inference runs it.
#pragma once

#include "dimwise/model/options.hpp"
#include "infer/inference.hpp"

namespace dimwise::analysis {

/// Throws an Error for a rule without a function.
infer::Options::CustomRule adapt(const CustomRule& rule);

}  // namespace dimwise::analysis
