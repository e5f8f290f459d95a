// Gives einsum's large matrix products to the BLAS of the arrays' own library.
#pragma once

#include "arrays/convert.hpp"
#include "dimwise/einops/large_products.hpp"

namespace dimwise::python {

class LibraryProducts final : public kernels::LargeProducts {
 public:
  /// A `dimwise._libraries.Library`, or None for NumPy.
  explicit LibraryProducts(nb::handle library) : library_(library) {}

  [[nodiscard]] bool multiply(const kernels::Matrices& out, const kernels::Matrices& a,
                              const kernels::Matrices& b) const override;

 private:
  nb::handle library_;
};

}  // namespace dimwise::python
