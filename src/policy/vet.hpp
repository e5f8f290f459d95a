// Holds a model to a policy.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "conditions/verdict.hpp"
#include "dimwise/model/options.hpp"

namespace dimwise::analysis {

/// Those of the options' policy.
std::vector<PolicyViolation> find_violations(const std::shared_ptr<const Study>& study,
                                             const AnalysisOptions& options,
                                             const std::function<const Samples&()>& samples);

/// Adds each to the verdict, as data and as an error.
void add_violations(std::vector<PolicyViolation> violations, Verdict& verdict);

}  // namespace dimwise::analysis
