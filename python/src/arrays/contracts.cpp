// Matches the shapes of Python's objects against contracts.
#include <array>
#include <vector>

#include "arrays/hosts.hpp"
#include "arrays/module.hpp"
#include "dimwise/contract/runtime.hpp"

namespace dimwise::python {
namespace {

DType dtype_by_name(nb::handle dtype) {
  const nb::object kind = nb::getattr(dtype, "kind", nb::none());
  if (nb::isinstance<nb::str>(kind) && utf8_of(kind).find_first_of("OSTU") == 0 &&
      utf8_of(kind).size() == 1) {
    return DType::string;
  }
  nb::object name = nb::getattr(dtype, PyType_Check(dtype.ptr()) ? "__name__" : "name", nb::none());
  if (!nb::isinstance<nb::str>(name)) name = nb::str(dtype);
  // As in "torch.float32".
  const std::string_view text = utf8_of(name);
  return dtype_from_name(text.substr(text.rfind('.') + 1)).value_or(DType::unknown);
}

// Libraries have one object for each type, so the last few are remembered by their addresses.
DType dtype_of_object(nb::handle dtype) {
  struct Known {
    PyObject* object;
    DType dtype;
  };
  static std::array<Known, 16> known{};
  static std::size_t oldest = 0;
  for (const Known& entry : known) {
    if (entry.object == dtype.ptr()) return entry.dtype;
  }
  const DType found = dtype_by_name(dtype);
  const Known old = std::exchange(known[oldest++ % known.size()], {Py_NewRef(dtype.ptr()), found});
  Py_XDECREF(old.object);
  return found;
}

/// The tensors and bindings of one match.
class Arguments {
 public:
  Arguments(const nb::tuple& positional, const nb::dict& keywords, nb::handle match_type) {
    for (const nb::handle item : positional) {
      if (item.type().is(match_type)) {
        const auto& earlier = nb::cast<const DynamicMatch&>(item);
        for (std::size_t i = 0; i < earlier.size(); ++i) bindings_.push_back(earlier.binding(i));
      } else {
        add_tensor(item);
      }
    }
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t place = 0; PyDict_Next(keywords.ptr(), &place, &name, &value) != 0;) {
      add_binding(utf8_of(name), value);
    }
    // Only now do the sizes stay where they are.
    const std::int64_t* next = sizes_.data();
    for (ShapeRef& tensor : tensors_) {
      if (tensor.rank > 0) tensor.sizes = std::exchange(next, next + tensor.rank);
    }
  }

  [[nodiscard]] std::span<const ShapeRef> tensors() const { return tensors_; }
  [[nodiscard]] std::span<const Binding> bindings() const { return bindings_; }

 private:
  void add_tensor(nb::handle object) {
    ShapeRef tensor;
    if (!object.is_none()) {
      Dims shape;
      tensor.has_dtype = NumpyHost::describe(object, shape, tensor.dtype);
      if (!tensor.has_dtype) {
        shape = shape_of_object(object);
        read_dtype(object, tensor);
      }
      tensor.rank = static_cast<std::int64_t>(shape.size());
      sizes_.append(shape);
    }
    tensors_.push_back(tensor);
  }

  static void read_dtype(nb::handle object, ShapeRef& tensor) {
    if (is_list_or_tuple(object)) return;
    static PyObject* const name = PyUnicode_InternFromString("dtype");
    const nb::object dtype = nb::getattr(object, name, nb::none());
    tensor.has_dtype = !dtype.is_none();
    if (tensor.has_dtype) tensor.dtype = dtype_of_object(dtype);
  }

  void add_binding(std::string_view name, nb::handle value) {
    if (!is_list_or_tuple(value)) return bindings_.push_back({name, size_of(value, name)});
    const Dims run = dims_of(value);
    bindings_.push_back({name, runs_.emplace_back(run.begin(), run.end())});
  }

  SmallVector<ShapeRef, 4> tensors_;
  SmallVector<Binding, 4> bindings_;
  SmallVector<std::int64_t, 16> sizes_;
  /// An inner vector's elements stay in place when the outer one grows.
  std::vector<std::vector<std::int64_t>> runs_;
};

PatternCache<Contract>::Entry parsed(nb::handle text) {
  // Never destroyed, since Python may be gone by then.
  static auto* const contracts = new PatternCache<Contract>;
  return contracts->get(text,
                        [](std::string_view source) { return Contract::parse(source).value(); });
}

nb::object match(nb::handle text, const nb::tuple& positional, const nb::dict& keywords) {
  static const nb::handle match_type = nb::type<DynamicMatch>();
  const auto contract = parsed(text);
  const Arguments arguments(positional, keywords, match_type);
  auto result = contract->try_match_all(arguments.tensors(), arguments.bindings(), {});
  if (result) return nb::cast(std::move(*result));
  if (const std::optional<PatternError> error = contract->check(arguments.bindings())) {
    throw PatternError(*error);
  }
  throw ShapeError(result.error());
}

nb::tuple outline(nb::handle text) {
  const auto contract = parsed(text);
  notation::ContractPattern pattern;
  pattern.text = contract->text();
  notation::ContractParser::parse(pattern);

  nb::list tensors;
  for (const notation::TensorPattern& tensor : pattern.tensors) {
    const auto part = [&](notation::Extent extent) {
      return str_of(extent.end > extent.begin ? extent.in(pattern.text) : "");
    };
    tensors.append(nb::make_tuple(part(tensor.name), part(tensor.dtype_text),
                                  part(tensor.shared_dtype), part(tensor.axes_text)));
  }
  nb::dict names;
  for (const notation::Step& step : pattern.steps) {
    if (step.op == notation::Op::name) names[str_of(step.text)] = false;
  }
  nb::list conditions;
  for (const notation::Term& term : pattern.terms) {
    if (term.is_run()) names[str_of(pattern.steps[term.formula].text)] = true;
    if (term.kind == notation::Term::Kind::condition)
      conditions.append(str_of(term.text.in(pattern.text)));
  }
  return nb::make_tuple(tensors, conditions, names);
}

void require_solvable(nb::handle text, const nb::dict& known) {
  std::vector<Binding> bindings;
  for (const auto [name, is_run] : known) {
    Binding& binding = bindings.emplace_back(utf8_of(name), 0);
    binding.is_run = nb::cast<bool>(is_run);
    binding.is_carried = true;
  }
  if (const std::optional<PatternError> error = parsed(text)->check(bindings)) {
    throw PatternError(*error);
  }
}

nb::object value_of(const Binding& binding) {
  return binding.is_run ? tuple_of(binding.run) : owned(PyLong_FromLongLong(binding.size));
}

nb::dict dict_of(const DynamicMatch& found) {
  nb::dict sizes;
  for (std::size_t i = 0; i < found.size(); ++i) {
    sizes[str_of(found.binding(i).name)] = value_of(found.binding(i));
  }
  return sizes;
}

nb::object look_up(const DynamicMatch& found, nb::handle name) {
  if (PyUnicode_Check(name.ptr())) {
    if (const std::optional<Binding> binding = found.find(utf8_of(name))) return value_of(*binding);
  }
  throw Error("unknown-name", "the match has no name " + std::string(utf8_of(nb::repr(name))));
}

}  // namespace

void bind_contracts(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<DynamicMatch> type(
      module, "Match", nb::is_final(),
      "The sizes that `match` found or was given, as a read-only mapping.\n\n"
      "A size is an int, and a run of axes a tuple. Pass it to a later `match` to carry them "
      "over.");
  type.def("__getitem__", &look_up, any)
      .def("__len__", &DynamicMatch::size)
      .def("__iter__", [](const DynamicMatch& self) { return nb::iter(dict_of(self)); })
      // `assert match("3 4", x)` must hold, though there are no names.
      .def("__bool__", [](const DynamicMatch& /*self*/) { return true; })
      .def("__repr__",
           [](const DynamicMatch& self) { return nb::str("Match({})").format(dict_of(self)); });
  const nb::object mapping = nb::module_::import_("collections.abc").attr("Mapping");
  for (const char* name :
       {"get", "keys", "items", "values", "__contains__", "__eq__", "__hash__"}) {
    nb::setattr(type, name, mapping.attr(name));
  }
  mapping.attr("register")(type);

  module.def("match", &match, any, any, any);
  module.def("outline", &outline, any);
  module.def("require_solvable", &require_solvable);
}

}  // namespace dimwise::python
