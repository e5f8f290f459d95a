// Reads and makes NumPy's arrays through its C interface, which is loaded on first use.
#include <bit>

#include "arrays/hosts.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/ndarrayobject.h>

namespace dimwise::python {
namespace {

using NumpyDims = SmallVector<npy_intp, 8>;

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

DType numeric_type(PyArrayObject* array) {
  if (!PyArray_ISNUMBER(array)) return DType::unknown;
  return dtype_of_kind(PyArray_DESCR(array)->kind, PyArray_ITEMSIZE(array));
}

bool suits(PyArrayObject* array, Use use) {
  PyArray_Descr* const descr = PyArray_DESCR(array);
  // Elements that hold references are more than their bytes.
  if (!PyDataType_ISLEGACY(descr) || PyDataType_REFCHK(descr) || PyArray_ITEMSIZE(array) == 0) {
    return false;
  }
  if (use == Use::move) return true;
  // When NumPy joins or computes, it gives the native byte order and packs fields.
  if (!PyArray_ISNOTSWAPPED(array) || PyDataType_HASFIELDS(descr)) return false;
  return use == Use::join || (PyArray_ISALIGNED(array) && numeric_type(array) != DType::unknown);
}

nb::object new_array(PyArray_Descr* descr, const Dims& shape, const npy_intp* strides, void* data,
                     int flags) {
  const NumpyDims dims(shape.begin(), shape.end());
  Py_INCREF(reinterpret_cast<PyObject*>(descr));
  return owned(PyArray_NewFromDescr(&PyArray_Type, descr, static_cast<int>(dims.size()),
                                    dims.data(), strides, data, flags, nullptr));
}

}  // namespace

bool NumpyHost::is_plain_array(nb::handle object) {
  static const PyTypeObject* array_type = nullptr;
  const PyTypeObject* const type = Py_TYPE(object.ptr());
  if (array_type != nullptr) return type == array_type;
  // Asking for a name is slow, and NumPy's own type is static.
  if ((PyType_GetFlags(Py_TYPE(object.ptr())) & Py_TPFLAGS_HEAPTYPE) != 0 ||
      is_list_or_tuple(object) || type_name_of(object) != "numpy.ndarray") {
    return false;
  }
  if (_import_array() < 0) {
    // This NumPy has a C interface that we do not know. Its methods still work.
    PyErr_Clear();
    return false;
  }
  array_type = &PyArray_Type;
  return type == array_type;
}

bool NumpyHost::describe(nb::handle object, Dims& shape, DType& dtype) {
  if (!is_plain_array(object)) return false;
  PyArrayObject* const array = as_array(object);
  dtype = numeric_type(array);
  if (dtype == DType::unknown) return false;
  shape.append(std::span(PyArray_DIMS(array), PyArray_NDIM(array)));
  return true;
}

std::optional<AnyArray> NumpyHost::read(nb::handle object) {
  if (!is_plain_array(object)) return std::nullopt;
  PyArrayObject* const array = as_array(object);
  if (!suits(array, use())) return std::nullopt;
  if (!first_.is_valid()) {
    first_ = object;
  } else if (!PyArray_EquivArrTypes(array, as_array(first_))) {
    return std::nullopt;
  }
  const npy_intp bytes = PyArray_ITEMSIZE(array);
  // Divisions would be a good part of a call that only makes a view.
  const int shift = std::countr_zero(static_cast<npy_uintp>(bytes));
  Dims shape;
  Dims strides;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    const npy_intp size = PyArray_DIM(array, axis);
    const npy_intp stride = PyArray_STRIDE(array, axis);
    const npy_intp step = bytes >> shift == 1 ? stride >> shift : stride / bytes;
    if (size > 1 && step * bytes != stride) return std::nullopt;
    shape.push_back(size);
    strides.push_back(step);
  }
  const ElementType type(use() == Use::compute ? numeric_type(array) : DType::unknown, bytes);
  void* const data = PyArray_DATA(array);
  if (PyArray_ISWRITEABLE(array)) return std::make_optional<AnyArray>(data, type, shape, strides);
  return std::make_optional<AnyArray>(static_cast<const void*>(data), type, shape, strides);
}

nb::object NumpyHost::view(const AnyArray& part) {
  NumpyDims strides;
  for (const std::int64_t stride : part.strides()) strides.push_back(stride * part.type().bytes);
  nb::object view = new_array(PyArray_DESCR(as_array(first_)), part.shape(), strides.data(),
                              part.data(), part.is_writable() ? NPY_ARRAY_WRITEABLE : 0);
  if (PyArray_SetBaseObject(as_array(view), Py_NewRef(first_.ptr())) < 0) throw nb::python_error();
  return view;
}

Allocated NumpyHost::allocate(ElementType type, const Dims& shape) {
  PyArray_Descr* descr = PyArray_DESCR(as_array(first_));
  nb::object reduced;
  if (use() == Use::compute && type.dtype != numeric_type(as_array(first_))) {
    const std::string_view name = dtype_name(type.dtype);
    if (PyArray_DescrConverter(nb::str(name.data(), name.size()).ptr(), &descr) == NPY_FAIL) {
      throw nb::python_error();
    }
    reduced = nb::steal(reinterpret_cast<PyObject*>(descr));
  }
  nb::object object = new_array(descr, shape, nullptr, nullptr, 0);
  void* const data = PyArray_DATA(as_array(object));
  return {std::move(object), AnyArray(data, type, shape, row_major_strides(shape))};
}

}  // namespace dimwise::python
