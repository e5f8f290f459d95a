// Holds a model to a policy.
#pragma once

#include <memory>

#include "analysis/verdict.hpp"
#include "dimwise/model/options.hpp"

namespace dimwise::analysis {

/// Adds each violation of the options' policy to the verdict, as data and as an error.
void hold_to_policy(const std::shared_ptr<const Study>& study, const AnalysisOptions& options,
                    Verdict& verdict);

}  // namespace dimwise::analysis
