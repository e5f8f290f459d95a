// Reads flags, and holds inputs to the elements that the options gave them, or that the model was
// rewritten for.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "dimwise/model/guard.hpp"
#include "guard/plan.hpp"

namespace dimwise::analysis {

/// For inputs whose types and shapes have passed: the key of `GuardPlan::variant`, or nothing if
/// the plan itself will do.
Dims variant_for(const GuardPlan& plan, std::span<const TensorRef> inputs, bool has_ranked_scalar);

/// For inputs whose types and shapes have passed, giving `sizes`. One without `data` passes.
std::optional<GuardError> check_contents(const GuardPlan& plan, std::span<const TensorRef> inputs,
                                         std::span<const std::int64_t> sizes);

}  // namespace dimwise::analysis
