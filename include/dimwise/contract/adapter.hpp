// How dimwise sees a tensor of any type. docs/contracts.md shows how to adapt your own.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <type_traits>

#include "dimwise/core/dtype.hpp"
#include "dimwise/core/small_vector.hpp"

namespace dimwise {

/// Specialise this for a tensor type, with static functions that take the tensor:
///
///     shape(t)       a range of integers. It is the only one that is required
///     dtype(t)       a DType
///     is_tensor(t)   false for a null or undefined handle; nothing else is then called
///     data(t)        a pointer to the element at index 0 of every axis; void* if the type varies
///     strides(t)     a range of integers, in elements; without it, the layout is row-major
///     is_on_host(t)  false if the CPU cannot follow `data`
///     is_writable(t) false if this tensor is read-only, though `data` is no pointer to const
template <class T>
struct TensorAdapter {};

template <class T>
using AdapterOf = TensorAdapter<std::remove_cvref_t<T>>;

template <class T>
concept Adapted = requires(const T& tensor) { AdapterOf<T>::shape(tensor); };

template <class T>
concept AdaptedWithData = Adapted<T> && requires(T& tensor) { AdapterOf<T>::data(tensor); };

namespace detail {

template <class T>
concept SizeNumber = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

/// A tensor of integers whose adapter was not included must not pass for a shape.
template <class T>
concept LooksLikeTensor = requires(const T& t) { t.rows(); } || requires(const T& t) {
  t.rows;
} || requires(const T& t) { t.shape(); } || requires(const T& t) { t.sizes(); };

template <class T>
concept Int64Array = requires(const T& range) {
  { std::data(range) } -> std::convertible_to<const std::int64_t*>;
  std::size(range);
};

}  // namespace detail

/// A range of integers, which stands for a tensor of that shape.
template <class T>
concept ShapeRange = !Adapted<T> && !detail::LooksLikeTensor<T> && requires(const T& range) {
  requires detail::SizeNumber<std::iter_value_t<decltype(std::ranges::begin(range))>>;
  std::ranges::end(range);
};

/// The DType of a C++ type, or `unknown`. Specialise it for a half-precision type of your own.
template <class T>
inline constexpr DType dtype_for = [] {
  if constexpr (std::same_as<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::integral<T> && sizeof(T) <= 8) {
    constexpr DType by_width[][2] = {{DType::uint8, DType::int8},
                                     {DType::uint16, DType::int16},
                                     {DType::uint32, DType::int32},
                                     {DType::uint64, DType::int64}};
    return by_width[sizeof(T) == 8 ? 3 : sizeof(T) / 2][std::is_signed_v<T> ? 1 : 0];
  } else if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else if constexpr (requires(T z) { requires std::floating_point<decltype(z.imag())>; }) {
    return sizeof(T) == 8 ? DType::complex64 : sizeof(T) == 16 ? DType::complex128 : DType::unknown;
  } else {
    return DType::unknown;
  }
}();

/// A range of integers as Dims. A size past 2**63 - 1 comes out negative.
template <class Range>
constexpr Dims to_dims(const Range& range) {
  Dims dims;
  for (const auto size : range) dims.push_back(static_cast<std::int64_t>(size));
  return dims;
}

/// The strides of a row-major tensor without gaps. They wrap if its size does not fit 64 bits.
constexpr Dims row_major_strides(std::span<const std::int64_t> shape) {
  Dims strides(shape.size());
  std::uint64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[axis]);
  }
  return strides;
}

// What an adapter says, with the defaults for what it leaves out.

template <Adapted T>
constexpr bool is_tensor(const T& tensor) {
  if constexpr (requires { AdapterOf<T>::is_tensor(tensor); }) {
    return AdapterOf<T>::is_tensor(tensor);
  }
  return true;
}

template <Adapted T>
constexpr Dims shape_of(const T& tensor) {
  return to_dims(AdapterOf<T>::shape(tensor));
}

template <Adapted T>
constexpr DType dtype_of(const T& tensor) {
  if constexpr (requires { AdapterOf<T>::dtype(tensor); }) return AdapterOf<T>::dtype(tensor);
  return DType::unknown;
}

template <AdaptedWithData T>
constexpr auto data_of(T& tensor) {
  return AdapterOf<T>::data(tensor);
}

template <Adapted T>
constexpr Dims strides_of(const T& tensor) {
  if constexpr (requires { AdapterOf<T>::strides(tensor); }) {
    return to_dims(AdapterOf<T>::strides(tensor));
  } else {
    return row_major_strides(shape_of(tensor));
  }
}

template <Adapted T>
constexpr bool is_on_host(const T& tensor) {
  if constexpr (requires { AdapterOf<T>::is_on_host(tensor); }) {
    return AdapterOf<T>::is_on_host(tensor);
  }
  return true;
}

template <Adapted T>
constexpr bool is_writable(const T& tensor) {
  if constexpr (requires { AdapterOf<T>::is_writable(tensor); }) {
    return AdapterOf<T>::is_writable(tensor);
  }
  return true;
}

/// std::mdspan, Kokkos' mdspan, and whatever else has their interface.
template <class T>
  requires requires(const T& view) {
    typename T::element_type;
    typename std::integral_constant<std::size_t, T::rank()>;
    { view.extent(0) } -> std::integral;
  }
struct TensorAdapter<T> {
  using Sizes = std::array<std::int64_t, T::rank()>;

  static constexpr Sizes shape(const T& view) {
    return per_axis([&](std::size_t axis) { return view.extent(axis); });
  }
  static constexpr DType dtype(const T& /*view*/) {
    return dtype_for<std::remove_cv_t<typename T::element_type>>;
  }
  static constexpr auto data(const T& view)
    requires std::is_pointer_v<typename T::data_handle_type> && (T::is_always_strided())
  {
    return view.data_handle();
  }
  static constexpr Sizes strides(const T& view)
    requires(T::rank() > 0 && T::is_always_strided())
  {
    return per_axis([&](std::size_t axis) { return view.stride(axis); });
  }

 private:
  template <class Read>
  static constexpr Sizes per_axis(Read read) {
    Sizes sizes{};
    std::size_t axis = 0;
    for (std::int64_t& size : sizes) size = static_cast<std::int64_t>(read(axis++));
    return sizes;
  }
};

}  // namespace dimwise
