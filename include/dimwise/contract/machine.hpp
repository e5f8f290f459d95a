// Runs a Program. A pattern that is known at compile time and one that is not go through the same
// `execute`: unrolled for the first, and in a loop for the second. Internal: dimwise::contract may
// change in any release.
#pragma once

#include <cstddef>
#include <cstdint>

#include "dimwise/contract/arithmetic.hpp"
#include "dimwise/contract/program.hpp"
#include "dimwise/contract/shape_ref.hpp"
#include "dimwise/core/compiler.hpp"
#include "dimwise/notation/real.hpp"

namespace dimwise::contract {

struct Run {
  const std::int64_t* sizes;
  std::int64_t count;
};

DIMWISE_INLINE constexpr std::int64_t size_at(const ShapeRef& tensor, std::int64_t axis) {
  return tensor.sizes[axis < 0 ? tensor.rank + axis : axis];
}

constexpr Fault check_sizes(Run run) {
  std::int64_t signs = 0;
  for (std::int64_t i = 0; i < run.count; ++i) signs |= run.sizes[i];
  return unless(signs >= 0, Fault::negative_size);
}

constexpr bool operator==(Run a, Run b) {
  if (a.count != b.count) return false;
  for (std::int64_t i = 0; i < a.count; ++i) {
    if (a.sizes[i] != b.sizes[i]) return false;
  }
  return true;
}

/// Counted from 1 at the end, as broadcasting aligns runs.
constexpr std::int64_t from_end(Run run, std::int64_t place) {
  return place <= run.count ? run.sizes[run.count - place] : 1;
}

constexpr bool broadcasts_to(Run run, Run whole) {
  for (std::int64_t i = 1; i <= run.count; ++i) {
    if (from_end(run, i) != 1 && from_end(run, i) != from_end(whole, i)) return false;
  }
  return run.count <= whole.count;
}

/// It only chooses sizes. `a` may lie in `room` already.
constexpr Fault broadcast(Run a, Run b, std::int64_t* room, Run& out) {
  const std::int64_t count = a.count < b.count ? b.count : a.count;
  if (count > longest_broadcast) return Fault::overflow;
  for (std::int64_t i = 1; i <= count; ++i) {
    room[longest_broadcast - i] = from_end(from_end(a, i) == 1 ? b : a, i);
  }
  out = {room + longest_broadcast - count, count};
  return Fault::ok;
}

constexpr Fault first_run(const ShapeRef& tensor, std::int64_t known, notation::Op op,
                          std::int64_t layout, Run& out) {
  const std::int64_t left = tensor.rank - (layout >> 32) - known;
  if (left < 0) return Fault::mismatch;
  out = {tensor.sizes + (layout & 0xffff), op == notation::Op::equal ? known : left};
  // `...` does not look at its axes, and a run that is known is compared next.
  return op == notation::Op::name ? check_sizes(out) : Fault::ok;
}

/// What a program reads, and where it works.
struct Memory {
  const ShapeRef* tensors;
  const std::int64_t* given_sizes;
  const Run* given_runs;
  std::int64_t* registers;
  Run* runs;
};

DIMWISE_INLINE constexpr Fault execute(Opcode opcode, notation::Op op, Index target, Index a,
                                       Index b, std::int64_t value, Memory memory) {
  const ShapeRef* const tensors = memory.tensors;
  std::int64_t* const r = memory.registers;
  Run* const runs = memory.runs;
  switch (opcode) {
    case Opcode::rank_is: return unless(tensors[a].rank == value, Fault::mismatch);
    case Opcode::rank_at_least: return unless(tensors[a].rank >= value, Fault::mismatch);
    case Opcode::same_dtype:
      return unless(tensors[a].dtype != DType::unknown && tensors[a].dtype == tensors[b].dtype,
                    Fault::mismatch);
    case Opcode::dtype_in:
      return unless((value >> (static_cast<int>(tensors[a].dtype) & 63) & 1) != 0, Fault::mismatch);
    case Opcode::given_size:
      r[target] = memory.given_sizes[a];
      return unless(r[target] >= 0, Fault::negative_size);
    case Opcode::given_run: runs[target] = memory.given_runs[a]; return check_sizes(runs[target]);
    case Opcode::same_size: return unless(r[a] == r[b], Fault::mismatch);
    case Opcode::same_run: return unless(runs[a] == runs[b], Fault::mismatch);
    case Opcode::run_or_ones: return unless(broadcasts_to(runs[b], runs[a]), Fault::mismatch);
    case Opcode::broadcast_run: return broadcast(runs[a], runs[b], r + value, runs[target]);
    case Opcode::first_run: return first_run(tensors[a], runs[b].count, op, value, runs[target]);
    case Opcode::axis:
      r[target] = size_at(tensors[a], value);
      return unless(r[target] >= 0, Fault::negative_size);
    case Opcode::run:
      runs[target] = {tensors[a].sizes + value, tensors[a].rank - value - b};
      return check_sizes(runs[target]);
    case Opcode::expect_or_one:
      if (size_at(tensors[a], value) == 1) return Fault::ok;
      [[fallthrough]];
    case Opcode::expect:
      if (size_at(tensors[a], value) != r[b]) return Fault::mismatch;
      return unless(r[b] >= 0, Fault::negative_size);
    case Opcode::require: return unless(r[a] != 0, Fault::mismatch);
    case Opcode::constant: r[target] = value; return Fault::ok;
    case Opcode::integer:
      r[target] = 0;
      if (op != notation::Op::select) return integer_step(op, r[a], r[b], r[target]);
      r[target] = r[a] != 0 ? r[b] : r[value];
      return Fault::ok;
    case Opcode::real: {
      const Outcome outcome = real_step(op, r[a], r[b]);
      r[target] = outcome.value;
      return outcome.fault;
    }
    case Opcode::to_real:
      r[target] = notation::bits_of(static_cast<double>(r[a]));
      return Fault::ok;
    case Opcode::quotient: r[target] = 0; return exact_quotient(r[a], r[b], r[target]);
    case Opcode::root: return exact_root(r[a], r[b], r[target]);
    case Opcode::logarithm: return exact_logarithm(r[a], r[b], r[target]);
    case Opcode::solution: r[target] = r[a]; return unless(r[a] >= 0, Fault::no_solution);
  }
  return Fault::ok;
}

struct Stop {
  Fault fault;
  std::size_t instruction;
};

/// Runs to the end or to the first fault.
DIMWISE_NOINLINE inline Stop interpret(const Program& program, const Memory& memory) {
  const Memory local = memory;
  const Instruction* const end = program.code + program.counts.instructions;
  for (const Instruction* i = program.code; i != end; ++i) {
    std::int64_t value = i->value;
    if (i->past != none) [[unlikely]]
      value += local.runs[i->past].count;
    const Fault fault = execute(i->opcode, i->op, i->target, i->a, i->b, value, local);
    if (fault != Fault::ok && (i->guard == none || local.registers[i->guard] != 0)) [[unlikely]] {
      return {fault, static_cast<std::size_t>(i - program.code)};
    }
  }
  return {Fault::ok, program.counts.instructions};
}

// The unrolled form comes in layers that contracts share, so that the compiler cuts `execute` down
// once for each kind of instruction and not once for each use.

template <Opcode opcode, notation::Op op>
DIMWISE_INLINE constexpr bool passes_as(Index target, Index a, Index b, std::int64_t value,
                                        const ShapeRef* tensors, const std::int64_t* given_sizes,
                                        const Run* given_runs, std::int64_t* registers, Run* runs) {
  return execute(opcode, op, target, a, b, value,
                 {tensors, given_sizes, given_runs, registers, runs}) == Fault::ok;
}

template <Opcode opcode, notation::Op op, Index target, Index a, Index b, Index guard, Index past,
          std::int64_t value>
DIMWISE_INLINE constexpr bool passes(const ShapeRef* tensors, const std::int64_t* given_sizes,
                                     const Run* given_runs, std::int64_t* registers, Run* runs) {
  std::int64_t shifted = value;
  if constexpr (past != none) shifted += runs[past].count;
  const bool is_fine = passes_as<opcode, op>(target, a, b, shifted, tensors, given_sizes,
                                             given_runs, registers, runs);
  if constexpr (guard != none) return is_fine || registers[guard] == 0;
  return is_fine;
}

}  // namespace dimwise::contract
