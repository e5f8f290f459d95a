// Copies, conversions, reductions and matrix products on raw strided memory. They know no pattern.
//
// Strides count elements, and may be negative or, for an input, zero. An output must not overlap an
// input or itself. Callers have checked that every offset fits in 64 bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dimwise/core/dtype.hpp"

namespace dimwise::kernels {

struct Axis {
  std::int64_t size = 1;
  std::int64_t in = 0;
  std::int64_t out = 0;
};

/// For elements of any size. With no axes it copies one element.
void copy(void* out, const void* in, std::size_t element_bytes, std::span<const Axis> axes);

/// Each list has one number, or one for each index of the channel.
struct Scaling {
  Axis channel;
  std::span<const double> scale;
  std::span<const double> bias;
};

/// Between integers and floats of 8 to 64 bits, but not 8-bit floats; and from bool.
bool can_convert(DType from, DType to);
/// out = in*scale + bias, over the axes and the channel. It computes in float64 if a type is that
/// or an integer of 32 bits or more, and else in float32. An integer is the nearest that its type
/// has, and 0 for a NaN.
void convert(void* out, DType out_type, const void* in, DType in_type, std::span<const Axis> axes,
             const Scaling& scaling);

enum class Reduction : std::uint8_t { sum, mean, min, max, prod, any, all };

/// The type of the result, as in NumPy: a sum or product of integers or bools has 64 bits, their
/// mean is float64, and any and all give bool. `unknown` for a type that has no reductions.
DType reduced_type(Reduction reduction, DType type);

/// `out` strides of the `reduced` axes are ignored. A NaN wins min and max, which need at least
/// one element to choose from. Integers wrap.
void reduce(Reduction reduction, DType type, void* out, const void* in, std::span<const Axis> kept,
            std::span<const Axis> reduced);

/// An axis of a matrix product, with its stride in each matrix that has it.
struct ProductAxis {
  std::int64_t size = 1;
  std::int64_t a = 0;
  std::int64_t b = 0;
  std::int64_t out = 0;
};

/// out[row, column] = Σ a[row, inner]*b[inner, column], once for each index of the batch.
struct Product {
  ProductAxis rows;
  ProductAxis columns;
  ProductAxis inner;
  std::span<const ProductAxis> batch;
};

/// float32, float64, and integers of 8 to 64 bits, which wrap.
bool can_multiply(DType type);
void multiply(DType type, void* out, const void* a, const void* b, const Product& product);
/// out = Σ a*b over `inner`, for every index of `outer` and `along`. It is fast if `along` is
/// contiguous or broadcast in both operands, and contiguous in `out`. No size is 0.
void multiply_elementwise(DType type, void* out, const void* a, const void* b,
                          std::span<const ProductAxis> outer, ProductAxis along, ProductAxis inner);

/// The most threads that a kernel uses; it starts at OpenMP's default, and is 1 in a forked child.
int thread_limit();
/// 0 returns to the default.
void set_thread_limit(int count);

}  // namespace dimwise::kernels
