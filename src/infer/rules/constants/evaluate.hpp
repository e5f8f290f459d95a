// Computes a node whose inputs are all constants. Inference has its shapes, and checked its
// demands.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "infer/rules/constants/array.hpp"
#include "infer/rules/mapped_axes.hpp"

namespace dimwise::infer::constants {

/// Null for a value that is no constant.
using Lookup = std::function<const Array*(graph::ValueId)>;

/// Whether the result depends on the elements of this input, and not only on its shape or type.
bool reads_elements(const Kinship& kinship, std::size_t input);

/// An array for each output, of at most `most_bytes`. Empty if the operator or this form of it is
/// not computed here, or if a run might fail at it.
std::optional<std::vector<Array>> evaluate(const InferredNode& node, const Kinship& kinship,
                                           const Lookup& lookup, std::int64_t most_bytes);

}  // namespace dimwise::infer::constants
