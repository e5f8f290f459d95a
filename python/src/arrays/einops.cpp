// Runs einops patterns with the kernels, and gives plans for the arrays that they cannot take.
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <vector>

#include "arrays/hosts.hpp"
#include "arrays/module.hpp"
#include "arrays/products.hpp"
#include "dimwise/einops.hpp"
#include "gil.hpp"

namespace dimwise::python {
namespace {

using Sizes = SmallVector<Binding, 3>;
using Arrays = std::span<const AnyArray>;

Sizes sizes_of(const nb::dict& given) {
  Sizes sizes;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(given.ptr(), &place, &key, &value) != 0;) {
    const std::string_view name = utf8_of(key);
    sizes.push_back({name, size_of(value, name)});
  }
  return sizes;
}

/// A recipe, and the traits on which Python's einops gives a view or a new array.
struct Pattern {
  Pattern(Operation operation, std::string_view text, Reduction reduction)
      : recipe(operation, text, reduction) {
    const ein::Recipe& parsed = recipe.parsed();
    for (const ein::Axis& axis : parsed.axes) {
      if (axis.kind == notation::Factor::Kind::number && axis.size == 1) continue;
      adds_axes = adds_axes || !axis.is_in_input;
      if (axis.is_in_output) continue;
      const bool is_run = axis.kind == notation::Factor::Kind::ellipsis;
      dropping_rank =
          is_run ? std::min<std::size_t>(dropping_rank, parsed.tensors[0].group_count) : 0;
    }
    for (const ein::Group& group : parsed.groups_of(parsed.tensors.back())) {
      joins_axes = joins_axes || group.is_parenthesised || group.factor_count > 1;
    }
  }

  /// Whether an axis of an input of this rank is missing from the result. `...` may be none.
  [[nodiscard]] bool drops_axes(std::size_t rank) const { return rank >= dropping_rank; }

  EinopsRecipe recipe;
  bool adds_axes = false;
  bool joins_axes = false;
  std::size_t dropping_rank = SIZE_MAX;
};

// Taking the GIL back can mean waiting for another thread's whole turn, so small calls keep it.
template <class Work>
void run(const AnyArray& out, Arrays in, const Work& work) {
  constexpr double large = 32 * 1024;
  double bytes = static_cast<double>(out.size()) * out.type().bytes;
  for (const AnyArray& array : in) bytes += static_cast<double>(array.size()) * array.type().bytes;
  std::optional<WithoutGil> release;
  if (bytes >= large) release.emplace();
  work();
}

template <class Call>
nb::object with_host(Use use, nb::handle library, const Call& call) {
  if (library.is_none()) {
    NumpyHost host(use);
    return call(host);
  }
  DlpackHost host(use, library);
  return call(host);
}

/// Empty unless the kernels can take them all.
std::vector<AnyArray> read_all(Host& host, const nb::tuple& objects) {
  std::vector<AnyArray> arrays;
  arrays.reserve(objects.size());
  for (const nb::handle object : objects) {
    std::optional<AnyArray> array = host.read(object);
    if (!array) return {};
    arrays.push_back(std::move(*array));
  }
  return arrays;
}

std::vector<Dims> shapes_of(Arrays arrays) {
  std::vector<Dims> shapes;
  shapes.reserve(arrays.size());
  for (const AnyArray& array : arrays) shapes.push_back(array.shape());
  return shapes;
}

std::vector<Dims> shapes_of(nb::handle objects, Dims (*read)(nb::handle)) {
  std::vector<Dims> shapes;
  for (const nb::handle object : objects) shapes.push_back(read(object));
  return shapes;
}

std::vector<Dims> packed_shapes_of(const PackPlan& plan) {
  std::vector<Dims> shapes;
  shapes.reserve(plan.pieces.size());
  for (const PackPlan::Piece& piece : plan.pieces) shapes.push_back(piece.packed_shape);
  return shapes;
}

nb::list list_of(const std::vector<Dims>& shapes) {
  nb::list list;
  for (const Dims& shape : shapes) list.append(tuple_of(shape));
  return list;
}

nb::object tuple_if(bool is_needed, const Dims& dims) {
  return is_needed ? tuple_of(dims) : nb::none();
}

/// One operation with the patterns that it has seen. _arrays.pyi describes the functions.
class Operator {
 public:
  explicit Operator(const char* name) {
    if (const std::optional<Reduction> reduction = reduction_from_name(name)) {
      reduction_ = *reduction;
      return;
    }
    using enum Operation;
    for (const Operation operation : {rearrange, repeat, einsum, pack, parse_shape}) {
      if (name_of(operation) == name) {
        operation_ = operation;
        return;
      }
    }
    throw Error("usage", std::string("there is no operation '") + name + "'");
  }

  nb::object apply(nb::handle tensor, nb::handle text, const nb::dict& given, nb::handle library) {
    return apply_with(tensor, text, sizes_of(given), library);
  }

  nb::object apply_with(nb::handle tensor, nb::handle text, const Sizes& sizes,
                        nb::handle library) {
    const auto pattern = parsed(text);
    if (is_list_or_tuple(tensor)) {
      return with_host(computes() ? Use::compute : Use::join, library, [&](Host& host) {
        return apply_to_list(host, *pattern, nb::tuple(tensor), sizes);
      });
    }
    return with_host(computes() ? Use::compute : Use::move, library, [&](auto& host) -> nb::object {
      const bool may_be_view = !computes() && (!pattern->adds_axes || host.expands());
      // The library makes a view that is certain in less time than it takes to export an array.
      if (may_be_view && !pattern->joins_axes && !library.is_none() && host.has_methods()) {
        return nb::none();
      }
      const std::optional<AnyArray> in = host.read(tensor);
      if (!in) return nb::none();
      if (may_be_view) {
        if (const auto view = pattern->recipe.try_view(*in, sizes)) return host.view(*view);
      }
      return fill(host, *pattern, {&*in, 1}, in->shape(), sizes);
    });
  }

  bool apply_into(nb::handle out, nb::handle tensor, nb::handle text, const nb::dict& given,
                  nb::handle library) {
    const auto pattern = parsed(text);
    const Sizes sizes = sizes_of(given);
    const bool is_list = is_list_or_tuple(tensor);
    const nb::tuple objects = is_list ? nb::tuple(tensor) : nb::make_tuple(tensor);
    const nb::object done = with_host(Use::move, library, [&](Host& host) -> nb::object {
      const std::vector<AnyArray> in = read_all(host, objects);
      const std::optional<AnyArray> target = in.empty() ? std::nullopt : host.read(out);
      if (!target) return nb::none();
      run(*target, in, [&] {
        is_list ? pattern->recipe.apply_into(*target, in, sizes)
                : pattern->recipe.apply_into(*target, in[0], sizes);
      });
      return nb::borrow(out);
    });
    return !done.is_none();
  }

  bool convert_into(nb::handle out, nb::handle tensor, nb::handle text, const nb::dict& given,
                    nb::handle library, const nb::tuple& numbers) {
    const auto pattern = parsed(text);
    const Sizes sizes = sizes_of(given);
    const Convert convert{utf8_of(nb::object(numbers[0])),
                          nb::cast<std::vector<double>>(numbers[1]),
                          nb::cast<std::vector<double>>(numbers[2])};
    const bool is_list = is_list_or_tuple(tensor);
    const nb::tuple objects = is_list ? nb::tuple(tensor) : nb::make_tuple(tensor);
    // A host takes arrays of one type, so each side has its own.
    const nb::object done = with_host(Use::compute, library, [&](Host& reader) {
      return with_host(Use::compute, library, [&](Host& writer) -> nb::object {
        const std::vector<AnyArray> in = read_all(reader, objects);
        const std::optional<AnyArray> target = in.empty() ? std::nullopt : writer.read(out);
        if (!target) return nb::none();
        run(*target, in, [&] {
          is_list ? pattern->recipe.convert_into(*target, in, convert, sizes)
                  : pattern->recipe.convert_into(*target, in[0], convert, sizes);
        });
        return nb::borrow(out);
      });
    });
    return !done.is_none();
  }

  nb::object einsum(const nb::tuple& tensors, nb::handle text, nb::handle library) {
    const auto pattern = parsed(text);
    return with_host(Use::compute, library, [&](Host& host) -> nb::object {
      const std::vector<AnyArray> in = read_all(host, tensors);
      if (in.empty() || !pattern->recipe.result_type(in[0].type())) return nb::none();
      // A library gives a view if nothing is multiplied or summed.
      if (in.size() == 1 && !pattern->drops_axes(in[0].rank()) && host.has_methods()) {
        return nb::none();
      }
      const Dims shape = pattern->recipe.plan_einsum(shapes_of(in)).shape;
      const Allocated out = host.allocate(in[0].type(), shape);
      const LibraryProducts products(library);
      run(out.array, in, [&] { pattern->recipe.apply_into(out.array, in); });
      return out.object;
    });
  }

  nb::object pack(const nb::tuple& tensors, nb::handle text, nb::handle library) {
    static const EinopsRecipe copy(Operation::rearrange, "... -> ...");
    const auto pattern = parsed(text);
    return with_host(Use::join, library, [&](Host& host) -> nb::object {
      const std::vector<AnyArray> in = read_all(host, tensors);
      if (in.empty()) return nb::none();
      const PackPlan plan = pattern->recipe.plan_pack(shapes_of(in));
      const std::vector<Dims> shapes = packed_shapes_of(plan);
      const Allocated out = host.allocate(in[0].type(), plan.shape);
      run(out.array, in, [&] {
        const std::vector<AnyArray> places = pattern->recipe.unpack(out.array, shapes);
        for (std::size_t i = 0; i < in.size(); ++i) copy.apply_into(places[i], in[i]);
      });
      return nb::make_tuple(out.object, list_of(shapes));
    });
  }

  nb::object unpack(nb::handle tensor, nb::handle shapes, nb::handle text, nb::handle library) {
    const auto pattern = parsed(text);
    const std::vector<Dims> packed_shapes = shapes_of(shapes, dims_of);
    return with_host(Use::move, library, [&](Host& host) -> nb::object {
      const std::optional<AnyArray> in = host.read(tensor);
      if (!in) return nb::none();
      nb::list pieces;
      for (const AnyArray& piece : pattern->recipe.unpack(*in, packed_shapes)) {
        pieces.append(host.view(piece));
      }
      return pieces;
    });
  }

  nb::dict parse_shape(nb::handle tensor, nb::handle text) {
    nb::dict sizes;
    for (const auto& [name, size] : parsed(text)->recipe.parse_shape(shape_of_object(tensor))) {
      sizes[name.c_str()] = size;
    }
    return sizes;
  }

  nb::tuple plan(nb::handle tensor, nb::handle text, const nb::dict& given) {
    const auto pattern = parsed(text);
    const Dims shape =
        is_list_or_tuple(tensor)
            ? ein::stacked_shape(pattern->recipe.parsed(), shapes_of(tensor, shape_of_object))
            : shape_of_object(tensor);
    const EinopsPlan plan = pattern->recipe.plan(shape, sizes_of(given));
    const bool reduces = computes() && pattern->drops_axes(shape.size());
    const std::size_t reduced = reduces ? plan.reductions[0].axes.size() : 0;
    Dims kept;
    for (std::size_t i = 0; i + reduced < plan.permutation.size(); ++i) {
      kept.push_back(plan.split[plan.permutation[i]]);
    }
    return nb::make_tuple(
        tuple_if(plan.split != shape, plan.split),
        tuple_if(!std::ranges::is_sorted(plan.permutation), plan.permutation), reduced,
        tuple_if(pattern->adds_axes, plan.unsqueezed), tuple_if(pattern->adds_axes, plan.expanded),
        tuple_if(reduces || plan.shape != (pattern->adds_axes ? plan.expanded : kept), plan.shape));
  }

  nb::tuple plan_einsum(const nb::tuple& tensors, nb::handle text) {
    const auto pattern = parsed(text);
    const std::vector<Dims> shapes = shapes_of(tensors, shape_of_object);
    const EinsumPlan plan = pattern->recipe.plan_einsum(shapes);
    return nb::make_tuple(list_of(plan.operand_shapes), plan.subscripts.c_str(),
                          tuple_of(plan.shape), pattern->drops_axes(shapes[0].size()));
  }

  nb::tuple describe(nb::handle text, const nb::tuple& names) {
    Sizes sizes;
    for (const nb::handle name : names) sizes.push_back({utf8_of(name), 1});
    const auto pattern = parsed(text);
    const ein::Recipe& recipe = pattern->recipe.checked(sizes);
    nb::list axes;
    for (const ein::Axis& axis : recipe.axes) {
      const std::string_view name = axis.is_named() ? axis.text.in(recipe.text) : "";
      axes.append(nb::make_tuple(str_of(name), axis.size));
    }
    nb::list tensors;
    for (const ein::GroupList& tensor : recipe.tensors) {
      nb::list groups;
      for (const ein::Group& group : recipe.groups_of(tensor)) {
        groups.append(factors_in(recipe, group));
      }
      tensors.append(groups);
    }
    return nb::make_tuple(axes, tensors);
  }

  nb::tuple plan_pack(const nb::tuple& tensors, nb::handle text) {
    PackPlan plan = parsed(text)->recipe.plan_pack(shapes_of(tensors, shape_of_object));
    for (PackPlan::Piece& piece : plan.pieces) {
      piece.shape = plan.shape;
      piece.shape[plan.axis] = piece.length;
    }
    return steps_of(plan);
  }

  nb::tuple plan_unpack(nb::handle tensor, nb::handle shapes, nb::handle text) {
    return steps_of(
        parsed(text)->recipe.plan_unpack(shape_of_object(tensor), shapes_of(shapes, dims_of)));
  }

 private:
  [[nodiscard]] bool computes() const { return operation_ == Operation::reduce; }

  PatternCache<Pattern>::Entry parsed(nb::handle text) {
    return patterns_.get(
        text, [&](std::string_view source) { return Pattern(operation_, source, reduction_); });
  }

  static nb::list factors_in(const ein::Recipe& recipe, const ein::Group& group) {
    constexpr int run = -1;
    constexpr int joined_run = -2;
    nb::list factors;
    for (const ein::AxisIndex index : recipe.factors_of(group)) {
      const ein::Axis& axis = recipe.axes[index];
      if (axis.kind == notation::Factor::Kind::number && axis.size == 1) continue;
      factors.append(index != recipe.run ? int{index} : recipe.is_run(group) ? run : joined_run);
    }
    return factors;
  }

  static nb::tuple steps_of(const PackPlan& plan) {
    nb::list pieces;
    for (const PackPlan::Piece& piece : plan.pieces) {
      pieces.append(
          nb::make_tuple(tuple_of(piece.shape), tuple_of(piece.packed_shape), piece.length));
    }
    return nb::make_tuple(plan.axis, pieces);
  }

  nb::object apply_to_list(Host& host, const Pattern& pattern, const nb::tuple& items,
                           const Sizes& sizes) const {
    const std::vector<AnyArray> in = read_all(host, items);
    if (in.empty()) return nb::none();
    const Dims shape = ein::stacked_shape(pattern.recipe.parsed(), shapes_of(in));
    return fill(host, pattern, in, shape, sizes);
  }

  /// A new array. `shape` is that of the one input, or that of the inputs stacked.
  nb::object fill(Host& host, const Pattern& pattern, Arrays in, const Dims& shape,
                  const Sizes& sizes) const {
    // Python's einops then only rearranges, so the element type stays.
    if (computes() && !pattern.drops_axes(shape.size()) && host.has_methods()) return nb::none();
    const std::optional<ElementType> type = pattern.recipe.result_type(in[0].type());
    if (!type) return nb::none();
    const Allocated out = host.allocate(*type, pattern.recipe.plan(shape, sizes).shape);
    run(out.array, in, [&] {
      shape.size() > in[0].rank() ? pattern.recipe.apply_into(out.array, in, sizes)
                                  : pattern.recipe.apply_into(out.array, in[0], sizes);
    });
    return out.object;
  }

  Operation operation_ = Operation::reduce;
  Reduction reduction_ = Reduction::sum;
  PatternCache<Pattern> patterns_;
};

/// Stands in for the Python function `rearrange`, whose frame and dict of keywords would take as
/// long as making a view does. It serves plain NumPy arrays, and passes all else to that function.
class Shortcut {
 public:
  static nb::object make(nb::handle rearranger, nb::handle function) {
    // Python needs all this for as long as the result lives, which is until the process ends.
    auto* const self = instance = new Shortcut(rearranger, function);
    return owned(PyCFunction_New(&self->definition_, nullptr));
  }

 private:
  Shortcut(nb::handle rearranger, nb::handle function)
      : rearranger_(nb::cast<Operator&>(rearranger.inc_ref())),
        function_(function.inc_ref()),
        definition_{"rearrange", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(&call)),
                    METH_FASTCALL | METH_KEYWORDS, nullptr} {}

  static PyObject* call(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count,
                        PyObject* names) {
    if (count == 2 && NumpyHost::is_plain_array(arguments[0])) {
      try {
        Sizes sizes;
        for (Py_ssize_t i = 0; names != nullptr && i < NB_TUPLE_GET_SIZE(names); ++i) {
          const std::string_view name = utf8_of(NB_TUPLE_GET_ITEM(names, i));
          sizes.push_back({name, size_of(arguments[count + i], name)});
        }
        nb::object result =
            instance->rearranger_.apply_with(arguments[0], arguments[1], sizes, nb::none());
        if (!result.is_none()) return result.release().ptr();
      } catch (nb::python_error& error) {
        error.restore();
        return nullptr;
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // The function meets the same fault, and raises it as every other function does.
      }
    }
    return PyObject_Vectorcall(instance->function_.ptr(), arguments, count, names);
  }

  static inline Shortcut* instance = nullptr;

  Operator& rearranger_;
  nb::handle function_;
  PyMethodDef definition_;
};

}  // namespace

void bind_einops(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Operator>(module, "Operator", nb::is_final()).def(nb::init<const char*>());
  module.def("apply", &Operator::apply, any, any, any, any, any)
      .def("apply_into", &Operator::apply_into, any, any, any, any, any, any)
      .def("convert_into", &Operator::convert_into, any, any, any, any, any, any, any)
      .def("einsum", &Operator::einsum, any, any, any, any)
      .def("pack", &Operator::pack, any, any, any, any)
      .def("unpack", &Operator::unpack, any, any, any, any, any)
      .def("parse_shape", &Operator::parse_shape, any, any, any)
      .def("describe", &Operator::describe, any, any, any)
      .def("plan", &Operator::plan, any, any, any, any)
      .def("plan_einsum", &Operator::plan_einsum, any, any, any)
      .def("plan_pack", &Operator::plan_pack, any, any, any)
      .def("plan_unpack", &Operator::plan_unpack, any, any, any, any);
  module.def("shortcut", &Shortcut::make);
  module.def("thread_limit", &thread_limit);
  module.def("set_thread_limit", &set_thread_limit);
}

}  // namespace dimwise::python
