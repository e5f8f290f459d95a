// Strided memory whose element type is known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include "dimwise/contract/adapter.hpp"
#include "dimwise/core/half.hpp"

namespace dimwise {

template <>
inline constexpr DType dtype_for<Float16> = DType::float16;
template <>
inline constexpr DType dtype_for<BFloat16> = DType::bfloat16;

/// Any trivially copyable type can be rearranged: one without a DType is `unknown` and a width.
struct ElementType {
  constexpr ElementType(DType type)
      : dtype(type), bytes(dtype_bits(type) % 8 == 0 ? dtype_bits(type) / 8 : 0) {}
  constexpr ElementType(DType type, std::size_t width) : dtype(type), bytes(width) {}
  friend constexpr bool operator==(ElementType, ElementType) = default;

  DType dtype;
  std::size_t bytes;
};

template <class T>
inline constexpr ElementType element_type_for{dtype_for<std::remove_cv_t<T>>, sizeof(T)};

/// Copies of it share the elements. Strides count elements, and may be negative or zero.
class AnyArray {
 public:
  /// Of shape [0].
  AnyArray() = default;
  /// `data` points at index 0 of every axis, and `owner`, if there is one, keeps it alive. Throws a
  /// ShapeError if the layout is malformed or its offsets do not fit 64 bits.
  AnyArray(void* data, ElementType type, const Dims& shape, const Dims& strides,
           std::shared_ptr<const void> owner = {});
  /// The same, and never written to.
  AnyArray(const void* data, ElementType type, const Dims& shape, const Dims& strides,
           std::shared_ptr<const void> owner = {});

  /// Row-major and aligned to 64 bytes. The elements are not initialised.
  static AnyArray allocate(ElementType type, const Dims& shape);

  /// Write through it only if `is_writable()`.
  [[nodiscard]] void* data() const noexcept { return data_; }
  [[nodiscard]] ElementType type() const noexcept { return type_; }
  [[nodiscard]] const Dims& shape() const noexcept { return shape_; }
  [[nodiscard]] const Dims& strides() const noexcept { return strides_; }
  [[nodiscard]] std::size_t rank() const noexcept { return shape_.size(); }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  [[nodiscard]] bool is_writable() const noexcept { return is_writable_; }
  /// Null if the memory is borrowed.
  [[nodiscard]] const std::shared_ptr<const void>& owner() const noexcept { return owner_; }
  /// Row-major without gaps.
  [[nodiscard]] bool is_contiguous() const noexcept;
  /// Whether the ranges of addresses that the two span meet.
  [[nodiscard]] bool may_overlap(const AnyArray& other) const noexcept;
  /// Where an element lies, in elements from `data()`. Throws a ShapeError if there is none.
  [[nodiscard]] std::int64_t offset_of(std::span<const std::int64_t> index) const;

  /// A row-major copy in memory of its own.
  [[nodiscard]] AnyArray clone() const;
  /// The same elements without the owner.
  [[nodiscard]] AnyArray borrowed() const;
  /// Another layout of the same memory, `offset` elements on. It must stay within that memory.
  [[nodiscard]] AnyArray restrided(std::int64_t offset, const Dims& shape,
                                   const Dims& strides) const;

 private:
  void* data_ = nullptr;
  ElementType type_ = DType::uint8;
  Dims shape_{0};
  Dims strides_{1};
  std::int64_t size_ = 0;
  /// The bytes that it spans, as offsets from `data_`.
  std::int64_t first_byte_ = 0;
  std::int64_t end_byte_ = 0;
  bool is_writable_ = true;
  std::shared_ptr<const void> owner_;
};

template <>
struct TensorAdapter<AnyArray> {
  static const Dims& shape(const AnyArray& array) { return array.shape(); }
  static const Dims& strides(const AnyArray& array) { return array.strides(); }
  static DType dtype(const AnyArray& array) { return array.type().dtype; }
  static void* data(const AnyArray& array) { return array.data(); }
};

namespace ein {

/// Throws a ShapeError unless `array` can be seen through a pointer of this kind.
void require_elements(const AnyArray& array, ElementType type, bool is_written);
[[noreturn]] void refuse_index(const Dims& shape, std::initializer_list<std::int64_t> index);

}  // namespace ein
}  // namespace dimwise
