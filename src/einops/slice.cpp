// Views of part of an axis, and of an axis in reverse.
#include <string>

#include "dimwise/contract/shape_error.hpp"
#include "einops/memory.hpp"
#include "einops/shapes.hpp"

namespace dimwise::ein {
namespace {

std::size_t axis_in(const char* operation, const AnyArray& in, std::int64_t axis) {
  const auto rank = static_cast<std::int64_t>(in.rank());
  if (axis < -rank || axis >= rank) {
    throw ShapeError("out-of-range", std::string(operation) + ": " + text_of(in.shape()) +
                                         " has no axis " + std::to_string(axis));
  }
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

AnyArray stepping(const AnyArray& in, std::size_t axis, std::int64_t first, std::int64_t count,
                  std::int64_t step) {
  Dims shape = in.shape();
  shape[axis] = count;
  // The strides of an empty array are not checked, and so must not be multiplied.
  if (count == 0 || in.size() == 0) return in.restrided(0, shape, Dims(shape.size()));
  Dims strides = in.strides();
  if (count > 1) strides[axis] *= step;
  return in.restrided(first * in.strides()[axis], shape, strides);
}

}  // namespace

AnyArray MemoryBackend::slice(const AnyArray& in, std::int64_t axis, const Slice& part) {
  const std::size_t place = axis_in("slice", in, axis);
  const std::int64_t size = in.shape()[place];
  const auto from_start = [size](std::int64_t index) { return index < 0 ? index + size : index; };
  const std::int64_t begin = from_start(part.begin);
  const std::int64_t end = from_start(part.end.value_or(size));
  if (part.step < 1) throw ShapeError("out-of-range", "slice: a step is at least 1; flip reverses");
  if (begin < 0 || begin > end || end > size) {
    throw ShapeError("out-of-range", "slice: axis " + std::to_string(place) + " of " +
                                         text_of(in.shape()) + " has no indices from " +
                                         std::to_string(begin) + " to " + std::to_string(end));
  }
  return stepping(in, place, begin, begin == end ? 0 : (end - begin - 1) / part.step + 1,
                  part.step);
}

AnyArray MemoryBackend::flip(const AnyArray& in, std::int64_t axis) {
  const std::size_t place = axis_in("flip", in, axis);
  return stepping(in, place, in.shape()[place] - 1, in.shape()[place], -1);
}

}  // namespace dimwise::ein
