// Turns formulas into instructions. Internal: dimwise::contract may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>

#include "dimwise/contract/program.hpp"
#include "dimwise/core/small_vector.hpp"
#include "dimwise/notation/complaint.hpp"
#include "dimwise/notation/real.hpp"

namespace dimwise::contract {

struct Plan {
  SmallVector<Instruction, 24> code;
  SmallVector<Symbol, 12> symbols;
  Counts counts;
  notation::Complaint complaint;  ///< if it has a problem, the rest means nothing
};

class Emitter {
 protected:
  using Op = notation::Op;
  using Step = notation::Step;

  /// `steps[i].operands[0]` of a name must come to hold the number of its symbol.
  constexpr Emitter(const Step* formulas, Plan& output) : steps(formulas), plan(output) {}

  constexpr void complain(const char* problem, std::size_t offset, std::string_view subject = {}) {
    if (plan.complaint.problem == nullptr) plan.complaint = {problem, offset, subject};
  }

  constexpr void emit(Opcode opcode, Index target, Index a, Index b = 0, std::int64_t value = 0,
                      Op op = Op::literal) {
    if (++plan.counts.instructions >= max_instructions || plan.counts.registers >= max_registers) {
      return complain("the pattern is too complex", notation::Complaint::nowhere);
    }
    plan.code.push_back({opcode, op, target, a, b, guard, term, none, value});
  }
  /// Emits an instruction that writes a new register.
  constexpr Index compute(Opcode opcode, Index a, Index b = 0, std::int64_t value = 0,
                          Op op = Op::literal) {
    const auto target = static_cast<Index>(plan.counts.registers++);
    emit(opcode, target, a, b, value, op);
    return target;
  }
  constexpr Index constant(std::int64_t value) { return compute(Opcode::constant, 0, 0, value); }
  constexpr Index apply(Op op, Index a, Index b) { return compute(Opcode::integer, a, b, 0, op); }
  constexpr Index select(Index when, Index yes, Index no) {
    return compute(Opcode::integer, when, yes, no, Op::select);
  }
  constexpr Index is_zero(Index a) { return apply(Op::equal, a, constant(0)); }

  /// From here on, faults count only where `condition` holds too.
  constexpr void guard_with(Index condition) {
    guard = guard == none ? condition : apply(Op::logical_and, guard, condition);
  }

  /// The register that holds the value of a step. Every name in it is known, or is `stand_in_for`.
  constexpr Index evaluate(std::size_t index) {
    const Step& step = steps[index];
    if (step.op == Op::name) {
      const auto symbol = static_cast<Index>(step.operands[0]);
      return symbol == stand_in_for ? stand_in : symbol;
    }
    if (step.op == Op::literal) return constant(step.value);
    if (step.op == Op::decimal) return decimal(step);
    if (plan.complaint.problem != nullptr) return 0;
    if (step.op == Op::select || step.op == Op::logical_and || step.op == Op::logical_or) {
      return lazily(step);
    }
    if (step.op < Op::add) return unary(step);
    const bool is_real = step.op == Op::divide ||
                         steps[step.operands[0]].type == notation::Type::real ||
                         steps[step.operands[1]].type == notation::Type::real;
    const Index a = operand(step.operands[0], is_real);
    const Index b = operand(step.operands[1], is_real);
    return compute(is_real ? Opcode::real : Opcode::integer, a, b, 0, step.op);
  }

  const Step* steps;
  Plan& plan;
  Index term = none;
  Index guard = none;
  Index stand_in_for = none;
  Index stand_in = none;

 private:
  static constexpr std::size_t max_instructions = 30'000;
  static constexpr std::size_t max_registers = none - 2 * longest_broadcast;

  constexpr Index operand(std::size_t index, bool as_real) {
    const Index value = evaluate(index);
    const bool converts = as_real && steps[index].type != notation::Type::real;
    return converts ? compute(Opcode::to_real, value) : value;
  }

  constexpr Index decimal(const Step& step) {
    const Outcome number = notation::decimal_value(step.text);
    if (number.fault != Fault::ok) {
      complain("a decimal in a contract has at most 19 digits and 27 places", step.offset);
    }
    return compute(Opcode::constant, 0, 0, number.value, Op::decimal);
  }

  constexpr Index unary(const Step& step) {
    const bool is_real = steps[step.operands[0]].type == notation::Type::real;
    if (step.op == Op::logical_not) return is_zero(evaluate(step.operands[0]));
    if (step.op == Op::negate || step.op == Op::abs) {
      const Opcode opcode = is_real ? Opcode::real : Opcode::integer;
      const Index a = evaluate(step.operands[0]);
      const Index negated = compute(opcode, constant(0), a, 0, Op::subtract);
      return step.op == Op::negate ? negated : compute(opcode, a, negated, 0, Op::max);
    }
    if (step.type == notation::Type::integer && !is_real) return evaluate(step.operands[0]);
    const Index a = operand(step.operands[0], true);
    return compute(Opcode::real, a, a, 0, step.op);
  }

  /// As in Python, an operand that is not needed may overflow or divide by zero.
  constexpr Index lazily(const Step& step) {
    const Index outer = guard;
    const bool is_real = step.type == notation::Type::real;
    const Index first = evaluate(step.operands[0]);
    guard_with(step.op == Op::logical_or ? is_zero(first) : first);
    const Index second = operand(step.operands[1], is_real);
    guard = outer;
    if (step.op != Op::select) return apply(step.op, first, second);
    guard_with(is_zero(first));
    const Index third = operand(step.operands[2], is_real);
    guard = outer;
    return select(first, second, third);
  }
};

}  // namespace dimwise::contract
