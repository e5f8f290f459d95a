// One matrix product after another, compiled once for each instruction set.
#pragma once

#include "kernels/kernels.hpp"

namespace dimwise::kernels {

/// `count.size` products whose output is contiguous along its columns, or has only one.
struct Products {
  void* out;
  const void* a;
  const void* b;
  ProductAxis rows;
  ProductAxis columns;
  ProductAxis inner;  ///< not empty
  ProductAxis count;
};

using ProductKernel = void (*)(const Products&);

/// For the best instruction set that this processor has; null for a type that has no vector form.
ProductKernel vector_product(DType type);

}  // namespace dimwise::kernels
