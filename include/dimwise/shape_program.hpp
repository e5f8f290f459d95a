// Formulas compiled once, then evaluated from input shapes without allocating.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dimwise/core/error.hpp"

namespace dimwise {

/// One axis of one input, both counted from 0.
struct InputAxis {
  std::size_t input = 0;
  std::size_t axis = 0;
};

/// A name in a formula, and where its value is read. One with no source can only be given a value
/// directly.
struct SymbolSource {
  std::string name;
  std::optional<InputAxis> source;
};

enum class EvalCode : std::uint8_t {
  ok,
  missing_input,     ///< a symbol is read from an input that was not passed
  axis_beyond_rank,  ///< a symbol is read from an axis that its input lacks
  unbound_symbol,    ///< a symbol has no source, or was given no value
  overflow,          ///< a step does not fit int64, or a result does not fit its type
  division_by_zero,
  out_of_domain,     ///< the root of a negative number, or a negative exponent
  unknown_formula,   ///< the analysis derived no formula for this size
  output_too_small,  ///< there is room for fewer results than there are formulas
};

/// How an evaluation ended. True on success; `ShapeProgram::describe` puts a failure in words.
struct [[nodiscard]] EvalStatus {
  EvalCode code = EvalCode::ok;
  std::uint16_t symbol = 0;   ///< for a failure to read a symbol, its index in `symbols()`
  std::uint32_t formula = 0;  ///< the first formula without a result; those before it have theirs

  constexpr explicit operator bool() const noexcept { return code == EvalCode::ok; }
};

namespace detail {
struct ProgramCode;
}

/// A list of formulas, ready to evaluate. Immutable, cheap to copy and safe to share between
/// threads.
///
///     auto program = ShapeProgram::compile({"3", "x", "5", "y"},
///                                          {{"x", InputAxis{0, 1}}, {"y", InputAxis{1, 0}}});
///
/// On the shapes [2, 4, 8] and [24] this gives [3, 4, 5, 24]. A condition gives 1 or 0. As in
/// Python, a failure in an operand that `and`, `or` or `if` does not need is no failure.
class ShapeProgram {
 public:
  using Shape = std::span<const std::int64_t>;

  /// A program with no formulas.
  ShapeProgram() = default;
  /// For dimwise's own use.
  explicit ShapeProgram(std::shared_ptr<const detail::ProgramCode> code);

  /// Fails on a formula that does not parse or is not whole, and on a symbol listed twice.
  static Result<ShapeProgram> compile(const std::vector<std::string>& formulas,
                                      std::vector<SymbolSource> symbols);

  /// The number of formulas, and so of results.
  [[nodiscard]] std::size_t size() const noexcept;
  /// The symbols that were listed, in their order, then any others that the formulas mention.
  [[nodiscard]] std::span<const SymbolSource> symbols() const noexcept;

  /// Reads each symbol from its source among `inputs`, and writes `size()` results.
  EvalStatus evaluate(std::span<const Shape> inputs,
                      std::span<std::int64_t> results) const noexcept;
  EvalStatus evaluate(std::span<const Shape> inputs,
                      std::span<std::int32_t> results) const noexcept;

  /// The same from the symbols' values, in the order of `symbols()`.
  EvalStatus evaluate_at(std::span<const std::int64_t> values,
                         std::span<std::int64_t> results) const noexcept;
  EvalStatus evaluate_at(std::span<const std::int64_t> values,
                         std::span<std::int32_t> results) const noexcept;

  /// A sentence about a status that this program returned.
  [[nodiscard]] std::string describe(EvalStatus status) const;

 private:
  [[nodiscard]] const detail::ProgramCode& code() const noexcept;

  std::shared_ptr<const detail::ProgramCode> code_;
};

}  // namespace dimwise
