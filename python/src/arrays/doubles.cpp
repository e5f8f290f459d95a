// Native functions that have a double in Python, which a tracer can follow.
#include <cstddef>

#include "arrays/convert.hpp"
#include "arrays/module.hpp"

// Python.h must come first.
#include <structmember.h>

namespace dimwise::python {
namespace {

/// It lives until the process ends.
struct Doubled {
  PyObject base;
  vectorcallfunc call;
  PyObject* attributes;
  PyObject* native;
  PyObject* stand_in;
};

PyObject* call_doubled(PyObject* callable, PyObject* const* arguments, std::size_t count,
                       PyObject* names) {
  const auto* const self = reinterpret_cast<const Doubled*>(callable);
  PyObject* const result = PyObject_Vectorcall(self->native, arguments, count, names);
  if (result != nullptr || PyErr_ExceptionMatches(symbolic_size().ptr()) == 0) return result;
  PyErr_Clear();
  return PyObject_Vectorcall(self->stand_in, arguments, count, names);
}

nb::object doubled_type(const nb::dict& methods) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Doubled, call), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Doubled, attributes), READONLY, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}, {}};
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(&PyVectorcall_Call)},
                         {Py_tp_members, members},
                         {Py_tp_getset, properties},
                         {}};
  PyType_Spec spec{"dimwise.function", sizeof(Doubled), 0,
                   Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  const nb::object type = owned(PyType_FromSpec(&spec));
  // torch.compile follows the `__call__` in this dict, and Python the slot, which setattr would
  // replace.
  const nb::object own = owned(PyObject_GenericGetDict(type.ptr(), nullptr));
  if (PyDict_Update(own.ptr(), methods.ptr()) != 0) throw nb::python_error();
  PyType_Modified(reinterpret_cast<PyTypeObject*>(type.ptr()));
  return type;
}

nb::object doubled(nb::handle type, nb::handle native, nb::handle stand_in) {
  const nb::object made =
      owned(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
  auto* const self = reinterpret_cast<Doubled*>(made.inc_ref().ptr());
  self->call = &call_doubled;
  self->native = native.inc_ref().ptr();
  self->stand_in = stand_in.inc_ref().ptr();
  return made;
}

}  // namespace

void bind_doubles(nb::module_& module) {
  // It is made on first use, which cannot be while an error is pending.
  symbolic_size();
  module.def("doubled_type", &doubled_type);
  module.def("doubled", &doubled);
}

}  // namespace dimwise::python
