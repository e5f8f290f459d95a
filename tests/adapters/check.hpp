// The adapters' tests do without GoogleTest, which would double the time that they take to compile.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "dimwise/contract/match.hpp"

#define REQUIRE(...) require_that(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

inline void require_that(bool holds, const char* text, int line) {
  if (holds) return;
  std::printf("line %d: %s does not hold\n", line, text);
  std::exit(1);
}

/// The element that the adapter's pointer and strides lead to.
template <class Element, class Tensor>
const Element& element(const Tensor& tensor, const dimwise::Dims& index) {
  const dimwise::Dims strides = dimwise::strides_of(tensor);
  const auto* found = static_cast<const Element*>(dimwise::data_of(tensor));
  for (std::size_t axis = 0; axis < index.size(); ++axis) found += index[axis] * strides[axis];
  return *found;
}

using dimwise::try_match;
