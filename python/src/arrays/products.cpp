#include "arrays/products.hpp"

#include <nanobind/ndarray.h>

#include "gil.hpp"

namespace dimwise::python {
namespace {

nb::object exported(const kernels::Matrices& stack) {
  const SmallVector<std::size_t, 3> shape(stack.shape.begin(), stack.shape.end());
  const nb::ndarray<nb::array_api> array(
      stack.data, shape.size(), shape.data(), {}, stack.strides.data(),
      stack.type == DType::float32 ? nb::dtype<float>() : nb::dtype<double>(),
      nb::device::cpu::value);
  return nb::cast(array, nb::rv_policy::reference);
}

}  // namespace

bool LibraryProducts::multiply(const kernels::Matrices& out, const kernels::Matrices& a,
                               const kernels::Matrices& b) const {
  const WithGil held;
  const nb::object function = nb::module_::import_("dimwise._libraries").attr("multiply_matrices");
  const nb::object done =
      try_call(function, nb::make_tuple(library_, exported(out), exported(a), exported(b)));
  if (!done.is_valid()) throw nb::python_error();
  return done.is(Py_True);
}

}  // namespace dimwise::python
