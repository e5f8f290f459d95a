#include "symbolic/program/assembler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "dimwise/core/checked.hpp"

namespace dimwise::sym {
namespace {

using detail::Opcode;
using notation::Op;

[[noreturn]] void too_large() {
  throw Error("program-too-large", "the formulas are too large for one ShapeProgram");
}

/// The opcode that gives the same with its operands exchanged.
std::optional<Opcode> mirrored(Opcode opcode) {
  switch (opcode) {
    case Opcode::less: return Opcode::greater;
    case Opcode::less_equal: return Opcode::greater_equal;
    case Opcode::add:
    case Opcode::multiply:
    case Opcode::min:
    case Opcode::max:
    case Opcode::equal:
    case Opcode::not_equal: return opcode;
    default: return std::nullopt;
  }
}

}  // namespace

Assembler::Value Assembler::real(double value) {
  return {std::bit_cast<std::int64_t>(value), true, true};
}

Assembler::Value Assembler::unknown() { return emit({Opcode::unknown}); }

std::size_t Assembler::declare(SymbolSource source) {
  if (code_.symbols.size() > std::numeric_limits<decltype(EvalStatus::symbol)>::max()) too_large();
  code_.symbols.push_back(std::move(source));
  return code_.symbols.size() - 1;
}

Assembler::Value Assembler::symbol(std::size_t index) {
  return emit({Opcode::symbol, integer(static_cast<std::int64_t>(index))});
}

Assembler::Value Assembler::apply(Op op, Value a, Value b, Value c) {
  switch (op) {
    case Op::negate:
      if (a.is_constant && !a.is_real && a.number != detail::int64_min) return integer(-a.number);
      return apply(Op::multiply, a, integer(-1));
    case Op::abs: return apply(Op::max, a, apply(Op::negate, a));
    case Op::sqrt: return emit({Opcode::sqrt, as_real(a)}, true);
    case Op::floor: return a.is_real ? emit({Opcode::floor, a}) : a;
    case Op::ceil: return a.is_real ? emit({Opcode::ceil, a}) : a;
    case Op::trunc: return a.is_real ? emit({Opcode::trunc, a}) : a;
    case Op::f32: return emit({Opcode::round32, as_real(a)}, true);
    case Op::f64: return as_real(a);
    case Op::logical_not: return binary(Opcode::equal, a, integer(0));
    case Op::select: {
      const bool is_real = b.is_real || c.is_real;
      const Value yes = in_register(is_real ? as_real(b) : b);
      const Value no = in_register(is_real ? as_real(c) : c);
      return emit({Opcode::select, yes, in_register(a).number, no.number}, is_real);
    }
    default: break;
  }
  if (op != Op::divide && !a.is_real && !b.is_real) return on_integers(op, a, b);
  const Value left = as_real(a);
  return on_reals(op, left, as_real(b));
}

Assembler::Value Assembler::on_integers(Op op, Value a, Value b) {
  const auto bits = static_cast<std::uint64_t>(b.number);
  const bool by_power_of_two = b.is_constant && b.number > 0 && std::has_single_bit(bits);
  switch (op) {
    case Op::add: return binary(Opcode::add, a, b);
    case Op::subtract: return binary(Opcode::subtract, a, b);
    case Op::multiply: return binary(Opcode::multiply, a, b);
    case Op::floor_divide:
      if (by_power_of_two) return binary(Opcode::shift_right, a, integer(std::countr_zero(bits)));
      return binary(Opcode::floor_divide, a, b);
    case Op::modulo:
      if (by_power_of_two) return binary(Opcode::mask, a, integer(b.number - 1));
      return binary(Opcode::modulo, a, b);
    case Op::power: return binary(Opcode::power, a, b);
    case Op::min: return binary(Opcode::min, a, b);
    case Op::max: return binary(Opcode::max, a, b);
    case Op::broadcast: return binary(Opcode::broadcast, a, b);
    case Op::less: return binary(Opcode::less, a, b);
    case Op::less_equal: return binary(Opcode::less_equal, a, b);
    case Op::equal: return binary(Opcode::equal, a, b);
    case Op::not_equal: return binary(Opcode::not_equal, a, b);
    case Op::logical_and: return binary(Opcode::logical_and, a, b);
    case Op::logical_or: return binary(Opcode::logical_or, a, b);
    default: return unknown();
  }
}

Assembler::Value Assembler::on_reals(Op op, Value a, Value b) {
  const auto arithmetic = [&](Opcode opcode) {
    return emit({opcode, b, in_register(a).number}, true);
  };
  switch (op) {
    case Op::add: return arithmetic(Opcode::real_add);
    case Op::subtract: return arithmetic(Opcode::real_subtract);
    case Op::multiply: return arithmetic(Opcode::real_multiply);
    case Op::divide: return arithmetic(Opcode::real_divide);
    case Op::min: return arithmetic(Opcode::real_min);
    case Op::max: return arithmetic(Opcode::real_max);
    case Op::less: return binary(Opcode::real_less, a, b);
    case Op::less_equal: return binary(Opcode::real_less_equal, a, b);
    case Op::equal: return binary(Opcode::real_equal, a, b);
    case Op::not_equal: return apply(Op::logical_not, binary(Opcode::real_equal, a, b));
    default: return unknown();
  }
}

Assembler::Value Assembler::multiply_add(Value a, std::int64_t factor, Value b) {
  if (b == integer(0)) return factor == 1 ? a : binary(Opcode::multiply, a, integer(factor));
  if (factor == 1) return binary(Opcode::add, a, b);
  if (factor == -1) return binary(Opcode::subtract, b, a);
  if (b.is_constant) return binary(Opcode::add, multiply_add(a, factor, integer(0)), b);
  return emit({Opcode::multiply_add, b, in_register(a).number, std::nullopt, factor});
}

Assembler::Value Assembler::as_real(Value value) {
  if (value.is_real) return value;
  if (value.is_constant) return real(static_cast<double>(value.number));
  return emit({Opcode::to_real, value}, true);
}

void Assembler::add_result(Value value) {
  const bool is_latest = !value.is_constant && value.number + 1 == std::ssize(operations_);
  if (!is_latest || operations_.back().is_result || operations_.back().opcode == Opcode::symbol) {
    operations_.push_back({Opcode::copy, value});
  }
  operations_.back().is_result = true;
  ++code_.result_count;
}

Assembler::Value Assembler::emit(const Operation& operation, bool gives_real) {
  const auto [entry, added] = index_of_.try_emplace(operation, std::ssize(operations_));
  if (added) operations_.push_back(operation);
  return {entry->second, false, gives_real};
}

Assembler::Value Assembler::binary(Opcode opcode, Value a, Value b) {
  // Only the second operand can be a constant without an instruction of its own.
  if (a.is_constant && !b.is_constant && mirrored(opcode)) return binary(*mirrored(opcode), b, a);
  return emit({opcode, b, in_register(a).number});
}

Assembler::Value Assembler::in_register(Value value) {
  return value.is_constant ? emit({Opcode::copy, value}, value.is_real) : value;
}

ShapeProgram Assembler::finish() {
  const auto inputs_of = [](const Operation& operation) {
    const Value& b = operation.b;
    return std::array{operation.a, b.is_constant ? std::nullopt : std::optional(b.number),
                      operation.c};
  };
  std::vector<std::size_t> uses_left(operations_.size());
  for (const Operation& operation : operations_) {
    for (const auto& input : inputs_of(operation)) {
      if (input) ++uses_left[*input];
    }
  }

  std::vector<std::size_t> order(operations_.size());
  std::iota(order.begin(), order.end(), 0);
  const auto reads = [this](std::size_t index) {
    return operations_[index].opcode == Opcode::symbol;
  };
  code_.read_count = std::stable_partition(order.begin(), order.end(), reads) - order.begin();

  std::vector<std::uint16_t> register_of(operations_.size());
  std::vector<std::uint16_t> free_registers;
  for (const std::size_t index : order) {
    const Operation& operation = operations_[index];
    std::array<std::uint16_t, 3> sources{};
    const auto inputs = inputs_of(operation);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]) continue;
      sources[i] = register_of[*inputs[i]];
      if (--uses_left[*inputs[i]] == 0) free_registers.push_back(sources[i]);
    }
    if (free_registers.empty()) {
      if (code_.register_count == detail::ProgramCode::max_registers) too_large();
      free_registers.push_back(static_cast<std::uint16_t>(code_.register_count++));
    }
    const std::uint16_t target = free_registers.back();
    register_of[index] = target;
    if (uses_left[index] != 0 || reads(index)) free_registers.pop_back();

    std::int64_t number = operation.b.is_constant ? operation.b.number : operation.factor;
    if (operation.c) number = sources[2];
    code_.instructions.push_back({operation.opcode, operation.b.is_constant, operation.is_result,
                                  target, sources[0], sources[1], number});
  }
  return ShapeProgram(std::make_shared<const detail::ProgramCode>(std::move(code_)));
}

}  // namespace dimwise::sym
