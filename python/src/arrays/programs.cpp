// Gives a contract's plan to Python, which runs it on sizes that are being traced.
#include <array>
#include <vector>

#include "arrays/convert.hpp"
#include "arrays/module.hpp"
#include "dimwise/contract/runtime.hpp"

namespace dimwise::python {
namespace {

constexpr std::array opcode_names{
    "rank_is",   "rank_at_least", "same_dtype",    "dtype_in",      "given_size", "given_run",
    "same_size", "same_run",      "run_or_ones",   "broadcast_run", "first_run",  "axis",
    "run",       "expect",        "expect_or_one", "require",       "constant",   "integer",
    "real",      "to_real",       "quotient",      "root",          "logarithm",  "solution"};
static_assert(opcode_names.size() == static_cast<std::size_t>(contract::Opcode::solution) + 1);
constexpr std::array op_names{"literal",   "decimal",      "name",       "negate",     "abs",
                              "sqrt",      "floor",        "ceil",       "trunc",      "f32",
                              "f64",       "logical_not",  "add",        "subtract",   "multiply",
                              "divide",    "floor_divide", "modulo",     "power",      "min",
                              "max",       "broadcast",    "less",       "less_equal", "equal",
                              "not_equal", "logical_and",  "logical_or", "select"};
static_assert(op_names.size() == static_cast<std::size_t>(notation::Op::select) + 1);

nb::object register_or_none(contract::Index index) {
  return index == contract::none ? nb::none() : nb::cast(index);
}

nb::object operand_of(const contract::Instruction& instruction) {
  if (instruction.op == notation::Op::decimal)
    return nb::cast(notation::real_of(instruction.value));
  if (instruction.opcode != contract::Opcode::dtype_in) return nb::cast(instruction.value);
  nb::list names;
  for (unsigned number = 0; number < detail::dtype_traits.size(); ++number) {
    if ((instruction.value >> number & 1) == 0) continue;
    names.append(str_of(dtype_name(static_cast<DType>(number))));
  }
  return nb::tuple(names);
}

nb::str subject_of(const contract::Program& program, const contract::Instruction& instruction) {
  if (instruction.term != contract::none) {
    return str_of(program.terms[instruction.term].text.in(program.pattern));
  }
  if (instruction.opcode > contract::Opcode::dtype_in) return nb::str("what is given");
  const notation::TensorPattern& tensor = program.tensors[instruction.a];
  return str_of((instruction.opcode == contract::Opcode::dtype_in     ? tensor.dtype_text
                 : instruction.opcode == contract::Opcode::same_dtype ? tensor.shared_dtype
                                                                      : tensor.axes_text)
                    .in(program.pattern));
}

nb::tuple program_of(nb::handle text, const nb::tuple& givens) {
  std::vector<Binding> bindings;
  for (const nb::handle given : givens) {
    Binding& binding = bindings.emplace_back(utf8_of(nb::object(given[0])), 0);
    binding.is_run = nb::cast<bool>(given[1]);
    binding.is_carried = nb::cast<bool>(given[2]);
  }
  if (const auto error = Contract::parse(utf8_of(text)).value().check(bindings)) {
    throw PatternError(*error);
  }
  const contract::OwnedPlan plan(utf8_of(text), bindings);
  const contract::Program& program = plan.program;
  nb::list code;
  for (const contract::Instruction& step : std::span(program.code, program.counts.instructions)) {
    code.append(nb::make_tuple(opcode_names[static_cast<std::size_t>(step.opcode)],
                               op_names[static_cast<std::size_t>(step.op)], step.target, step.a,
                               step.b, operand_of(step), register_or_none(step.guard),
                               register_or_none(step.past), subject_of(program, step)));
  }
  nb::list sizes;
  nb::list runs;
  for (std::size_t i = 0; i < program.counts.sizes + program.counts.runs; ++i) {
    (i < program.counts.sizes ? sizes : runs).append(str_of(program.symbols[i].view()));
  }
  return nb::make_tuple(nb::tuple(code), program.counts.tensors, nb::tuple(sizes), nb::tuple(runs));
}

}  // namespace

void bind_programs(nb::module_& module) { module.def("program", &program_of); }

}  // namespace dimwise::python
