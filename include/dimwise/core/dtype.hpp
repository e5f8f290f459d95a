// Element types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace dimwise {

/// An element type. The numbers are those of ONNX's TensorProto.DataType.
enum class DType : std::uint8_t {
  unknown,
  float32,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  uint4,
  int4,
  float4_e2m1fn,
  float8_e8m0fnu,
  uint2,
  int2,
  float6_e2m3fn,
  float6_e3m2fn,
};

namespace detail {

struct DTypeTraits {
  std::string_view name;
  int bits;
  char kind;  // NumPy's letter: signed 'i', unsigned 'u', 'f', 'c', 'b' or 'O'
};

inline constexpr std::array<DTypeTraits, 29> dtype_traits{{
    {"unknown", 0, '?'},
    {"float32", 32, 'f'},
    {"uint8", 8, 'u'},
    {"int8", 8, 'i'},
    {"uint16", 16, 'u'},
    {"int16", 16, 'i'},
    {"int32", 32, 'i'},
    {"int64", 64, 'i'},
    {"object", 0, 'O'},
    {"bool", 8, 'b'},
    {"float16", 16, 'f'},
    {"float64", 64, 'f'},
    {"uint32", 32, 'u'},
    {"uint64", 64, 'u'},
    {"complex64", 64, 'c'},
    {"complex128", 128, 'c'},
    {"bfloat16", 16, 'f'},
    {"float8_e4m3fn", 8, 'f'},
    {"float8_e4m3fnuz", 8, 'f'},
    {"float8_e5m2", 8, 'f'},
    {"float8_e5m2fnuz", 8, 'f'},
    {"uint4", 4, 'u'},
    {"int4", 4, 'i'},
    {"float4_e2m1fn", 4, 'f'},
    {"float8_e8m0fnu", 8, 'f'},
    {"uint2", 2, 'u'},
    {"int2", 2, 'i'},
    {"float6_e2m3fn", 6, 'f'},
    {"float6_e3m2fn", 6, 'f'},
}};

constexpr const DTypeTraits& traits_of(DType type) noexcept {
  const auto index = static_cast<std::size_t>(type);
  return dtype_traits[index < dtype_traits.size() ? index : 0];
}

}  // namespace detail

/// NumPy's name for the type (ml_dtypes' for the narrow ones). Strings are "object".
constexpr std::string_view dtype_name(DType type) noexcept { return detail::traits_of(type).name; }

/// The width of one element; 0 for strings and for `unknown`.
constexpr int dtype_bits(DType type) noexcept { return detail::traits_of(type).bits; }

constexpr bool is_signed_integer(DType type) noexcept {
  return detail::traits_of(type).kind == 'i';
}
constexpr bool is_integer(DType type) noexcept {
  return is_signed_integer(type) || detail::traits_of(type).kind == 'u';
}
constexpr bool is_floating(DType type) noexcept { return detail::traits_of(type).kind == 'f'; }

/// The type with this TensorProto.DataType number, or `unknown`.
constexpr DType dtype_from_onnx(std::int64_t number) noexcept {
  const bool listed = number > 0 && number < static_cast<std::int64_t>(detail::dtype_traits.size());
  return listed ? static_cast<DType>(number) : DType::unknown;
}

/// The inverse of `dtype_name`; "string" is accepted too.
constexpr std::optional<DType> dtype_from_name(std::string_view name) noexcept {
  if (name == "string") return DType::string;
  for (std::size_t i = 1; i < detail::dtype_traits.size(); ++i) {
    if (detail::dtype_traits[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace dimwise
