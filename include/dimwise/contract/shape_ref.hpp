// A tensor as a contract sees it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dimwise/core/dtype.hpp"

namespace dimwise {

/// A shape, with or without an element type. It owns nothing.
struct ShapeRef {
  /// What stands in for a null or undefined tensor. It matches no pattern.
  constexpr ShapeRef() = default;
  /// It passes no pattern that names a type.
  constexpr explicit ShapeRef(std::span<const std::int64_t> shape)
      : sizes(shape.data()), rank(static_cast<std::int64_t>(shape.size())) {}
  constexpr ShapeRef(std::span<const std::int64_t> shape, DType type) : ShapeRef(shape) {
    dtype = type;
    has_dtype = true;
  }

  const std::int64_t* sizes = nullptr;
  std::int64_t rank = -1;
  DType dtype = DType::unknown;
  bool has_dtype = false;
};

}  // namespace dimwise
