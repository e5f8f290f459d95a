// Strided tensors of a known element type: View, Array and ViewOrCopy.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "dimwise/einops/any_array.hpp"
#include "dimwise/notation/arithmetic.hpp"

namespace dimwise {

/// What the three have in common. As with a pointer, a copy shares the elements, and only
/// `const T` keeps them from being written.
template <class T>
class Strided {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 64,
                "elements are copied as bytes, into memory that is aligned to 64");

 public:
  using Element = T;

  [[nodiscard]] T* data() const noexcept { return static_cast<T*>(erased_.data()); }
  [[nodiscard]] const Dims& shape() const noexcept { return erased_.shape(); }
  /// In elements.
  [[nodiscard]] const Dims& strides() const noexcept { return erased_.strides(); }
  [[nodiscard]] std::size_t rank() const noexcept { return erased_.rank(); }
  [[nodiscard]] std::int64_t size() const noexcept { return erased_.size(); }
  [[nodiscard]] bool is_contiguous() const noexcept { return erased_.is_contiguous(); }
  [[nodiscard]] const AnyArray& erased() const& noexcept { return erased_; }
  /// A temporary gives a copy, from which no View can be made.
  [[nodiscard]] AnyArray erased() const&& { return erased_; }

  /// Throws a ShapeError for an index that is out of range.
  template <std::integral... Index>
  DIMWISE_INLINE T& operator()(Index... index) const {
    const std::array<std::int64_t, sizeof...(Index)> place{static_cast<std::int64_t>(index)...};
    if constexpr (sizeof...(Index) > inline_rank) {
      return data()[erased_.offset_of(place)];
    } else {
      T* const first = data();
      const auto [offset, is_inside] = locate(place, std::index_sequence_for<Index...>());
      if (!is_inside) ein::refuse_index(shape(), {static_cast<std::int64_t>(index)...});
      return first[static_cast<std::int64_t>(offset)];
    }
  }

  /// Checks nothing, so that a loop of these can be vectorised.
  template <std::integral... Index>
  [[nodiscard]] DIMWISE_INLINE T& unchecked(Index... index) const {
    [[maybe_unused]] const std::int64_t* step = strides().data();
    std::int64_t offset = 0;
    ((offset += static_cast<std::int64_t>(index) * *step++), ...);
    return data()[offset];
  }

 protected:
  explicit Strided(AnyArray&& array) : erased_(std::move(array)) {
    ein::require_elements(erased_, element_type_for<T>, !std::is_const_v<T>);
  }

 private:
  /// Dims always have room for so many, whatever their size.
  static constexpr std::size_t inline_rank = 8;

  /// It reads everything before it decides anything, so that a compiler can move the reading out of
  /// a loop, and drop a check that the loop's bound has made.
  template <std::size_t... axis>
  [[nodiscard]] DIMWISE_INLINE std::pair<std::uint64_t, bool> locate(
      [[maybe_unused]] const std::array<std::int64_t, sizeof...(axis)>& place,
      std::index_sequence<axis...> /*axes*/) const {
    [[maybe_unused]] const std::int64_t* const sizes = shape().data();
    [[maybe_unused]] const std::int64_t* const steps = strides().data();
    const std::array<std::int64_t, sizeof...(axis)> limits{sizes[axis]...};
    const std::uint64_t offset =
        (0U + ... +
         (static_cast<std::uint64_t>(place[axis]) * static_cast<std::uint64_t>(steps[axis])));
    return {offset,
            ((rank() == limits.size()) && ... && (place[axis] >= 0 && place[axis] < limits[axis]))};
  }

  AnyArray erased_;
};

/// Keeps its elements alive, together with its copies and the results that are views of it.
template <class T>
class Array : public Strided<T> {
 public:
  Array() : Array(Dims{0}) {}
  /// Row-major and aligned to 64 bytes. The elements are not initialised.
  explicit Array(const Dims& shape) : Strided<T>(AnyArray::allocate(element_type_for<T>, shape)) {}
  explicit Array(std::initializer_list<std::int64_t> shape) : Array(Dims(shape)) {}
  /// Shares the elements if they have an owner, and copies them if they are borrowed.
  explicit Array(AnyArray array) : Strided<T>(array.owner() ? std::move(array) : array.clone()) {}
  template <class U>
    requires std::same_as<const U, const T>
  explicit Array(const Strided<U>& other)
      : Array(std::is_const_v<U> && !std::is_const_v<T> ? other.erased().clone() : other.erased()) {
  }
};

/// The result of rearranging borrowed memory: a view of it if the strides allow, or else a copy
/// that this keeps alive. Treat it as a View of the input, or make an Array of it.
template <class T>
class ViewOrCopy : public Strided<T> {
 public:
  explicit ViewOrCopy(AnyArray&& array) : Strided<T>(std::move(array)) {}

  [[nodiscard]] bool is_view() const noexcept { return !this->erased().owner(); }
};

/// Borrows memory, as std::span does. Throws a ShapeError if the layout is malformed.
template <class T>
class View : public Strided<T> {
 public:
  View(T* data, const Dims& shape) : View(data, shape, row_major_strides(shape)) {}
  View(T* data, const Dims& shape, const Dims& strides)
      : Strided<T>(AnyArray(data, element_type_for<T>, shape, strides)) {}
  explicit View(const AnyArray& array) : Strided<T>(array.borrowed()) {}
  template <class U>
    requires std::same_as<U, T> || std::same_as<const U, T>
  View(const Strided<U>& other) : View(other.erased()) {}
  /// A temporary View owns nothing that could go with it.
  template <class U>
    requires std::same_as<const U, T> && (!std::same_as<U, T>)
  View(const View<U>&& other) : View(other.erased()) {}

  /// These would dangle.
  explicit View(const AnyArray&&) = delete;
  template <class U>
  View(const Strided<U>&&) = delete;
};

template <class X>
concept StridedTensor = std::derived_from<X, Strided<typename X::Element>>;

template <StridedTensor X>
struct TensorAdapter<X> {
  static const Dims& shape(const X& tensor) { return tensor.shape(); }
  static const Dims& strides(const X& tensor) { return tensor.strides(); }
  static DType dtype(const X& tensor) { return tensor.erased().type().dtype; }
  static auto* data(const X& tensor) { return tensor.data(); }
};

}  // namespace dimwise
