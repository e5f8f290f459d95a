// `match` and `try_match`, for patterns that are known at compile time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "dimwise/contract/compiled.hpp"
#include "dimwise/contract/match_result.hpp"
#include "dimwise/contract/names.hpp"

namespace dimwise {
namespace contract {

/// g++ 12 cannot destroy an array of Dims in a constant expression.
template <std::size_t Count>
struct RunList {
  constexpr const Dims& operator[](std::size_t index) const {
    if constexpr (Count > 1) {
      if (index > 0) return rest[index - 1];
    }
    return first;
  }
  constexpr void assign(const Run* runs) {
    first = Dims(runs->sizes, runs->sizes + runs->count);
    rest.assign(runs + 1);
  }

  Dims first;
  RunList<Count - 1> rest;
};

template <>
struct RunList<0> {
  constexpr void assign(const Run* /*runs*/) {}
};

template <std::size_t SizeCount, std::size_t RunCount>
struct Solution {
  constexpr Solution() = default;
  template <std::size_t... i>
  DIMWISE_INLINE constexpr Solution(std::index_sequence<i...> /*sizes*/,
                                    [[maybe_unused]] const std::int64_t* registers,
                                    [[maybe_unused]] const Run* found)
      : sizes{registers[i]...} {
    if constexpr (RunCount > 0) runs.assign(found);
  }

  std::int64_t sizes[SizeCount + (SizeCount == 0)]{};
  [[no_unique_address]] RunList<RunCount> runs;
};

template <class Contract, FixedString name>
struct NoSuchName {
  static constexpr std::string_view pattern = Contract::program.pattern;
  static constexpr notation::Complaint complaint{"the match has no name '{}'",
                                                 notation::Complaint::nowhere, name.view()};
};

template <class Contract, std::size_t tensors>
struct BadCall {
  static constexpr std::string_view pattern = Contract::program.pattern;
  static constexpr notation::Complaint complaint =
      Contract::tables.complaint.problem != nullptr ? Contract::tables.complaint
      : tensors < Contract::program.counts.tensors
          ? notation::Complaint{"fewer tensors are passed than the pattern has"}
          : notation::Complaint{"more tensors are passed than the pattern has"};
};

}  // namespace contract

/// The sizes that a match found or was given. Pass it to a later match to carry them over.
template <class Contract>
class Match {
  static constexpr std::size_t size_count = Contract::program.counts.sizes;
  static constexpr std::size_t run_count = Contract::program.counts.runs;

 public:
  /// An int64_t, or for a run of axes, a `const Dims&`.
  template <FixedString name>
  constexpr decltype(auto) operator[](Name<name> /*name*/) const& {
    constexpr std::size_t symbol = Contract::program.find(name.view());
    if constexpr (symbol < size_count) {
      return std::int64_t{solution_.sizes[symbol]};
    } else if constexpr (symbol != contract::none) {
      return (solution_.runs[symbol - size_count]);
    } else {
      using Source = contract::NoSuchName<Contract, name>;
      return static_cast<std::int64_t>(
          sizeof(notation::Rejected<notation::complaint_text<Source>()>));
    }
  }
  /// A temporary gives a copy.
  template <FixedString name>
  constexpr auto operator[](Name<name> key) const&& {
    return (*this)[key];
  }

  /// Several sizes at once: `auto [b, h] = d.get<"b", "h">()`.
  template <FixedString... names>
  [[nodiscard]] constexpr std::array<std::int64_t, sizeof...(names)> get() const {
    return {size<names>()...};
  }

 private:
  friend contract::Binder<Match>;
  friend struct contract::Matcher;
  template <class>
  friend class MatchResult;

  constexpr Match() = default;
  DIMWISE_INLINE constexpr Match(const std::int64_t* registers, const contract::Run* runs)
      : solution_(std::make_index_sequence<size_count>(), registers, runs) {}

  template <FixedString name>
  [[nodiscard]] constexpr std::int64_t size() const {
    constexpr bool is_size = std::is_integral_v<decltype((*this)[Name<name>{}])>;
    static_assert(is_size,
                  "dimwise: get<>() gives only sizes; read a run of axes with [\"name\"_d]");
    if constexpr (is_size) return (*this)[Name<name>{}];
    return 0;
  }

  contract::Solution<size_count, run_count> solution_;
};

namespace contract {

template <class Contract>
struct Binder<Match<Contract>> {
  static constexpr std::size_t sizes = Contract::program.counts.sizes;
  static constexpr std::size_t runs = Contract::program.counts.runs;

  static constexpr void describe(BindingWriter& writer) {
    for (std::size_t i = 0; i != sizes + runs; ++i) {
      const std::string_view name = program.symbols[i].view();
      i + 1 <= sizes ? writer.size(name, 0, &program.pattern)
                     : writer.run(name, {}, &program.pattern);
    }
  }
  DIMWISE_INLINE static constexpr void supply(const Match<Contract>& earlier, auto& sink) {
    supply_sizes(earlier, sink, std::make_index_sequence<sizes>());
    if constexpr (runs > 0) {
      for (std::size_t k = 0; k < runs; ++k) {
        sink.run(program.symbols[sizes + k].view(), earlier.solution_.runs[k], &program.pattern);
      }
    }
  }

 private:
  static constexpr const Program& program = Contract::program;

  template <std::size_t... i>
  DIMWISE_INLINE static constexpr void supply_sizes([[maybe_unused]] const Match<Contract>& earlier,
                                                    [[maybe_unused]] auto& sink,
                                                    std::index_sequence<i...> /*sizes*/) {
    (sink.size(program.symbols[i].view(), earlier.solution_.sizes[i], &program.pattern), ...);
  }
};

/// What a rejected call returns. It takes any use, so that one mistake makes one error.
struct Rejection {
  constexpr std::int64_t operator[](auto /*name*/) const { return 0; }
  template <FixedString... names>
  [[nodiscard]] constexpr std::array<std::int64_t, sizeof...(names)> get() const {
    return {};
  }
  constexpr explicit operator bool() const { return true; }
  constexpr Rejection operator*() const { return {}; }
};

struct Matcher {
  template <FixedString pattern, class Call, bool throws>
  DIMWISE_INLINE static constexpr auto run(const typename Call::Values& inputs) {
    using Contract = Compiled<pattern, typename Call::Bound>;
    constexpr Counts counts = Contract::program.counts;
    if constexpr (counts.tensors != Call::tensors) {
      using Source = BadCall<Contract, Call::tensors>;
      static_cast<void>(sizeof(notation::Rejected<notation::complaint_text<Source>()>));
      return Rejection{};
    } else {
      std::int64_t registers[counts.registers + 1];
      Run runs[counts.run_registers + 1];
      const bool holds = Contract::run(std::make_index_sequence<counts.instructions>(),
                                       inputs.tensors, inputs.sizes, inputs.runs, registers, runs);
      constexpr const Binding* bindings = Call::Bound::lists.bindings;
      if constexpr (throws) {
        if (!holds) shape_does_not_match(Contract::program, bindings, inputs.copy());
        return Match<Contract>(registers, runs);
      } else {
        using Outcome = MatchResult<Match<Contract>>;
        if (holds) return Outcome(Match<Contract>(registers, runs));
        if (std::is_constant_evaluated()) return Outcome(nullptr);
        return Outcome(new_error(Contract::program, bindings, inputs.copy()));
      }
    }
  }
};

}  // namespace contract

/// Checks tensors against a pattern, and solves for its names. The arguments are the tensors in
/// the pattern's order, and after the first, any bindings: `"p"_d = 7`, or an earlier Match.
/// Throws a ShapeError; without exceptions, it aborts.
template <FixedString pattern, class... Rest>
DIMWISE_INLINE constexpr auto match(const contract::First& first, const Rest&... rest) {
  using Call = contract::Call<Rest...>;
  return contract::Matcher::run<pattern, Call, true>(
      typename Call::Values(first, contract::prepare(rest)...));
}

/// Like `match`, but returns a MatchResult.
template <FixedString pattern, class... Rest>
[[nodiscard]] DIMWISE_INLINE constexpr auto try_match(const contract::First& first,
                                                      const Rest&... rest) {
  using Call = contract::Call<Rest...>;
  return contract::Matcher::run<pattern, Call, false>(
      typename Call::Values(first, contract::prepare(rest)...));
}

}  // namespace dimwise
