// Adapts ONNX Runtime's Ort::Value, Ort::ConstValue and Ort::UnownedValue.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "dimwise/contract/adapter.hpp"

namespace dimwise {
namespace detail {

/// ONNX Runtime took up types in another order than ONNX did. By number, as older versions lack the
/// names.
constexpr DType dtype_from_ort(int number) {
  if (number <= static_cast<int>(DType::float4_e2m1fn)) return dtype_from_onnx(number);
  constexpr DType later[] = {DType::uint2, DType::int2, DType::float8_e8m0fnu};
  const auto index = static_cast<std::size_t>(number - static_cast<int>(DType::float4_e2m1fn) - 1);
  return index < std::size(later) ? later[index] : DType::unknown;
}

}  // namespace detail

template <>
inline constexpr DType dtype_for<Ort::Float16_t> = DType::float16;
template <>
inline constexpr DType dtype_for<Ort::BFloat16_t> = DType::bfloat16;

template <class T>
  requires std::same_as<T, Ort::Value> || std::same_as<T, Ort::ConstValue> ||
           std::same_as<T, Ort::UnownedValue>
struct TensorAdapter<T> {
  static bool is_tensor(const T& value) {
    return static_cast<const OrtValue*>(value) != nullptr && value.HasValue() && value.IsTensor();
  }
#if ORT_API_VERSION >= 24
  static std::span<const std::int64_t> shape(const T& value) {
    ONNXTensorElementDataType type{};
    Ort::detail::Shape sizes{};
    value.GetTensorElementTypeAndShapeDataReference(type, sizes);
    return {sizes.shape, sizes.shape_len};
  }
  static DType dtype(const T& value) {
    ONNXTensorElementDataType type{};
    Ort::detail::Shape sizes{};
    value.GetTensorElementTypeAndShapeDataReference(type, sizes);
    return detail::dtype_from_ort(type);
  }
#else
  // These allocate.
  static auto shape(const T& value) { return value.GetTensorTypeAndShapeInfo().GetShape(); }
  static DType dtype(const T& value) {
    return detail::dtype_from_ort(value.GetTensorTypeAndShapeInfo().GetElementType());
  }
#endif
  static auto* data(auto& value) {
    if constexpr (requires { value.GetTensorMutableRawData(); }) {
      return value.GetTensorMutableRawData();
    } else {
      return value.GetTensorRawData();
    }
  }
  static bool is_on_host(const T& value) {
    return value.GetTensorMemoryInfo().GetDeviceType() == OrtMemoryInfoDeviceType_CPU;
  }
};

}  // namespace dimwise
