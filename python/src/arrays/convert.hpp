// Shapes, sizes and patterns on their way between Python and C++.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "dimwise/core/dtype.hpp"
#include "dimwise/core/small_vector.hpp"

namespace dimwise::python {

namespace nb = nanobind;

/// Takes the new reference that a CPython function returned, or throws the error that it set.
inline nb::object owned(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline bool is_list_or_tuple(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}

/// With its module, unless it is built in.
std::string type_name_of(nb::handle object);

/// Throws a TypeError that says "<demand>, not <the object's type>".
[[noreturn]] void refuse_type(const std::string& demand, nb::handle object);

inline nb::str str_of(std::string_view text) { return nb::str(text.data(), text.size()); }

/// The text lasts as long as the string does.
std::string_view utf8_of(nb::handle string);

/// The exception by which a native function leaves a call to its double.
nb::handle symbolic_size();

/// Of anything that has `__index__`. `name` is that of the axis, if it has one. Raises
/// `symbolic_size()` for a tracer's size, which reading would pin to the example's.
std::int64_t size_of(nb::handle number, std::string_view name = {});

/// Of any iterable. None, which stands for a dynamic size in some libraries, becomes -1.
Dims dims_of(nb::handle sizes);

/// Its `.shape`, or its items if it is a plain shape.
Dims shape_of_object(nb::handle tensor);

nb::object tuple_of(std::span<const std::int64_t> sizes);

/// By NumPy's letter for the kind; `unknown` if there is no such type.
DType dtype_of_kind(char kind, std::size_t bytes);

/// Parsed patterns by their text. The GIL guards it.
template <class Parsed>
class PatternCache {
 public:
  /// It stays valid if another thread empties the cache.
  class Entry {
   public:
    explicit Entry(nb::object capsule)
        : parsed_(static_cast<const Parsed*>(PyCapsule_GetPointer(capsule.ptr(), nullptr))),
          capsule_(std::move(capsule)) {}
    const Parsed* operator->() const { return parsed_; }
    const Parsed& operator*() const { return *parsed_; }

   private:
    const Parsed* parsed_;
    nb::object capsule_;
  };

  /// `parse` makes a `Parsed` from the text.
  template <class Parse>
  Entry get(nb::handle pattern, const Parse& parse) {
    if (!PyUnicode_Check(pattern.ptr())) refuse_type("a pattern must be a str", pattern);
    if (PyObject* const kept = PyDict_GetItemWithError(entries_.ptr(), pattern.ptr())) {
      return Entry(nb::borrow(kept));
    }
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    auto parsed = std::make_unique<Parsed>(parse(utf8_of(pattern)));
    const nb::object capsule = owned(PyCapsule_New(parsed.get(), nullptr, [](PyObject* self) {
      delete static_cast<Parsed*>(PyCapsule_GetPointer(self, nullptr));
    }));
    [[maybe_unused]] const Parsed* const owned_by_capsule = parsed.release();
    // Parsing takes microseconds, so starting over is cheaper than keeping an order of use.
    if (entries_.size() >= capacity) entries_.clear();
    entries_[pattern] = capsule;
    return Entry(capsule);
  }

 private:
  static constexpr std::size_t capacity = 1024;

  nb::dict entries_;
};

}  // namespace dimwise::python
