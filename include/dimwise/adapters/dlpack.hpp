// Adapts DLPack's DLTensor and its managed forms, and pointers to them.
#pragma once

#include <dlpack/dlpack.h>

#include "dimwise/contract/adapter.hpp"

namespace dimwise {
namespace detail {

inline const DLTensor* dl_tensor(const DLTensor& tensor) { return &tensor; }

template <class Managed>
  requires std::same_as<decltype(Managed::dl_tensor), DLTensor>
const DLTensor* dl_tensor(const Managed& managed) {
  return &managed.dl_tensor;
}

template <class T>
auto dl_tensor(T* pointer) -> decltype(detail::dl_tensor(*pointer)) {
  return pointer != nullptr ? detail::dl_tensor(*pointer) : nullptr;
}

/// Only a DLManagedTensorVersioned has flags, of which the first says so.
template <class T>
bool is_dl_read_only(const T& handle) {
  if constexpr (std::is_pointer_v<T>) {
    return detail::is_dl_read_only(*handle);
  } else if constexpr (requires { handle.flags; }) {
    return (handle.flags & 1U) != 0;
  } else {
    return false;
  }
}

constexpr DType dtype_from_dlpack(DLDataType type) {
  struct Row {
    int code;
    DType dtype;
  };
  // By number where older versions of dlpack.h lack the name.
  constexpr Row rows[] = {
      {kDLFloat, DType::float32},   {kDLFloat, DType::float64},   {kDLFloat, DType::float16},
      {kDLInt, DType::int64},       {kDLInt, DType::int32},       {kDLInt, DType::int16},
      {kDLInt, DType::int8},        {kDLInt, DType::int4},        {kDLInt, DType::int2},
      {kDLUInt, DType::uint64},     {kDLUInt, DType::uint32},     {kDLUInt, DType::uint16},
      {kDLUInt, DType::uint8},      {kDLUInt, DType::uint4},      {kDLUInt, DType::uint2},
      {kDLBfloat, DType::bfloat16}, {5, DType::complex64},        {5, DType::complex128},
      {6, DType::boolean},          {10, DType::float8_e4m3fn},   {11, DType::float8_e4m3fnuz},
      {12, DType::float8_e5m2},     {13, DType::float8_e5m2fnuz}, {14, DType::float8_e8m0fnu}};
  for (const auto [code, dtype] : rows) {
    if (type.code == code && type.bits == dtype_bits(dtype) && type.lanes == 1) return dtype;
  }
  return DType::unknown;
}

}  // namespace detail

template <class T>
  requires requires(const T& tensor) { detail::dl_tensor(tensor); }
struct TensorAdapter<T> {
  static bool is_tensor(const T& handle) {
    const DLTensor* tensor = detail::dl_tensor(handle);
    return tensor != nullptr &&
           (tensor->ndim == 0 || (tensor->ndim > 0 && tensor->shape != nullptr));
  }
  static std::span<const std::int64_t> shape(const T& handle) {
    const DLTensor& tensor = *detail::dl_tensor(handle);
    return {tensor.shape, static_cast<std::size_t>(tensor.ndim)};
  }
  static DType dtype(const T& handle) {
    return detail::dtype_from_dlpack(detail::dl_tensor(handle)->dtype);
  }
  static void* data(const T& handle) {
    const DLTensor& tensor = *detail::dl_tensor(handle);
    return static_cast<char*>(tensor.data) + tensor.byte_offset;
  }
  static Dims strides(const T& handle) {
    const DLTensor& tensor = *detail::dl_tensor(handle);
    if (tensor.strides == nullptr) return row_major_strides(shape(handle));
    return {tensor.strides, tensor.strides + tensor.ndim};
  }
  static bool is_writable(const T& handle) { return !detail::is_dl_read_only(handle); }
  static bool is_on_host(const T& handle) {
    const auto device = detail::dl_tensor(handle)->device.device_type;
    return device == kDLCPU || device == kDLCUDAHost || device == kDLROCMHost;
  }
};

}  // namespace dimwise
