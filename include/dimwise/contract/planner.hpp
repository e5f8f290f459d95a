// Decides in which order a contract's axes are read, solved and checked. Internal:
// dimwise::contract may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dimwise/contract/run_planner.hpp"

namespace dimwise::contract {

/// The plan is: ranks and types; the given sizes; then, from left to right and again until nothing
/// is left, each axis that can be checked or solved; and last the conditions.
class Planner : RunPlanner {
 public:
  /// `pattern` must have no complaint. The steps of its names are rewritten.
  static constexpr void make(notation::ContractPattern& pattern, const Given* givens,
                             std::size_t given_count, Plan& plan) {
    Planner planner(pattern, givens, given_count, plan);
    planner.declare_symbols();
    if (plan.complaint.problem == nullptr) planner.write_code();
  }

 private:
  /// Bounds the recursion of the Emitter and the Solver.
  static constexpr Index max_depth = 150;
  static constexpr std::size_t max_givens = 10'000;

  constexpr Planner(notation::ContractPattern& pattern, const Given* givens,
                    std::size_t given_count, Plan& output)
      : RunPlanner(pattern, output),
        pattern_(pattern),
        step_count_(pattern.steps.size()),
        givens_(givens),
        given_count_(given_count),
        statuses_(step_count_),
        is_done_(term_count) {
    statuses = statuses_.data();
    done = is_done_.data();
  }

  // Symbols

  [[nodiscard]] constexpr Index find(std::string_view name, notation::Key key) const {
    for (Index i = 0; i < symbol_count_; ++i) {
      if (symbols[i].key == key && (key != 0 || symbols[i].view() == name)) return i;
    }
    return none;
  }

  constexpr Index declare(std::string_view name, notation::Key key, bool is_run,
                          std::size_t offset) {
    const Index found = find(name, key);
    if (found == none) {
      plan.symbols.push_back({name.data(), static_cast<Index>(name.size()), none, key});
      symbols = plan.symbols.data();
      ++(is_run ? plan.counts.runs : plan.counts.sizes);
      return symbol_count_++;
    }
    if (is_run && found < plan.counts.sizes) {
      complain("'{}' is used both as a size and as a run of axes", offset, name);
    }
    return found;
  }

  constexpr void declare_givens(bool runs) {
    const Index in_pattern = symbol_count_;
    for (const Given* given = givens_; given != givens_ + given_count_; ++given) {
      if (given->is_run != runs) continue;
      const Index symbol = declare(given->name, notation::key_of(given->name), runs, nowhere);
      if (given->is_carried || symbol < in_pattern) continue;
      complain(runs ? "'{}' is given, but the pattern has no run of that name"
                    : "'{}' is given, but the pattern has no size of that name",
               nowhere, given->name);
    }
  }

  constexpr void declare_symbols() {
    if (given_count_ > max_givens) return complain("too many sizes are given", nowhere);
    Step* const formulas = pattern_.steps.data();
    bool has_runs = false;
    for (const Term* t = terms; t != terms + term_count; ++t) {
      if (!t->is_run()) continue;
      formulas[t->formula].type = notation::Type::condition;  // marks it for the loops below
      has_runs = true;
    }
    for (int pass = 0; pass < 2; ++pass) {
      const bool runs = pass == 1;
      for (Step* step = formulas; step != formulas + step_count_ && (has_runs || !runs); ++step) {
        if (step->op != Op::name || (step->type == notation::Type::condition) != runs) continue;
        step->operands[0] =
            declare(step->text, static_cast<notation::Key>(step->value), runs, step->offset);
      }
      declare_givens(runs);
    }
    plan.counts.registers = plan.counts.sizes;
    plan.counts.run_registers = plan.counts.runs;
  }

  /// Updates the statuses of a term's steps, which follow those of the term before.
  constexpr Index unknown_in(std::size_t index) {
    const std::size_t last = terms[index].formula;
    for (std::size_t i = index == 0 ? 0 : terms[index - 1].formula + 1; i <= last; ++i) {
      const Step& step = steps[i];
      Status status{none, 0};
      if (step.op == Op::name) {
        const auto symbol = static_cast<Index>(step.operands[0]);
        if (symbols[symbol].ready == none) status.unknown = symbol;
      } else if (step.op > Op::name) {
        for (std::size_t k = notation::operand_count(step.op); k-- > 0;) {
          const Status part = statuses[step.operands[k]];
          if (part.depth >= status.depth) status.depth = part.depth + 1;
          if (part.unknown == none || part.unknown == status.unknown) continue;
          status.unknown = status.unknown == none ? part.unknown : Status::several;
        }
        if (status.depth > max_depth) {
          complain("a formula in a contract has at most 150 levels", step.offset);
          return Status::several;
        }
      }
      statuses[i] = status;
    }
    return statuses[last].unknown;
  }

  // Code

  constexpr void write_code() {
    plan.counts.terms = term_count;
    plan.counts.tensors = pattern_.tensors.size();
    const auto tensor_count = static_cast<Index>(plan.counts.tensors);
    for (Index i = 0; i < tensor_count; ++i) {
      emit(tensors[i].has_run ? Opcode::rank_at_least : Opcode::rank_is, 0, i, 0, tensors[i].rank);
      if (tensors[i].dtypes != 0) {
        emit(Opcode::dtype_in, 0, i, 0, static_cast<std::int64_t>(tensors[i].dtypes));
      }
      if (tensors[i].shared_dtype.end != 0) emit(Opcode::same_dtype, 0, i, first_to_share(i));
    }
    read_givens();
    if (pattern_.has_dependent_runs) read_dependent_runs();
    if (plan.complaint.problem != nullptr) return;
    read_names();
    while (plan.complaint.problem == nullptr && left_ > 0 &&
           (sweep(Way::direct) || sweep(Way::by_division) || broadcast_one())) {
    }
    for (std::size_t i = 0; i < term_count && plan.complaint.problem == nullptr; ++i) {
      if (done[i]) continue;
      if (unknown_in(i) != none) return explain_stall(i);
      term = static_cast<Index>(i);
      emit(Opcode::require, 0, evaluate(terms[i].formula));
    }
    if (pattern_.has_dependent_runs) step_over_runs();
  }

  [[nodiscard]] constexpr Index first_to_share(Index tensor) const {
    const std::string_view name = tensors[tensor].shared_dtype.in(pattern_.text);
    Index first = 0;
    while (tensors[first].shared_dtype.in(pattern_.text) != name) ++first;
    return first;
  }

  constexpr void read_givens() {
    Index sizes = 0;
    Index runs = 0;
    for (const Given* given = givens_; given != givens_ + given_count_; ++given) {
      const Index symbol = find(given->name, notation::key_of(given->name));
      if (given->is_run) {
        bind_run(symbol, Opcode::given_run, runs++, 0, 0);
      } else if (symbols[symbol].ready == none) {
        emit(Opcode::given_size, symbol, sizes++);
        settle(symbol);
      } else {
        emit(Opcode::same_size, 0, symbol, compute(Opcode::given_size, sizes++));
      }
    }
  }

  /// Axes that are just a name or a number come first. Then nothing is solved that can be read.
  constexpr void read_names() {
    for (term = 0; term < static_cast<Index>(term_count); ++term) {
      const Term& t = terms[term];
      const Step& step = steps[t.formula];
      if (t.kind == Term::Kind::condition || done[term]) continue;
      if (t.kind == Term::Kind::size_or_one || step.op > Op::name) {
        ++left_;
        continue;
      }
      done[term] = true;
      const auto symbol = static_cast<Index>(step.operands[0]);
      if (t.kind == Term::Kind::run) {
        read_run(term);
      } else if (step.op == Op::name && symbols[symbol].ready == none) {
        emit(Opcode::axis, symbol, t.tensor, 0, t.axis);
        settle(symbol);
      } else {
        emit(Opcode::expect, 0, t.tensor, evaluate(t.formula), t.axis);
      }
    }
  }

  /// Checks the axes whose sizes are all known, and solves those that can be solved this way. It
  /// divides only once, since that may open a direct way. Returns whether it did anything.
  constexpr bool sweep(Way way) {
    const std::size_t before = left_;
    for (std::size_t i = 0; i < term_count && left_ > 0; ++i) {
      const Term& t = terms[i];
      if (done[i] || t.kind == Term::Kind::condition) continue;
      const Index unknown = unknown_in(i);
      term = static_cast<Index>(i);
      if (unknown == none) {
        const Opcode opcode = t.kind == Term::Kind::size ? Opcode::expect : Opcode::expect_or_one;
        emit(opcode, 0, t.tensor, evaluate(t.formula), t.axis);
      } else if (unknown == Status::several || t.kind != Term::Kind::size ||
                 way_to_solve(t.formula) < way) {
        continue;
      } else if (way == Way::by_division && solve_from_any(i, unknown)) {
        return true;
      } else {
        emit(Opcode::solution, unknown, solve(t.formula, read_axis(t)), 0, unknown);
        settle(unknown);
      }
      done[i] = true;
      --left_;
      if (way == Way::by_division) return true;
    }
    return left_ < before;
  }

  constexpr Index read_axis(const Term& t) { return compute(Opcode::axis, t.tensor, 0, t.axis); }

  /// The next axis from `index` on that is solvable for this unknown, or `term_count`.
  constexpr std::size_t next_candidate(std::size_t index, Index unknown) {
    while (index < term_count &&
           (done[index] || terms[index].kind != Term::Kind::size || unknown_in(index) != unknown ||
            way_to_solve(terms[index].formula) == Way::closed)) {
      ++index;
    }
    return index;
  }

  /// In `(h p) (h q)`, h comes from the first axis whose factor is not 0, and a later sweep checks
  /// both. Returns false, having done nothing, if only one axis could give the unknown.
  constexpr bool solve_from_any(std::size_t index, Index unknown) {
    std::size_t next = next_candidate(index + 1, unknown);
    if (next == term_count) return false;
    Index is_open = constant(1);
    Index value = is_open;
    for (; index < term_count; index = next, next = next_candidate(next + 1, unknown)) {
      const Term& t = terms[term = static_cast<Index>(index)];
      const Index goal = read_axis(t);
      Index works = guard = is_open;
      const Index found = solve(t.formula, goal, next < term_count ? &works : nullptr);
      guard = works;
      value = select(works, compute(Opcode::solution, found, 0, unknown), value);
      guard = none;
      is_open = apply(Op::logical_and, is_open, is_zero(works));
    }
    emit(Opcode::solution, unknown, value, 0, unknown);
    settle(unknown);
    return true;
  }

  /// A name that nothing else gives takes the first of its `#n` axes that is not 1, or else 1.
  constexpr bool broadcast_one() {
    Index unknown = none;
    Index value = none;
    Index first = none;
    for (std::size_t i = 0; i < term_count; ++i) {
      const Term& t = terms[i];
      if (t.kind != Term::Kind::size_or_one || steps[t.formula].op != Op::name) continue;
      const Index symbol = unknown_in(i);
      if (symbol == none || (unknown != none && symbol != unknown)) continue;
      unknown = symbol;
      term = static_cast<Index>(i);
      const Index size = read_axis(t);
      value = first == none ? size : apply(Op::broadcast, value, size);
      if (first == none) first = term;
    }
    if (unknown == none) return false;
    term = first;
    emit(Opcode::solution, unknown, value, 0, unknown);
    settle(unknown);
    return true;
  }

  constexpr void explain_stall(std::size_t index) {
    std::size_t at = index == 0 ? 0 : terms[index - 1].formula + 1;
    while (steps[at].op != Op::name || symbols[steps[at].operands[0]].ready != none) {
      if (++at > terms[index].formula) return;
    }
    const char* problem = "cannot solve this formula for '{}'; give it, or name it on an axis";
    if (terms[index].kind == Term::Kind::condition) {
      problem = "no axis has '{}', and it is not given";
    } else if (statuses[terms[index].formula].unknown == Status::several) {
      problem = "cannot solve for '{}', as its axis has other unknowns; give one of them";
    }
    complain(problem, steps[at].offset, steps[at].text);
  }

  static constexpr std::size_t nowhere = notation::Complaint::nowhere;

  notation::ContractPattern& pattern_;
  std::size_t step_count_;
  const Given* givens_;
  std::size_t given_count_;
  SmallVector<Status, 32> statuses_;
  SmallVector<bool, 16> is_done_;
  Index symbol_count_ = 0;
  std::size_t left_ = 0;  ///< axes that are neither solved nor checked
};

}  // namespace dimwise::contract
