// Decides in which order a contract's runs of axes are read. Internal: dimwise::contract may change
// in any release.
#pragma once

#include <cstddef>
#include <cstdint>

#include "dimwise/contract/solver.hpp"

namespace dimwise::contract {

class RunPlanner : protected Solver {
 protected:
  using Term = notation::Term;

  constexpr RunPlanner(notation::ContractPattern& pattern, Plan& output)
      : Solver(pattern.steps.data(), output),
        terms(pattern.terms.data()),
        term_count(pattern.terms.size()),
        tensors(pattern.tensors.data()) {}

  /// Notes that the instruction just emitted gave a symbol its value.
  constexpr void settle(Index symbol) {
    symbols[symbol].ready = static_cast<Index>(plan.counts.instructions - 1);
  }

  /// Emits an instruction that gives a run, and compares that if it is known. Returns its target.
  constexpr Index bind_run(Index symbol, Opcode opcode, Index a, Index b, std::int64_t value,
                           Op op = Op::literal) {
    const bool is_new = symbols[symbol].ready == none;
    const Index target = is_new ? register_of(symbol) : spare_run();
    emit(opcode, target, a, b, value, op);
    is_new ? settle(symbol) : emit(Opcode::same_run, 0, register_of(symbol), target);
    return target;
  }

  constexpr void read_run(Index index) {
    const Term& t = terms[term = index];
    done[index] = true;
    bind_run(symbol_of(index), Opcode::run, t.tensor, tensors[t.tensor].rank - t.axis, t.axis);
  }

  /// Reads all runs: those that stand alone, and then each that another has made known.
  constexpr void read_dependent_runs() {
    const auto count = static_cast<Index>(term_count);
    for (Index i = 0; i < count; ++i) {
      if (terms[i].kind == Term::Kind::run && !tensors[terms[i].tensor].has_two_runs) read_run(i);
    }
    while (split_one_tensor() || broadcast_one_run()) {
    }
    for (Index i = 0; i < count; ++i) {
      if (done[i] || !terms[i].is_run()) continue;
      const Step& name = steps[terms[i].formula];
      if (terms[i].kind == Term::Kind::run) {
        return complain("cannot tell how many axes '{}' has beside another run; give one of them",
                        name.offset, name.text);
      }
      done[i] = true;
      emit(Opcode::run_or_ones, 0, register_of(symbol_of(i)), read_unnamed(i));
    }
  }

  /// Has the instructions that read an axis after the first of two runs step over that run.
  constexpr void step_over_runs() {
    for (Instruction& instruction : plan.code) {
      const bool reads =
          instruction.opcode >= Opcode::axis && instruction.opcode <= Opcode::expect_or_one;
      if (reads) instruction.past = terms[instruction.term].past;
    }
  }

  // Compilers follow a plain pointer far quicker than they call a member of a vector.
  Term* terms;
  std::size_t term_count;
  const notation::TensorPattern* tensors;
  bool* done = nullptr;
  Symbol* symbols = nullptr;

 private:
  [[nodiscard]] constexpr Index symbol_of(Index index) const {
    return static_cast<Index>(steps[terms[index].formula].operands[0]);
  }
  [[nodiscard]] constexpr bool is_known(Index index) const {
    return symbols[symbol_of(index)].ready != none;
  }
  [[nodiscard]] constexpr Index register_of(Index symbol) const {
    return static_cast<Index>(symbol - plan.counts.sizes);
  }
  constexpr Index spare_run() { return static_cast<Index>(plan.counts.run_registers++); }

  constexpr Index read_unnamed(Index index) {
    const Term& t = terms[term = index];
    const Index target = spare_run();
    emit(Opcode::run, target, t.tensor, tensors[t.tensor].rank - t.axis, t.axis);
    return target;
  }

  constexpr bool split_one_tensor() {
    for (Index i = 0; i < static_cast<Index>(term_count); ++i) {
      if (done[i] || terms[i].kind != Term::Kind::run || !is_known(i)) continue;
      split_beside(i);
      return true;
    }
    return false;
  }

  constexpr void split_beside(Index known) {
    const Index tensor = terms[known].tensor;
    Index first = none;
    Index second = none;
    for (Index i = 0; i < static_cast<Index>(term_count); ++i) {
      if (!terms[i].is_run() || terms[i].tensor != tensor) continue;
      (terms[i].past == none ? first : second) = i;
    }
    const std::int64_t layout =
        std::int64_t{tensors[tensor].rank} << 32 | tensors[tensor].before_runs;
    const Index length = register_of(symbol_of(known));
    Index past = none;
    if (first == none) {
      term = known;
      emit(Opcode::first_run, past = spare_run(), tensor, length, layout);
    } else {
      done[term = first] = true;
      past = bind_run(symbol_of(first), Opcode::first_run, tensor, length, layout,
                      first == known ? Op::equal : Op::name);
    }
    for (Term* t = terms; t != terms + term_count; ++t) {
      if (t->tensor == tensor && t->past != none) t->past = past;
    }
    if (second != none) read_run(second);
  }

  /// A name that nothing else gives is its `*#name` runs broadcast together.
  constexpr bool broadcast_one_run() {
    Index symbol = none;
    const auto room = static_cast<std::int64_t>(plan.counts.registers);
    for (Index i = 0; i < static_cast<Index>(term_count); ++i) {
      if (terms[i].kind != Term::Kind::run_or_ones || is_known(i)) continue;
      if (symbol != none && symbol_of(i) != symbol) continue;
      const Index run = read_unnamed(i);
      const Index so_far = symbol == none ? run : register_of(symbol);
      symbol = symbol_of(i);
      emit(Opcode::broadcast_run, register_of(symbol), so_far, run, room);
    }
    if (symbol == none) return false;
    settle(symbol);
    plan.counts.registers += longest_broadcast;
    return true;
  }
};

}  // namespace dimwise::contract
