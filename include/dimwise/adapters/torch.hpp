// Adapts libtorch's at::Tensor, which is also torch::Tensor.
#pragma once

#include <ATen/core/TensorBase.h>

#include "dimwise/contract/adapter.hpp"

namespace dimwise {

template <>
inline constexpr DType dtype_for<c10::Half> = DType::float16;
template <>
inline constexpr DType dtype_for<c10::BFloat16> = DType::bfloat16;

template <std::derived_from<at::TensorBase> T>
struct TensorAdapter<T> {
  /// A nested tensor has no shape.
  static bool is_tensor(const at::TensorBase& tensor) {
    return tensor.defined() && !tensor.is_nested();
  }
  static std::span<const std::int64_t> shape(const at::TensorBase& tensor) {
    const c10::IntArrayRef sizes = tensor.sizes();
    return {sizes.data(), sizes.size()};
  }
  static DType dtype(const at::TensorBase& tensor) {
    using enum c10::ScalarType;
    switch (tensor.scalar_type()) {
      case Bool: return DType::boolean;
      case Byte: return DType::uint8;
      case UInt16: return DType::uint16;
      case UInt32: return DType::uint32;
      case UInt64: return DType::uint64;
      case Char: return DType::int8;
      case Short: return DType::int16;
      case Int: return DType::int32;
      case Long: return DType::int64;
      case Half: return DType::float16;
      case BFloat16: return DType::bfloat16;
      case Float: return DType::float32;
      case Double: return DType::float64;
      case ComplexFloat: return DType::complex64;
      case ComplexDouble: return DType::complex128;
      case Float8_e4m3fn: return DType::float8_e4m3fn;
      case Float8_e4m3fnuz: return DType::float8_e4m3fnuz;
      case Float8_e5m2: return DType::float8_e5m2;
      case Float8_e5m2fnuz: return DType::float8_e5m2fnuz;
      default: return DType::unknown;
    }
  }
  static void* data(const at::TensorBase& tensor) { return tensor.data_ptr(); }
  static c10::IntArrayRef strides(const at::TensorBase& tensor) { return tensor.strides(); }
  /// The memory of a lazily conjugated or negated view does not hold its values.
  static bool is_on_host(const at::TensorBase& tensor) {
    return tensor.is_cpu() && tensor.layout() == c10::kStrided && !tensor.is_conj() &&
           !tensor.is_neg();
  }
};

}  // namespace dimwise
