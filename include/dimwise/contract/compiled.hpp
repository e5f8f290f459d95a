// A contract that is parsed and planned at compile time. Internal: dimwise::contract may change in
// any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <type_traits>
#include <utility>

#include "dimwise/contract/arguments.hpp"
#include "dimwise/contract/explain.hpp"
#include "dimwise/contract/planner.hpp"
#include "dimwise/core/compiler.hpp"
#include "dimwise/notation/complaint.hpp"

namespace dimwise::contract {

/// The arguments that bind names, in order.
template <class... Arguments>
struct Givens {
  static constexpr std::size_t sizes = (0 + ... + Binder<Arguments>::sizes);
  static constexpr std::size_t runs = (0 + ... + Binder<Arguments>::runs);

  struct Lists {
    Binding bindings[sizes + runs + 1];
    Given givens[sizes + runs + 1];
  };
  static constexpr Lists lists = [] {
    Lists made;
    [[maybe_unused]] BindingWriter writer{made.bindings};
    (Binder<Arguments>::describe(writer), ...);
    for (std::size_t i = 0; i < sizes + runs; ++i) {
      made.givens[i] = {made.bindings[i].name, made.bindings[i].is_run,
                        made.bindings[i].is_carried};
    }
    return made;
  }();

  template <class Next>
  std::conditional_t<BindsStatically<Next>, Givens<Arguments..., Next>, Givens> operator+(
      std::type_identity<Next>) const;
};

/// The values of all arguments.
template <std::size_t TensorCount, std::size_t SizeCount, std::size_t RunCount>
struct Inputs {
  struct Writer {
    ShapeRef* next_tensor;
    std::int64_t* next_size;
    Run* next_run;

    DIMWISE_INLINE constexpr void take(const ShapeRef& tensor) { *next_tensor++ = tensor; }
    template <class T>
    DIMWISE_INLINE constexpr void take(const T& argument) {
      Binder<T>::supply(argument, *this);
    }
    DIMWISE_INLINE constexpr void size(std::string_view /*name*/, std::int64_t value,
                                       Earlier /*earlier*/) {
      *next_size++ = value;
    }
    constexpr void run(std::string_view /*name*/, const Dims& values, Earlier /*earlier*/) {
      *next_run++ = {values.data(), static_cast<std::int64_t>(values.size())};
    }
  };

  template <class... Prepared>
  DIMWISE_INLINE constexpr explicit Inputs(const First& first, const Prepared&... rest)
      : where(first.where) {
    Writer writer{tensors, sizes, runs};
    writer.take(first.tensor);
    (writer.take(rest), ...);
  }

  /// Handing a failed match this copy, made number by number, lets the original stay in registers.
  [[nodiscard]] DIMWISE_INLINE constexpr Inputs copy() const {
    return {*this, std::make_index_sequence<TensorCount>(), std::make_index_sequence<SizeCount>(),
            std::make_index_sequence<RunCount>()};
  }
  template <std::size_t... t, std::size_t... s, std::size_t... r>
  DIMWISE_INLINE constexpr Inputs(const Inputs& from, std::index_sequence<t...> /*tensors*/,
                                  std::index_sequence<s...> /*sizes*/,
                                  std::index_sequence<r...> /*runs*/)
      : sizes{from.sizes[s]...},
        runs{{from.runs[r].sizes, from.runs[r].count}...},
        where(from.where) {
    ((tensors[t].sizes = from.tensors[t].sizes, tensors[t].rank = from.tensors[t].rank,
      tensors[t].dtype = from.tensors[t].dtype, tensors[t].has_dtype = from.tensors[t].has_dtype),
     ...);
  }

  ShapeRef tensors[TensorCount];
  std::int64_t sizes[SizeCount + (SizeCount == 0)]{};
  Run runs[RunCount + (RunCount == 0)]{};
  std::source_location where;
};

template <class... Rest>
struct Call {
  static_assert((... && (!Binds<Rest> || BindsStatically<Rest>)),
                "dimwise: a pattern in angle brackets needs names that are known at compile time; "
                "write \"n\"_d = value");
  static constexpr std::size_t tensors = (1 + ... + !Binds<Rest>);
  using Bound = decltype((Givens<>{} + ... + std::type_identity<Rest>{}));
  using Values = Inputs<tensors, Bound::sizes, Bound::runs>;
};

/// A plan in arrays. `counts` holds what it needs, which may be more than they took.
template <std::size_t CodeRoom, std::size_t TermRoom, std::size_t TensorRoom,
          std::size_t SymbolRoom>
struct Tables {
  Instruction code[CodeRoom];
  notation::Term terms[TermRoom];
  notation::TensorPattern tensors[TensorRoom];
  Symbol symbols[SymbolRoom];
  Counts counts;
  notation::Complaint complaint;
  bool fits;

  static constexpr Tables make(std::string_view text, const Given* givens, std::size_t count) {
    Tables made{};
    made.fits = true;
    notation::ContractPattern pattern;
    pattern.text = text;
    notation::ContractParser::parse(pattern);
    made.complaint = pattern.complaint;
    if (made.complaint.problem != nullptr) return made;
    Plan plan;
    Planner::make(pattern, givens, count, plan);
    made.complaint = plan.complaint;
    if (made.complaint.problem != nullptr) return made;
    const Counts& counts = made.counts = plan.counts;
    made.fits = counts.instructions <= CodeRoom && counts.terms <= TermRoom &&
                counts.tensors <= TensorRoom && counts.sizes + counts.runs <= SymbolRoom;
    if (!made.fits) return made;
    copy(plan.code.data(), counts.instructions, made.code);
    copy(pattern.terms.data(), counts.terms, made.terms);
    copy(pattern.tensors.data(), counts.tensors, made.tensors);
    copy(plan.symbols.data(), counts.sizes + counts.runs, made.symbols);
    return made;
  }

  template <class T>
  static constexpr void copy(const T* from, std::size_t count, T* to) {
    for (std::size_t i = 0; i < count; ++i) to[i] = from[i];
  }
};

/// Most contracts fit these, and so are planned only once.
using UsualTables = Tables<32, 12, 4, 12>;

template <FixedString text, class Bound>
inline constexpr UsualTables first_try = UsualTables::make(
    {text.text, sizeof text.text - 1}, Bound::lists.givens, Bound::sizes + Bound::runs);

template <FixedString text, class Bound, Counts counts = first_try<text, Bound>.counts>
inline constexpr auto second_try =
    Tables<counts.instructions, counts.terms + 1, counts.tensors,
           counts.sizes + counts.runs + 1>::make(text.view(), Bound::lists.givens,
                                                 Bound::sizes + Bound::runs);

template <FixedString text, class Bound, bool fits = first_try<text, Bound>.fits>
inline constexpr const auto& tables_for = first_try<text, Bound>;
template <FixedString text, class Bound>
inline constexpr const auto& tables_for<text, Bound, false> = second_try<text, Bound>;

template <FixedString text, class Bound>
struct Compiled {
  static constexpr const auto& tables = tables_for<text, Bound>;
  static constexpr Program program{{text.text, sizeof text.text - 1},
                                   tables.code,
                                   tables.terms,
                                   tables.tensors,
                                   tables.symbols,
                                   tables.counts};

  template <std::size_t... i>
  DIMWISE_INLINE static constexpr bool run(std::index_sequence<i...> /*instructions*/,
                                           const ShapeRef* tensors, const std::int64_t* given_sizes,
                                           const Run* given_runs, std::int64_t* registers,
                                           Run* runs) {
    constexpr const Instruction* code = tables.code;
    return (... &&
            passes<code[i].opcode, code[i].op, code[i].target, code[i].a, code[i].b, code[i].guard,
                   code[i].past, code[i].value>(tensors, given_sizes, given_runs, registers, runs));
  }
};

/// Runs the program again, this time to see where it stops.
DIMWISE_COLD DIMWISE_NOINLINE inline ShapeError explain(const Program& program, Memory memory,
                                                        const Binding* bindings,
                                                        std::source_location where) {
  struct Scratch {
    std::int64_t* registers;
    Run* runs;
    ~Scratch() {
      delete[] registers;
      delete[] runs;
    }
  } scratch{};
  memory.registers = scratch.registers = new std::int64_t[program.counts.registers];
  memory.runs = scratch.runs = new Run[program.counts.run_registers];
  return Explainer::explain({program, memory, interpret(program, memory), bindings, where});
}

/// A constant expression that fails stops here, with this name in the compiler's message.
template <class Values>
[[noreturn]] DIMWISE_COLD DIMWISE_NOINLINE void shape_does_not_match(const Program& program,
                                                                     const Binding* bindings,
                                                                     const Values& inputs) {
  detail::raise(explain(program, {inputs.tensors, inputs.sizes, inputs.runs, nullptr, nullptr},
                        bindings, inputs.where));
}

template <class Values>
DIMWISE_COLD DIMWISE_NOINLINE ShapeError* new_error(const Program& program, const Binding* bindings,
                                                    const Values& inputs) {
  return new ShapeError(explain(program,
                                {inputs.tensors, inputs.sizes, inputs.runs, nullptr, nullptr},
                                bindings, inputs.where));
}

}  // namespace dimwise::contract
