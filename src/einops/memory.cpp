// AnyArray, and the helpers of memory.hpp.
#include "einops/memory.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "dimwise/contract/shape_error.hpp"
#include "dimwise/core/compiler.hpp"
#include "einops/shapes.hpp"
#include "platform/pages.hpp"

namespace dimwise {
namespace {

using ein::text_of;
using std::int64_t;

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

std::byte* aligned(std::byte* pointer, std::size_t alignment) {
  return pointer + (-address_of(pointer) & (alignment - 1));
}

void check_type(ElementType type) {
  const bool has_own_width = type.dtype == DType::unknown || type == ElementType(type.dtype);
  if (type.bytes != 0 && std::in_range<int64_t>(type.bytes) && has_own_width) return;
  throw ShapeError("wrong-dtype", "einops cannot address elements of " + text_of(type));
}

// The kernels compute with integers and real numbers in place; the rest they only copy.
bool is_misaligned(const void* data, ElementType type) {
  return (is_integer(type.dtype) || is_floating(type.dtype)) &&
         (address_of(data) & (type.bytes - 1)) != 0;
}

[[noreturn]] void refuse_size(const Dims& shape, const Dims& strides) {
  throw ShapeError("too-large", text_of(shape) + " with strides " + text_of(strides) +
                                    " spans too many bytes for 64 bits");
}

// True if each axis steps over all that the finer ones span. That refuses a few interleaved layouts
// whose elements are in fact apart, for which no quick test exists.
bool has_distinct_elements(const AnyArray& array) {
  ein::KernelAxes axes;
  for (std::size_t i = 0; i < array.rank(); ++i) {
    if (array.shape()[i] > 1) axes.push_back({array.shape()[i], 0, std::abs(array.strides()[i])});
  }
  std::ranges::sort(axes, {}, &kernels::Axis::out);
  int64_t reach = 0;
  for (const kernels::Axis& axis : axes) {
    if (axis.out <= reach) return false;
    reach += (axis.size - 1) * axis.out;
  }
  return true;
}

}  // namespace

AnyArray::AnyArray(void* data, ElementType type, const Dims& shape, const Dims& strides,
                   std::shared_ptr<const void> owner)
    : data_(data),
      type_(type),
      shape_(shape),
      strides_(strides),
      size_(ein::checked_count(shape_)),
      owner_(std::move(owner)) {
  check_type(type);
  if (strides_.size() != rank()) {
    throw ShapeError("wrong-rank",
                     text_of(shape_) + " and its strides " + text_of(strides_) + " differ in rank");
  }
  if (size_ == 0) return;
  if (data == nullptr) throw ShapeError("not-a-tensor", text_of(shape_) + " has no data");
  if (is_misaligned(data, type)) {
    throw ShapeError("not-a-tensor", "the data is not aligned for " + text_of(type));
  }
  const auto bytes = static_cast<int64_t>(type.bytes);
  // One step past the end of every axis must fit too, since loops compute it.
  int64_t reach = 0;
  if (detail::mul_overflows(size_, bytes, reach)) refuse_size(shape_, strides_);
  reach = end_byte_ = bytes;
  for (std::size_t i = 0; i < rank(); ++i) {
    int64_t step = 0;
    int64_t whole = 0;
    if (detail::mul_overflows(strides_[i], bytes, step) ||
        detail::mul_overflows(step, step < 0 ? -shape_[i] : shape_[i], whole) ||
        detail::add_overflows(reach, whole, reach)) {
      refuse_size(shape_, strides_);
    }
    (step < 0 ? first_byte_ : end_byte_) += step * (shape_[i] - 1);
  }
}

AnyArray::AnyArray(const void* data, ElementType type, const Dims& shape, const Dims& strides,
                   std::shared_ptr<const void> owner)
    : AnyArray(const_cast<void*>(data), type, shape, strides, std::move(owner)) {
  is_writable_ = false;
}

AnyArray AnyArray::allocate(ElementType type, const Dims& shape) {
  constexpr std::size_t alignment = 64;
  int64_t bytes = 0;
  if (detail::mul_overflows(ein::checked_count(shape), type.bytes, bytes)) {
    refuse_size(shape, row_major_strides(shape));
  }
  auto* const block = static_cast<std::byte*>(::operator new(bytes + alignment));
  std::shared_ptr<const void> owner(block, [](std::byte* it) { ::operator delete(it); });
  std::byte* const data = aligned(block, alignment);
  if (std::cmp_greater_equal(bytes, 2 * platform::huge_page))
    platform::advise_huge_pages(data, bytes);
  return {data, type, shape, row_major_strides(shape), std::move(owner)};
}

bool AnyArray::is_contiguous() const noexcept {
  if (size_ == 0) return true;
  int64_t stride = 1;
  for (std::size_t i = rank(); i-- > 0; stride *= shape_[i]) {
    if (shape_[i] != 1 && strides_[i] != stride) return false;
  }
  return true;
}

bool AnyArray::may_overlap(const AnyArray& other) const noexcept {
  const std::uintptr_t mine = address_of(data_);
  const std::uintptr_t theirs = address_of(other.data_);
  return size_ != 0 && other.size_ != 0 && mine + first_byte_ < theirs + other.end_byte_ &&
         theirs + other.first_byte_ < mine + end_byte_;
}

namespace {

ShapeError no_element(const Dims& shape, const Dims& index) {
  return {"out-of-range", text_of(shape) + " has no element " + text_of(index)};
}

}  // namespace

int64_t AnyArray::offset_of(std::span<const int64_t> index) const {
  bool is_inside = index.size() == rank() && size_ != 0;
  int64_t offset = 0;
  for (std::size_t i = 0; is_inside && i < rank(); ++i) {
    is_inside = index[i] >= 0 && index[i] < shape_[i];
    if (is_inside) offset += index[i] * strides_[i];
  }
  if (is_inside) return offset;
  throw no_element(shape_, to_dims(index));
}

void ein::refuse_index(const Dims& shape, std::initializer_list<int64_t> index) {
  throw no_element(shape, index);
}

AnyArray AnyArray::clone() const {
  AnyArray copy = allocate(type_, shape_);
  ein::copy_elements(copy, *this);
  return copy;
}

AnyArray AnyArray::borrowed() const {
  AnyArray view = *this;
  view.owner_.reset();
  return view;
}

AnyArray AnyArray::restrided(int64_t offset, const Dims& shape, const Dims& strides) const {
  std::byte* const start =
      static_cast<std::byte*>(data_) + (offset * static_cast<int64_t>(type_.bytes));
  AnyArray view(start, type_, shape, strides, owner_);
  view.is_writable_ = is_writable_;
  return view;
}

namespace ein {

void require_elements(const AnyArray& array, ElementType type, bool is_written) {
  if (array.type() != type) {
    throw ShapeError("wrong-dtype",
                     "the elements are " + text_of(array.type()) + ", not " + text_of(type));
  }
  if (is_written && !array.is_writable()) throw ShapeError("read-only", "the elements are const");
}

void MemoryBackend::refuse_unreadable() {
  throw ShapeError("not-a-tensor", "the tensor is undefined, or not in memory that the CPU reads");
}

void copy_elements(const AnyArray& out, const AnyArray& in) {
  KernelAxes axes;
  for (std::size_t i = 0; i < in.rank(); ++i) {
    axes.push_back({in.shape()[i], in.strides()[i], out.strides()[i]});
  }
  kernels::copy(out.data(), in.data(), in.type().bytes, axes);
}

std::vector<Dims> shapes_of_one_type(const Recipe& recipe, std::span<const AnyArray> arrays) {
  std::vector<Dims> shapes;
  shapes.reserve(arrays.size());
  for (const AnyArray& array : arrays) {
    if (array.type() != arrays[0].type()) {
      fail(recipe, "wrong-dtype",
           "tensor 0 holds " + text_of(arrays[0].type()) + ", but tensor " +
               std::to_string(shapes.size()) + " holds " + text_of(array.type()),
           static_cast<int>(shapes.size()));
    }
    shapes.push_back(array.shape());
  }
  return shapes;
}

void require_writable(const Recipe& recipe, const AnyArray& out, ElementType type) {
  if (out.type() != type) {
    fail(recipe, "wrong-dtype",
         "the result holds " + text_of(type) + ", but the output holds " + text_of(out.type()));
  }
  if (!out.is_writable()) fail(recipe, "read-only", "the output's elements are const");
  if (!out.is_contiguous() && !has_distinct_elements(out)) {
    fail(recipe, "wrong-output",
         "the output " + text_of(out.shape()) + " with strides " + text_of(out.strides()) +
             " may overlap itself");
  }
}

}  // namespace ein
}  // namespace dimwise
