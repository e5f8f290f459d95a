#include "arrays/convert.hpp"

#include "dimwise/contract/shape_error.hpp"

namespace dimwise::python {

std::string type_name_of(nb::handle object) {
  const nb::handle type = object.type();
  const std::string module = nb::str(nb::getattr(type, "__module__", nb::str("builtins"))).c_str();
  return (module == "builtins" ? "" : module + ".") + nb::str(type.attr("__name__")).c_str();
}

void refuse_type(const std::string& demand, nb::handle object) {
  throw Error("wrong-type", demand + ", not " + type_name_of(object));
}

std::string_view utf8_of(nb::handle string) {
  Py_ssize_t length = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(string.ptr(), &length);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<std::size_t>(length)};
}

nb::handle symbolic_size() {
  static PyObject* const type =
      PyErr_NewException("dimwise.SymbolicSize", PyExc_TypeError, nullptr);
  return type;
}

namespace {

void leave_if_symbolic(nb::handle object) {
  if (type_name_of(object).starts_with("numpy.")) return;
  if (!nb::module_::import_("dimwise._capture").attr("is_symbolic")(object).is(Py_True)) return;
  PyErr_SetString(symbolic_size().ptr(), "this call needs concrete sizes, and one is being traced");
  throw nb::python_error();
}

}  // namespace

std::int64_t size_of(nb::handle number, std::string_view name) {
  if (!PyLong_Check(number.ptr())) leave_if_symbolic(number);
  int overflow = 0;
  const std::int64_t size = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (size != -1) return size;
  const std::string what = name.empty() ? "a size" : "the size '" + std::string(name) + "'";
  if (overflow != 0) throw ShapeError("too-large", what + " does not fit 64 bits");
  if (PyErr_Occurred() == nullptr) return size;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  refuse_type(what + " must be an integer", number);
}

Dims dims_of(nb::handle sizes) {
  PyObject* const given = sizes.ptr();
  if (PyType_GetSlot(Py_TYPE(given), Py_tp_iter) == nullptr && PySequence_Check(given) == 0) {
    refuse_type("a shape must be a sequence of integers", sizes);
  }
  // A list could change while `__index__` runs.
  const nb::object items =
      PyTuple_Check(given) ? nb::borrow(sizes) : owned(PySequence_Tuple(given));
  Dims dims;
  for (const nb::handle item : nb::borrow<nb::tuple>(items)) {
    dims.push_back(item.is_none() ? -1 : size_of(item));
  }
  return dims;
}

Dims shape_of_object(nb::handle tensor) {
  if (is_list_or_tuple(tensor)) return dims_of(tensor);
  static PyObject* const name = PyUnicode_InternFromString("shape");
  const nb::object shape = nb::steal(PyObject_GetAttr(tensor.ptr(), name));
  if (!shape.is_valid()) {
    if (PyErr_ExceptionMatches(PyExc_AttributeError) == 0) throw nb::python_error();
    PyErr_Clear();
    leave_if_symbolic(tensor);
    refuse_type("expected something with a .shape, or a tuple of sizes", tensor);
  }
  // In ONNX Runtime, it is a method.
  return dims_of(PyCallable_Check(shape.ptr()) != 0 ? shape() : shape);
}

nb::object tuple_of(std::span<const std::int64_t> sizes) {
  nb::object tuple = owned(PyTuple_New(static_cast<Py_ssize_t>(sizes.size())));
  Py_ssize_t index = 0;
  for (const std::int64_t size : sizes) {
    PyObject* const item = owned(PyLong_FromLongLong(size)).release().ptr();
    NB_TUPLE_SET_ITEM(tuple.ptr(), index++, item);
  }
  return tuple;
}

DType dtype_of_kind(char kind, std::size_t bytes) {
  // The types after this one are NumPy's only by extension, and their widths do not tell them
  // apart.
  for (int number = 1; number <= static_cast<int>(DType::complex128); ++number) {
    const auto dtype = static_cast<DType>(number);
    const detail::DTypeTraits& traits = detail::traits_of(dtype);
    if (traits.kind == kind && static_cast<std::size_t>(traits.bits) == 8 * bytes) return dtype;
  }
  return DType::unknown;
}

}  // namespace dimwise::python
