// Shapes on a stream: `[2, 3]` for Dims, and `float32[2, 3]` for a tensor.
#pragma once

#include <iosfwd>

#include "dimwise/einops/array.hpp"

namespace dimwise {

// As templates, these need <ostream> only where they are used.

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const Dims& shape) {
  out << '[';
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    out << (axis == 0 ? "" : ", ") << shape[axis];
  }
  return out << ']';
}

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const AnyArray& array) {
  return out << dtype_name(array.type().dtype) << array.shape();
}

template <class Traits, class T>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const Strided<T>& tensor) {
  return out << tensor.erased();
}

}  // namespace dimwise
