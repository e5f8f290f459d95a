// Turns dimwise's C++ errors into the exceptions of dimwise._errors.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <new>
#include <string_view>

#include "dimwise/contract/shape_error.hpp"
#include "dimwise/core/error.hpp"
#include "gil.hpp"

namespace dimwise::python {

namespace nb = nanobind;

/// `errors` names Python's handler for bytes that are not UTF-8.
inline nb::str decode(std::string_view text, const char* errors) {
  PyObject* const result =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), errors);
  if (result == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(result);
}

/// Sets the Python error. `maker` names a class of dimwise._errors, or its function `from_code`,
/// and `details` become attributes.
inline void set_error(const char* maker, const Error& error, const nb::dict& details = {}) {
  const nb::object exception =
      try_call(nb::module_::import_("dimwise._errors").attr(maker),
               nb::make_tuple(decode(error.what(), "backslashreplace"), error.code()), details);
  if (exception.is_valid()) PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

/// Sets the Python error of the class that suits this one.
inline void set_error(const Error& error) {
  nb::dict details;
  if (const auto* shape = dynamic_cast<const ShapeError*>(&error)) {
    if (shape->tensor() != ShapeError::nowhere) details["tensor"] = shape->tensor();
    if (shape->axis() != ShapeError::nowhere) details["axis"] = shape->axis();
    set_error("ShapeError", error, details);
  } else if (const auto* pattern = dynamic_cast<const PatternError*>(&error)) {
    if (pattern->column() != 0) details["column"] = pattern->column();
    set_error("PatternError", error, details);
  } else {
    set_error("from_code", error, details);
  }
}

/// Call once in each extension module.
inline void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      set_error(error);
    } catch (const std::bad_alloc&) {
      set_error(Error("out-of-memory", "out of memory"));
    }
  });
}

}  // namespace dimwise::python
