// Adapts Eigen's matrices, arrays and their expressions, and its Tensor, TensorFixedSize and
// TensorMap. Include the Tensor module yourself if you use it.
#pragma once

#include <Eigen/Core>

#include "dimwise/contract/adapter.hpp"

namespace dimwise {

template <>
inline constexpr DType dtype_for<Eigen::half> = DType::float16;
template <>
inline constexpr DType dtype_for<Eigen::bfloat16> = DType::bfloat16;

namespace detail {

template <class Derived>
void as_eigen_matrix(const Eigen::EigenBase<Derived>&);

}  // namespace detail

/// A type that is a vector at compile time has one axis, and any other has two.
template <class T>
  requires requires(const T& matrix) { detail::as_eigen_matrix(matrix); }
struct TensorAdapter<T> {
  static constexpr bool is_vector = T::RowsAtCompileTime == 1 || T::ColsAtCompileTime == 1;
  static constexpr bool has_storage = (T::Flags & Eigen::DirectAccessBit) != 0;
  using Sizes = std::array<std::int64_t, is_vector ? 1 : 2>;

  static Sizes shape(const T& matrix) {
    if constexpr (is_vector) {
      return {matrix.size()};
    } else {
      return {matrix.rows(), matrix.cols()};
    }
  }
  static DType dtype(const T& /*matrix*/) { return dtype_for<typename T::Scalar>; }
  static auto* data(auto& matrix)
    requires has_storage
  {
    return matrix.data();
  }
  static Sizes strides(const T& matrix)
    requires has_storage
  {
    if constexpr (is_vector) {
      return {matrix.innerStride()};
    } else {
      return {matrix.rowStride(), matrix.colStride()};
    }
  }
};

template <class T>
  requires requires(const T& tensor) {
    typename T::Scalar;
    T::NumIndices;
    T::Layout;
    tensor.dimension(0);
    tensor.data();
  }
struct TensorAdapter<T> {
  static constexpr auto rank = static_cast<std::size_t>(T::NumIndices);
  using Sizes = std::array<std::int64_t, rank>;

  static Sizes shape(const T& tensor) {
    Sizes sizes{};
    if constexpr (rank > 0) {
      for (std::size_t axis = 0; axis < rank; ++axis) sizes[axis] = tensor.dimension(axis);
    }
    return sizes;
  }
  static DType dtype(const T& /*tensor*/) {
    return dtype_for<std::remove_cv_t<typename T::Scalar>>;
  }
  static auto* data(auto& tensor) { return tensor.data(); }
  static Dims strides(const T& tensor) {
    const Sizes sizes = shape(tensor);
    if (static_cast<int>(T::Layout) == Eigen::RowMajor) return row_major_strides(sizes);
    Dims strides(rank, 1);
    for (std::size_t axis = 1; axis < strides.size(); ++axis) {
      strides[axis] = strides[axis - 1] * sizes[axis - 1];
    }
    return strides;
  }
};

}  // namespace dimwise
