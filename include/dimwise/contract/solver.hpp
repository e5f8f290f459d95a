// Solves `formula == size` for one unknown by undoing the formula's steps from the outside in.
// Internal: dimwise::contract may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>

#include "dimwise/contract/emitter.hpp"

namespace dimwise::contract {

/// What is known about a step of a formula, given the symbols that have values so far.
struct Status {
  static constexpr Index several = none - 1;

  Index unknown;  ///< the symbol in it that has no value; or `none`, or `several`
  Index depth;
};

class Solver : protected Emitter {
 protected:
  enum class Way : std::uint8_t {
    closed,
    /// A factor that is 0 at run time would leave the unknown open.
    by_division,
    direct,
  };

  using Emitter::Emitter;

  /// How the one unknown in a step can be found.
  [[nodiscard]] constexpr Way way_to_solve(std::size_t index) const {
    Way way = Way::direct;
    while (steps[index].op != Op::name) {
      const Step& step = steps[index];
      if (step.op == Op::negate) {
        index = step.operands[0];
        continue;
      }
      if (!is_undoable(step.op)) return Way::closed;
      const std::size_t left = step.operands[0];
      const std::size_t right = step.operands[1];
      const bool in_left = statuses[left].unknown != none;
      if (in_left && statuses[right].unknown != none) {
        return form_of(index).degree > 0 ? Way::by_division : Way::closed;
      }
      const Step& known = steps[in_left ? right : left];
      const std::int64_t literal = known.op == Op::literal ? known.value : -1;
      if (step.op == Op::power) {
        // An even power hides the sign of its base, and a power of 0 or 1 its exponent.
        const bool is_one_to_one =
            in_left ? literal != 0 && (literal % 2 == 1 || is_never_negative(left)) : literal >= 2;
        if (!is_one_to_one) return Way::closed;
      }
      if (step.op == Op::multiply && literal == 0) return Way::closed;
      if ((step.op == Op::multiply || step.op == Op::power) && literal < 0) way = Way::by_division;
      index = in_left ? left : right;
    }
    return way;
  }

  /// Emits the code that finds the unknown when the step has the value in register `goal`. If
  /// `works` is given, it is set to a register that tells whether every divisor is other than 0,
  /// and faults count only if so.
  constexpr Index solve(std::size_t index, Index goal, Index* works = nullptr) {
    const Index unknown = statuses[index].unknown;
    while (steps[index].op != Op::name) {
      const Step& step = steps[index];
      const std::size_t left = step.operands[0];
      const std::size_t right = step.operands[1];
      if (step.op == Op::negate) {
        goal = apply(Op::subtract, constant(0), goal);
        index = left;
        continue;
      }
      const bool in_left = statuses[left].unknown != none;
      if (in_left && statuses[right].unknown != none) return solve_form(index, goal, works);
      const Index known = evaluate(in_left ? right : left);
      if (step.op == Op::add) {
        goal = apply(Op::subtract, goal, known);
      } else if (step.op == Op::subtract) {
        goal = in_left ? apply(Op::add, goal, known) : apply(Op::subtract, known, goal);
      } else {
        if (works != nullptr) note_divisor(known, *works);
        const Opcode undo = step.op == Op::multiply ? Opcode::quotient
                            : in_left               ? Opcode::root
                                                    : Opcode::logarithm;
        goal = compute(undo, goal, known, unknown);
      }
      index = in_left ? left : right;
    }
    return goal;
  }

  Status* statuses = nullptr;

 private:
  /// A step of the form `a * x**degree + b`, where x is the unknown.
  struct Form {
    std::int64_t degree;  ///< negative if it has no such form
    bool has_offset;      ///< b
  };

  static constexpr bool is_undoable(Op op) {
    return op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::power;
  }

  [[nodiscard]] constexpr bool is_never_negative(std::size_t index) const {
    const Step& step = steps[index];
    if (step.op == Op::name || step.op == Op::literal || step.op == Op::abs) return true;
    const bool keeps_sign = step.op == Op::add || step.op == Op::multiply || step.op == Op::power ||
                            step.op == Op::floor_divide || step.op == Op::modulo ||
                            step.op == Op::min || step.op == Op::max || step.op == Op::broadcast;
    return keeps_sign && is_never_negative(step.operands[0]) && is_never_negative(step.operands[1]);
  }

  [[nodiscard]] constexpr Form form_of(std::size_t index) const {
    constexpr Form no_form{-1, false};
    constexpr std::int64_t max_degree = 64;
    const Step& step = steps[index];
    if (statuses[index].unknown == none) return {0, true};
    if (step.op == Op::name) return {1, false};
    if (step.op == Op::negate) return form_of(step.operands[0]);
    if (!is_undoable(step.op)) return no_form;
    const Form a = form_of(step.operands[0]);
    const Form b = form_of(step.operands[1]);
    if (a.degree < 0 || b.degree < 0) return no_form;
    if (step.op == Op::power) {
      const Step& exponent = steps[step.operands[1]];
      if (exponent.op != Op::literal || exponent.value < 1 || a.has_offset) return no_form;
      return exponent.value <= max_degree / a.degree ? Form{a.degree * exponent.value, false}
                                                     : no_form;
    }
    if (step.op == Op::multiply) {
      if (a.degree == 0 || b.degree == 0) return a.degree == 0 ? b : a;
      const bool is_power = !a.has_offset && !b.has_offset && a.degree + b.degree <= max_degree;
      return is_power ? Form{a.degree + b.degree, false} : no_form;
    }
    if (a.degree != 0 && b.degree != 0 && a.degree != b.degree) return no_form;
    return {a.degree != 0 ? a.degree : b.degree, a.has_offset || b.has_offset};
  }

  /// For an unknown that occurs several times, as in `(p p c)`. At x = 0 the form gives b, and at
  /// x = 1 it gives a + b.
  constexpr Index solve_form(std::size_t index, Index goal, Index* works) {
    const Form form = form_of(index);
    const Index unknown = stand_in_for = statuses[index].unknown;
    stand_in = constant(1);
    Index factor = evaluate(index);
    if (form.has_offset) {
      stand_in = constant(0);
      const Index offset = evaluate(index);
      factor = apply(Op::subtract, factor, offset);
      goal = apply(Op::subtract, goal, offset);
    }
    stand_in_for = none;
    if (works != nullptr) note_divisor(factor, *works);
    goal = compute(Opcode::quotient, goal, factor, unknown);
    return form.degree == 1 ? goal : compute(Opcode::root, goal, constant(form.degree), unknown);
  }

  constexpr void note_divisor(Index divisor, Index& works) {
    works = apply(Op::logical_and, works, divisor);
    guard_with(works);
  }
};

}  // namespace dimwise::contract
