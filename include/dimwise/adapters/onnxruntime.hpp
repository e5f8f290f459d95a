// Adapts ONNX Runtime's Ort::Value, Ort::ConstValue and Ort::UnownedValue.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "dimwise/contract/adapter.hpp"

namespace dimwise {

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
    return dtype_from_onnx(type);
  }
#else
  // These allocate.
  static auto shape(const T& value) { return value.GetTensorTypeAndShapeInfo().GetShape(); }
  static DType dtype(const T& value) {
    return dtype_from_onnx(value.GetTensorTypeAndShapeInfo().GetElementType());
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
