// The inner loops of a conversion, compiled once for each instruction set.
#pragma once

#include <cstdint>

#include "dimwise/core/dtype.hpp"

namespace dimwise::kernels {

/// For contiguous elements. Each is null for a type that cannot be converted.
struct ConvertSteps {
  /// Scales elements into the type in which they are computed.
  void (*widen)(void* work, const void* in, std::int64_t count, double scale, double bias);
  /// Rounds those to the output's type.
  void (*narrow)(void* out, const void* work, std::int64_t count);
};

/// `work` is float32 or float64.
ConvertSteps convert_steps(DType in, DType work, DType out);

}  // namespace dimwise::kernels
