// Constants that a freed size leaves as they are, although they may have been computed from it.
#pragma once

#include <functional>
#include <string_view>

#include "infer/rules/mapped_axes.hpp"
#include "rewrite/free/axis_classes.hpp"

namespace dimwise::rewrite {

/// Why the file allows two readings of the node, or nothing. The node is as it was exported, and
/// `is_free` says which axes no longer are. `is_live` is by ValueId: it is computed from a shape.
std::string_view second_reading(const infer::InferredNode& node, const infer::MappedAxes& axes,
                                const AxisClasses& classes,
                                const std::function<bool(AxisClasses::Id)>& is_free,
                                const std::vector<bool>& is_live);

}  // namespace dimwise::rewrite
