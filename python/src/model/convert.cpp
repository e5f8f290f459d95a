#include "model/convert.hpp"

#include <array>
#include <sstream>
#include <stdexcept>

#include "dimwise/model/render.hpp"

namespace dimwise::python {
namespace {

/// The namespace of dimwise._results. Its reference is never given up.
nb::handle record_types;

/// An instance of a frozen dataclass, from its fields in order. Its `__init__` would take most of
/// the time of listing a model's values.
nb::object record(const char* type_name, std::initializer_list<nb::object> fields) {
  const nb::object type = record_types[type_name];
  const auto names = nb::borrow<nb::tuple>(type.attr("__slots__"));
  if (names.size() != fields.size()) throw std::logic_error("a record has other fields in C++");
  nb::object result =
      nb::steal(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
  if (!result.is_valid()) throw nb::python_error();
  std::size_t position = 0;
  for (const nb::object& field : fields) {
    if (PyObject_GenericSetAttr(result.ptr(), names[position++].ptr(), field.ptr()) != 0) {
      throw nb::python_error();
    }
  }
  return result;
}

template <class Enum, class... Words>
nb::object word_for(Enum value, Words... words) {
  return nb::str(std::array<const char*, sizeof...(words)>{words...}.at(std::size_t(value)));
}

template <class T>
nb::object printed(const T& result) {
  std::ostringstream text;
  write_text(text, result);
  return to_sentence(text.view());
}

nb::object flag(bool truth) { return nb::bool_(truth); }
nb::object name_of(const NodeRef& node) { return to_name_or_none(node.name); }
nb::object op_of(const NodeRef& node) { return to_name_or_none(node.op); }

}  // namespace

void import_records() {
  record_types = nb::object(nb::module_::import_("dimwise._results").attr("__dict__")).release();
}

DType dtype_of(nb::handle name) {
  if (name.is_none()) return DType::unknown;
  if (const auto type = dtype_from_name(view_of(name))) return *type;
  throw Error("invalid-option", "'" + text_of(name) + "' is not the name of an element type");
}

Sizes sizes_of(const nb::dict& sizes) {
  Sizes result;
  for (const auto [name, size] : sizes) result.emplace(view_of(name), integer_of(size));
  return result;
}

nb::object to_python(DType type) {
  return type == DType::unknown ? nb::none() : to_name(dtype_name(type));
}

nb::object to_python(const Dims& shape) {
  return to_python(std::vector(shape.begin(), shape.end()));
}

nb::object to_python(const Dim& size) {
  return size.value ? to_python(*size.value) : to_name_or_none(size.formula);
}

nb::object to_python(const UnknownCause& cause) {
  return record("Unknown", {name_of(cause.node), op_of(cause.node), to_sentence(cause.reason)});
}

nb::object to_python(const ShapeCase& one) {
  return record("ShapeCase", {to_name(one.when), to_python(one.shape)});
}

nb::object to_python(const ValueInfo& value) {
  return record("Value",
                {to_name(value.name), to_python(value.dtype), to_python(value.shape),
                 word_for(value.kind, "unknown", "tensor", "sequence", "optional", "map"),
                 to_python(value.length), to_python(value.cases), to_python(value.unknown),
                 flag(value.is_declared), flag(value.has_default), to_sentence(type_text(value))});
}

nb::object to_python(const SymbolInfo& symbol) {
  return record("Symbol",
                {to_name(symbol.name), word_for(symbol.origin, "input", "data", "iteration"),
                 to_python(symbol.min), to_python(symbol.max), to_name_or_none(symbol.dim_param),
                 name_of(symbol.node), op_of(symbol.node)});
}

nb::object to_python(const Condition& condition) {
  return record("Condition", {to_name(condition.holds), name_of(condition.node),
                              op_of(condition.node), to_sentence(condition.why),
                              flag(condition.from_kernel), to_sentence(condition.cause)});
}

nb::object to_python(const ElementLimit& limit) {
  return record(
      "ElementLimit",
      {to_name(limit.input), to_python(limit.min), to_python(limit.max), flag(limit.is_nonzero),
       to_python(limit.axis), to_python(limit.first), to_python(limit.count),
       to_name_or_none(limit.when), name_of(limit.node), op_of(limit.node)});
}

nb::object to_python(const FlagCase& one) {
  return record("FlagCase", {to_name(one.when), flag(one.ok), flag(one.complete),
                             to_python(one.outputs), to_python(one.conditions),
                             to_python(one.cautions), to_python(one.element_limits)});
}

nb::object to_python(const Samples& samples) {
  return record("Samples", {to_name_or_none(samples.along),
                            samples.independent ? flag(*samples.independent) : nb::none(),
                            name_of(samples.node), op_of(samples.node), to_sentence(samples.why),
                            to_python(samples.output_axes)});
}

nb::object to_python(const Diagnostic& diagnostic) {
  return record("Diagnostic",
                {word_for(diagnostic.severity, "note", "warning", "error"),
                 to_name(diagnostic.code), name_of(diagnostic.node), op_of(diagnostic.node),
                 to_sentence(diagnostic.message), to_sentence(diagnostic.detail)});
}

nb::object to_python(const Nearest& nearest) {
  return record("Nearest",
                {to_python(nearest.below), to_python(nearest.above), flag(nearest.needs_both)});
}

nb::object to_python(const TraceStep& step) {
  return record("TraceStep", {to_python(step.size), name_of(step.node), op_of(step.node),
                              to_name(step.value), to_python(step.axis)});
}

nb::object to_python(const Explanation& explanation) {
  return record(
      "Explanation",
      {to_python(explanation.value), to_python(explanation.axes), to_python(explanation.symbols),
       name_of(explanation.node), op_of(explanation.node), to_python(explanation.inputs),
       to_python(explanation.outputs), to_python(explanation.conditions),
       to_python(explanation.cautions), to_python(explanation.on_contents), printed(explanation)});
}

nb::object to_python(const Figure& figure) {
  return record("Figure", {to_python(figure.amount), flag(figure.is_upper_bound),
                           to_python(figure.at_most), to_python(figure.unknown)});
}

nb::object to_python(const PeakCandidate& peak) {
  return record("Peak", {to_python(peak.bytes), name_of(peak.node), op_of(peak.node)});
}

nb::object to_python(const Cost& cost) {
  return record("Cost",
                {to_python(cost.weight_bytes), to_python(cost.parameters), to_python(cost.macs),
                 to_python(cost.peak_bytes), to_python(cost.peaks), to_python(cost.scratch_bytes),
                 to_python(cost.copied_bytes), to_python(cost.total_bytes),
                 to_python(cost.session_bytes), to_python(cost.session_bytes_without_pattern),
                 to_python(cost.session_bytes_with_changing_sizes)});
}

nb::object to_python(const MemoryFit& fit) {
  return record("MemoryFit", {to_python(fit.limit), flag(fit.always), to_python(fit.largest)});
}

nb::object to_python(const PolicyViolation& violation) {
  return record("PolicyViolation", {to_name(violation.key), name_of(violation.node),
                                    op_of(violation.node), to_name_or_none(violation.value),
                                    to_sentence(violation.message), to_sentence(violation.remedy),
                                    to_python(violation.sizes), flag(violation.is_unproved)});
}

nb::object to_python(const NodeCount& count) {
  return record("NodeCount",
                {to_name(count.op), to_python(count.count), to_name_or_none(count.kind)});
}

nb::object to_python(const RewriteSummary& summary) {
  return record("RewriteSummary", {flag(summary.changed),
                                   to_python(summary.nodes_before),
                                   to_python(summary.nodes_after),
                                   to_python(summary.shape_nodes_before),
                                   to_python(summary.shape_nodes_after),
                                   to_python(summary.branches_inlined),
                                   to_python(summary.removed),
                                   to_python(summary.added),
                                   to_python(summary.initializers_removed),
                                   to_python(summary.initializers_added),
                                   to_python(summary.types_added),
                                   to_python(summary.types_replaced),
                                   to_python(summary.types_dropped),
                                   to_python(summary.pinned),
                                   to_python(summary.dynamic),
                                   to_python(summary.inputs),
                                   to_python(summary.outputs),
                                   to_python(summary.assumptions),
                                   to_python(summary.conditions),
                                   to_python(summary.values),
                                   to_python(summary.input_shapes),
                                   to_python(summary.checks),
                                   printed(summary)});
}

nb::object to_python(const Evidence& evidence) {
  return record("Evidence", {to_python(evidence.sizes), to_python(evidence.input_shapes),
                             to_python(evidence.values)});
}

nb::object to_python(const Change& change) {
  return record("Change",
                {word_for(change.kind, "breaks", "unproved", "note"), to_name(change.code),
                 to_name(change.subject), to_sentence(change.message), to_python(change.evidence)});
}

nb::object to_python(const Diff& diff) {
  return record("Diff", {diff.compatible == Answer::unknown ? nb::none()
                                                            : flag(diff.compatible == Answer::yes),
                         to_python(diff.changes), printed(diff)});
}

nb::object to_python(const Config& config) {
  return record("Config", {to_sentence(config.text), to_python(config.diagnostics),
                           to_python(config.max_batch_size), to_python(config.min_shapes),
                           to_python(config.opt_shapes), to_python(config.max_shapes)});
}

}  // namespace dimwise::python
