// Lets a front hand einsum's large matrix products to a library of its own, as the Python package
// does to NumPy. Internal: it may change in any release.
#pragma once

#include <array>
#include <cstdint>

#include "dimwise/core/dtype.hpp"

namespace dimwise::kernels {

/// A stack of matrices of float32 or float64, each laid out as BLAS needs. No stride is negative.
struct Matrices {
  void* data;
  DType type;
  std::array<std::int64_t, 3> shape;
  std::array<std::int64_t, 3> strides;
};

/// While it lives, this thread's large products go to `multiply`, which may throw.
class LargeProducts {
 public:
  LargeProducts();
  LargeProducts(const LargeProducts&) = delete;
  LargeProducts& operator=(const LargeProducts&) = delete;

  /// False leaves the product to the kernels.
  [[nodiscard]] virtual bool multiply(const Matrices& out, const Matrices& a,
                                      const Matrices& b) const = 0;

 protected:
  ~LargeProducts();

 private:
  const LargeProducts* outer_;
};

}  // namespace dimwise::kernels
