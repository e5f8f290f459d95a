// Runs a program. The code has no jumps: it works out both arms of every choice, and stops at the
// first failure. Only then does a second, slower pass find out whether a result needed that step.
#include "dimwise/shape_program.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "dimwise/core/checked.hpp"
#include "symbolic/program/code.hpp"

namespace dimwise {
namespace {

using detail::Instruction;
using detail::Opcode;
using detail::ProgramCode;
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

EvalCode unless_overflowed(bool overflowed) {
  return overflowed ? EvalCode::overflow : EvalCode::ok;
}

EvalCode give(int64_t value, int64_t& out) {
  out = value;
  return EvalCode::ok;
}

EvalCode give_real(double value, int64_t& out) {
  out = std::bit_cast<int64_t>(value);
  return unless_overflowed(!std::isfinite(value));
}

EvalCode give_whole(double value, int64_t& out) {
  if (value < -0x1p63 || value >= 0x1p63) return EvalCode::overflow;
  return give(static_cast<int64_t>(value), out);
}

[[gnu::always_inline]] inline EvalCode divide(bool want_remainder, int64_t a, int64_t b,
                                              int64_t& out) {
  if (b == 0) return EvalCode::division_by_zero;
  // Sizes are nearly always small, and a 32-bit division takes a fraction of the time.
  if (static_cast<std::uint64_t>(a | b) >> 32U == 0) {
    const auto x = static_cast<std::uint32_t>(a);
    const auto y = static_cast<std::uint32_t>(b);
    return give(want_remainder ? x % y : x / y, out);
  }
  const auto wide =
      want_remainder ? detail::checked_floor_mod(a, b) : detail::checked_floor_div(a, b);
  return wide ? give(*wide, out) : EvalCode::overflow;
}

EvalCode power(int64_t base, int64_t exponent, int64_t& out) {
  if (exponent < 0) return EvalCode::out_of_domain;
  for (out = 1; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0 && __builtin_mul_overflow(out, base, &out)) return EvalCode::overflow;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return EvalCode::overflow;
  }
  return EvalCode::ok;
}

[[gnu::noinline]] EvalCode rare_step(Opcode opcode, int64_t a, int64_t b, int64_t& out) {
  const auto x = std::bit_cast<double>(a);
  const auto y = std::bit_cast<double>(b);
  switch (opcode) {
    case Opcode::power: return power(a, b, out);
    case Opcode::to_real: return give_real(static_cast<double>(b), out);
    case Opcode::real_add: return give_real(x + y, out);
    case Opcode::real_subtract: return give_real(x - y, out);
    case Opcode::real_multiply: return give_real(x * y, out);
    case Opcode::real_divide: return y == 0 ? EvalCode::division_by_zero : give_real(x / y, out);
    case Opcode::real_min: return give_real(std::min(x, y), out);
    case Opcode::real_max: return give_real(std::max(x, y), out);
    case Opcode::real_less: return give(x < y, out);
    case Opcode::real_less_equal: return give(x <= y, out);
    case Opcode::real_equal: return give(x == y, out);
    case Opcode::sqrt: return y < 0 ? EvalCode::out_of_domain : give_real(std::sqrt(y), out);
    case Opcode::round32: return give_real(static_cast<float>(y), out);
    case Opcode::floor: return give_whole(std::floor(y), out);
    case Opcode::ceil: return give_whole(std::ceil(y), out);
    case Opcode::trunc: return give_whole(y, out);
    default: return EvalCode::unknown_formula;
  }
}

template <class Source>
[[gnu::always_inline]] inline EvalCode compute(const Instruction& instruction,
                                               const int64_t* registers, const Source& source,
                                               int64_t& out) {
  const int64_t a = registers[instruction.a];
  const int64_t number = instruction.number;
  const int64_t held = registers[instruction.b];
  const int64_t b = instruction.b_is_number ? number : held;
  switch (instruction.opcode) {
    case Opcode::copy: return give(b, out);
    case Opcode::symbol: return source.read(static_cast<std::size_t>(b), out);
    case Opcode::add: return unless_overflowed(__builtin_add_overflow(a, b, &out));
    case Opcode::subtract: return unless_overflowed(__builtin_sub_overflow(a, b, &out));
    case Opcode::multiply: return unless_overflowed(__builtin_mul_overflow(a, b, &out));
    case Opcode::multiply_add:
      if (const auto product = detail::checked_mul(a, number)) {
        return unless_overflowed(__builtin_add_overflow(*product, b, &out));
      }
      return EvalCode::overflow;
    case Opcode::floor_divide: return divide(false, a, b, out);
    case Opcode::modulo: return divide(true, a, b, out);
    case Opcode::shift_right: return give(a >> b, out);
    case Opcode::mask:
    case Opcode::logical_and: return give(a & b, out);
    case Opcode::logical_or: return give(a | b, out);
    case Opcode::min: return give(std::min(a, b), out);
    case Opcode::max: return give(std::max(a, b), out);
    case Opcode::broadcast: return give(a == 1 ? b : a, out);
    case Opcode::less: return give(a < b, out);
    case Opcode::less_equal: return give(a <= b, out);
    case Opcode::greater: return give(a > b, out);
    case Opcode::greater_equal: return give(a >= b, out);
    case Opcode::equal: return give(a == b, out);
    case Opcode::not_equal: return give(a != b, out);
    case Opcode::select: return give(a != 0 ? b : registers[number], out);
    default: return rare_step(instruction.opcode, a, b, out);
  }
}

/// Runs one instruction. A result goes to `*next`, which then moves on.
template <class Source, class Size>
[[gnu::always_inline]] inline EvalCode step(const Instruction& instruction, int64_t* registers,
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
  const bool settled = instruction.opcode == (holds ? Opcode::logical_or : Opcode::logical_and);
  return settled ? Fault{} : faults[instruction.b];
}

template <class Source, class Size>
[[gnu::noinline]] EvalStatus run_tracking_faults(const ProgramCode& code, Source source,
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
