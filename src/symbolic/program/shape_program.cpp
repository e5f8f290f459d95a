// Runs a program. The code has no jumps: it works out both arms of every choice, and stops at the
// first failure. Only then does a second, slower pass find out whether a result needed that step.
#include "dimwise/shape_program.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "dimwise/core/compiler.hpp"
#include "dimwise/notation/real.hpp"
#include "symbolic/program/code.hpp"

namespace dimwise {
namespace {

using detail::Instruction;
using detail::Opcode;
using detail::ProgramCode;
using notation::Op;
using std::int64_t;

struct FromShapes {
  std::span<const ShapeProgram::Shape> inputs;
  const SymbolSource* symbols;

  EvalCode read(std::size_t index, int64_t& out) const {
    const std::optional<InputAxis>& source = symbols[index].source;
    if (!source) return EvalCode::unbound_symbol;
    if (source->input >= inputs.size()) return EvalCode::missing_input;
    if (source->axis >= inputs[source->input].size()) return EvalCode::axis_beyond_rank;
    out = inputs[source->input][source->axis];
    return EvalCode::ok;
  }
};

struct FromValues {
  std::span<const int64_t> values;

  EvalCode read(std::size_t index, int64_t& out) const {
    if (index >= values.size()) return EvalCode::unbound_symbol;
    out = values[index];
    return EvalCode::ok;
  }
};

EvalCode code_of(notation::Fault fault) {
  if (fault == notation::Fault::ok) [[likely]]
    return EvalCode::ok;
  if (fault == notation::Fault::overflow) return EvalCode::overflow;
  return fault == notation::Fault::out_of_domain ? EvalCode::out_of_domain
                                                 : EvalCode::division_by_zero;
}

EvalCode give(int64_t value, int64_t& out) {
  out = value;
  return EvalCode::ok;
}

template <class Source>
DIMWISE_INLINE EvalCode compute(const Instruction& instruction, const int64_t* registers,
                                const Source& source, int64_t& out) {
  const int64_t a = registers[instruction.a];
  const int64_t number = instruction.number;
  const int64_t held = registers[instruction.b];
  const int64_t b = instruction.b_is_number ? number : held;
  switch (instruction.opcode) {
    case Opcode::copy: return give(b, out);
    case Opcode::symbol: return source.read(static_cast<std::size_t>(b), out);
    case Opcode::integer: return code_of(integer_step(instruction.op, a, b, out));
    case Opcode::real: {
      const notation::Outcome outcome = real_step(instruction.op, a, b);
      out = outcome.value;
      return code_of(outcome.fault);
    }
    case Opcode::multiply_add: {
      const auto product = detail::checked_mul(a, number);
      return product ? code_of(integer_step(Op::add, *product, b, out)) : EvalCode::overflow;
    }
    case Opcode::select: return give(a != 0 ? b : registers[number], out);
    case Opcode::to_real: return give(notation::bits_of(static_cast<double>(b)), out);
    case Opcode::unknown: break;
  }
  return EvalCode::unknown_formula;
}

/// Runs one instruction. A result goes to `*next`, which then moves on.
template <class Source, class Size>
DIMWISE_INLINE EvalCode step(const Instruction& instruction, int64_t* registers,
                             const Source& source, Size*& next) {
  int64_t value = 0;
  const EvalCode code = compute(instruction, registers, source, value);
  registers[instruction.target] = value;
  if (code != EvalCode::ok || !instruction.is_result) return code;
  if (!std::in_range<Size>(value)) return EvalCode::overflow;
  *next++ = static_cast<Size>(value);
  return EvalCode::ok;
}

struct Fault {
  EvalCode code;
  std::uint16_t symbol;
};

/// The first fault among the operands that the instruction needs.
Fault inherited_fault(const Instruction& instruction, const int64_t* registers,
                      const Fault* faults) {
  if (faults[instruction.a].code != EvalCode::ok) return faults[instruction.a];
  const bool holds = registers[instruction.a] != 0;
  if (instruction.opcode == Opcode::select && !holds) return faults[instruction.number];
  const bool settled = instruction.op == (holds ? Op::logical_or : Op::logical_and);
  return settled ? Fault{} : faults[instruction.b];
}

template <class Source, class Size>
DIMWISE_NOINLINE EvalStatus run_tracking_faults(const ProgramCode& code, Source source,
                                                Size* results) {
  std::array<int64_t, ProgramCode::max_registers> registers;
  std::array<Fault, ProgramCode::max_registers> faults;
  registers[ProgramCode::zero_register] = 0;
  faults[ProgramCode::zero_register] = {};
  Size* next = results;
  for (const Instruction& instruction : code.instructions) {
    Fault fault = inherited_fault(instruction, registers.data(), faults.data());
    if (fault.code == EvalCode::ok) {
      fault.code = step(instruction, registers.data(), source, next);
      const bool reads = instruction.opcode == Opcode::symbol;
      fault.symbol = reads ? static_cast<std::uint16_t>(instruction.number) : 0;
    }
    faults[instruction.target] = fault;
    if (fault.code == EvalCode::ok) continue;
    if (instruction.is_result) {
      return {fault.code, fault.symbol, static_cast<std::uint32_t>(next - results)};
    }
    registers[instruction.target] = 0;
  }
  return {};
}

template <class Source, class Size>
EvalStatus run(const ProgramCode& code, Source source, std::span<Size> results) {
  if (results.size() < code.result_count) return {EvalCode::output_too_small};
  std::array<int64_t, 256> registers;
  if (code.register_count > registers.size()) {
    return run_tracking_faults(code, source, results.data());
  }
  registers[ProgramCode::zero_register] = 0;
  const std::span<const Instruction> instructions = code.instructions;
  for (std::size_t i = 0; i < code.read_count; ++i) {
    const auto symbol = static_cast<std::size_t>(instructions[i].number);
    if (source.read(symbol, registers[i + 1]) != EvalCode::ok) [[unlikely]] {
      return run_tracking_faults(code, source, results.data());
    }
  }
  Size* next = results.data();
  for (const Instruction& instruction : instructions.subspan(code.read_count)) {
    if (step(instruction, registers.data(), source, next) != EvalCode::ok) [[unlikely]] {
      return run_tracking_faults(code, source, results.data());
    }
  }
  return {};
}

constinit const ProgramCode no_code;

}  // namespace

ShapeProgram::ShapeProgram(std::shared_ptr<const ProgramCode> code) : code_(std::move(code)) {}

const ProgramCode& ShapeProgram::code() const noexcept { return code_ ? *code_ : no_code; }

std::size_t ShapeProgram::size() const noexcept { return code().result_count; }

std::span<const SymbolSource> ShapeProgram::symbols() const noexcept { return code().symbols; }

EvalStatus ShapeProgram::evaluate(std::span<const Shape> inputs,
                                  std::span<int64_t> results) const noexcept {
  return run(code(), FromShapes{inputs, code().symbols.data()}, results);
}

EvalStatus ShapeProgram::evaluate(std::span<const Shape> inputs,
                                  std::span<std::int32_t> results) const noexcept {
  return run(code(), FromShapes{inputs, code().symbols.data()}, results);
}

EvalStatus ShapeProgram::evaluate_at(std::span<const int64_t> values,
                                     std::span<int64_t> results) const noexcept {
  return run(code(), FromValues{values}, results);
}

EvalStatus ShapeProgram::evaluate_at(std::span<const int64_t> values,
                                     std::span<std::int32_t> results) const noexcept {
  return run(code(), FromValues{values}, results);
}

std::string ShapeProgram::describe(EvalStatus status) const {
  const std::string formula = "formula " + std::to_string(status.formula);
  const SymbolSource symbol =
      status.symbol < symbols().size() ? symbols()[status.symbol] : SymbolSource{};
  const InputAxis source = symbol.source.value_or(InputAxis{});
  const std::string reads = formula + " reads " + symbol.name + " from axis " +
                            std::to_string(source.axis) + " of input " +
                            std::to_string(source.input);
  switch (status.code) {
    case EvalCode::ok: break;
    case EvalCode::missing_input: return reads + ", which was not passed";
    case EvalCode::axis_beyond_rank: return reads + ", which has too few axes";
    case EvalCode::unbound_symbol:
      return formula + " needs " + symbol.name + ", which has no value";
    case EvalCode::overflow: return formula + " overflows";
    case EvalCode::division_by_zero: return formula + " divides by zero";
    case EvalCode::out_of_domain:
      return formula + " has a negative exponent, or the root of a negative";
    case EvalCode::unknown_formula: return formula + " is unknown";
    case EvalCode::output_too_small:
      return "there must be room for " + std::to_string(size()) + " results";
  }
  return "every formula has a result";
}

}  // namespace dimwise
