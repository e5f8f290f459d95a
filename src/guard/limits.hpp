// Holds the inputs' elements to what indices and divisors must be.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "dimwise/model/guard.hpp"
#include "guard/plan.hpp"

namespace dimwise::analysis {

/// For inputs whose types and shapes have passed, giving `sizes`. One without `data` passes.
std::optional<GuardError> check_limits(const GuardPlan& plan, std::span<const TensorRef> inputs,
                                       std::span<const std::int64_t> sizes);

}  // namespace dimwise::analysis
