// Reading the contents of constants.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/model.hpp"

namespace dimwise::graph {

/// Empty if the count overflows or a size is negative.
std::optional<std::int64_t> element_count(const Tensor& tensor);

/// The elements of an integer or bool tensor. False if they cannot be had: another type, absent
/// external data, or a uint64 beyond int64.
bool read_integers(const Model& model, TensorId id, Dims& elements);

/// The elements of a float32, float64, float16 or bfloat16 tensor.
bool read_reals(const Model& model, TensorId id, SmallVector<double, 8>& elements);

}  // namespace dimwise::graph
