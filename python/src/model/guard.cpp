// The guard. dimwise._guard reads the tensors and raises the exceptions.
#include "dimwise/model/guard.hpp"

#include <deque>

#include "dimwise/model/analysis.hpp"
#include "model/bind.hpp"
#include "model/convert.hpp"

namespace dimwise::python {
namespace {

/// Keeps an object's memory in place.
class Buffer {
 public:
  explicit Buffer(nb::handle owner) {
    if (PyObject_GetBuffer(owner.ptr(), &view_, PyBUF_SIMPLE) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  [[nodiscard]] const void* data() const { return view_.buf; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(view_.len); }

 private:
  Py_buffer view_{};
};

/// Refers to a list of (name, dtype, shape, memory or None), which must outlive it.
class Tensors {
 public:
  explicit Tensors(const nb::list& tensors) {
    shapes_.reserve(tensors.size());
    for (const nb::handle tensor : tensors) add(nb::cast<nb::tuple>(tensor));
  }

  [[nodiscard]] std::span<const TensorRef> refs() const { return refs_; }

 private:
  void add(const nb::tuple& tensor) {
    const DType type = dtype_from_name(view_of(tensor[1])).value_or(DType::unknown);
    const auto& shape = shapes_.emplace_back(vector_of(tensor[2], integer_of));
    TensorRef& ref = refs_.emplace_back(TensorRef{view_of(tensor[0]), type, shape});
    if (tensor[3].is_none()) return;
    const Buffer& memory = buffers_.emplace_back(tensor[3]);
    ref.data = memory.data();
    // Arrays give an element narrower than a byte a whole one.
    ref.length = memory.size() / std::max(1, dtype_bits(type) / 8);
  }

  std::vector<std::vector<std::int64_t>> shapes_;
  std::deque<Buffer> buffers_;
  std::vector<TensorRef> refs_;
};

/// None, or the message, the code and the attributes of a ShapeError.
nb::object fault_of(const std::optional<GuardError>& error) {
  if (!error) return nb::none();
  const Violation& violation = error->violation();
  const auto figure = [&violation](std::optional<std::int64_t> number) {
    const bool is_dtype = number && violation.code == GuardCode::wrong_dtype;
    return is_dtype ? to_python(dtype_from_onnx(*number)) : to_python(number);
  };
  nb::dict details;
  details["tensor"] = to_name_or_none(violation.tensor);
  details["axis"] = to_python(violation.axis);
  details["expected"] = figure(violation.expected);
  details["actual"] = figure(violation.actual);
  details["other_tensor"] = to_name_or_none(violation.other_tensor);
  details["condition"] = to_name_or_none(violation.condition);
  details["element"] = to_python(violation.element);
  const Nearest nearest = without_gil([&] { return error->nearest(); });
  if (!nearest.empty()) details["nearest"] = to_python(nearest);
  return nb::make_tuple(to_sentence(error->what()), error->code(), details);
}

/// From (size, name, maximum).
AxisSpec axis_spec_of(nb::handle axis) {
  AxisSpec spec(text_of(axis[1]), limit_of(axis[2]));
  spec.size = limit_of(axis[0]);
  return spec;
}

/// From (name, dtype, axes, whether it is optional).
TensorSpec tensor_spec_of(nb::handle tensor) {
  return {text_of(tensor[0]), dtype_of(tensor[1]), vector_of(tensor[2], axis_spec_of),
          nb::cast<bool>(tensor[3])};
}

Guard guard_model(const Analysis& analysis, bool enforce_names, bool refuse_cautions) {
  return without_gil([&] { return Guard(analysis, {enforce_names, refuse_cautions}); });
}

Guard guard_tensors(const nb::list& inputs, const nb::list& outputs, const nb::list& conditions) {
  return {vector_of(inputs, tensor_spec_of), vector_of(outputs, tensor_spec_of),
          vector_of(conditions, text_of)};
}

// A usual check is over long before another thread could use the GIL. But with `has_rules` it may
// wait for a thread that is analysing unusual sizes, and that needs the GIL for a rule.
nb::object check_inputs(const Guard& guard, const nb::list& inputs, Bindings& bindings,
                        bool has_rules) {
  const Tensors tensors(inputs);
  const auto check = [&] { return guard.check_inputs(tensors.refs(), bindings); };
  return fault_of(has_rules ? without_gil(check) : check());
}

nb::object check_outputs(const Guard& guard, const nb::list& outputs, Bindings& bindings,
                         bool needs_all) {
  const auto expected = needs_all ? Guard::Outputs::all : Guard::Outputs::some;
  return fault_of(guard.check_outputs(Tensors(outputs).refs(), bindings, expected));
}

nb::object check_finite(const nb::list& given, bool are_inputs) {
  const Tensors tensors(given);
  const TensorRole role = are_inputs ? TensorRole::input : TensorRole::output;
  return fault_of(without_gil([&] { return Guard::check_finite(tensors.refs(), role); }));
}

nb::object output_shape(const Guard& guard, const nb::bytes& name, const Bindings& bindings) {
  return to_python(guard.output_shape(view_of(name), bindings));
}

nb::object size(const Guard& guard, const nb::bytes& name, const Bindings& bindings) {
  return to_python(guard.size(view_of(name), bindings));
}

}  // namespace

void bind_guard(nb::module_& module) {
  nb::class_<Bindings>(module, "Bindings").def(nb::init());
  nb::class_<Guard>(module, "Guard")
      .def("check_inputs", check_inputs)
      .def("check_outputs", check_outputs)
      .def("reads_data", [](const Guard& guard,
                            const nb::bytes& name) { return guard.reads_data(view_of(name)); })
      .def("output_shape", output_shape)
      .def("size", size);
  module.def("guard_model", guard_model);
  module.def("guard_tensors", guard_tensors);
  module.def("check_finite", check_finite);
}

}  // namespace dimwise::python
