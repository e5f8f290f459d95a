// From formulas in a context to a ShapeProgram, which then stands alone.
#pragma once

#include <optional>
#include <span>

#include "dimwise/shape_program.hpp"
#include "symbolic/context.hpp"

namespace dimwise::sym {

struct ProgramSymbol {
  SymbolId id = 0;
  std::optional<InputAxis> source;
};

/// One result for each formula. Pass a condition as `as_operand(cond)`: it gives 1 or 0.
/// `symbols` fixes the order of the values for `evaluate_at`; a symbol that is not listed is
/// unbound, and an unknown formula fails when it is evaluated. The context is only read, need not
/// be active, and its facts play no part. Throws an Error if the formulas are too large.
ShapeProgram compile(const Context& context, std::span<const Expr> formulas,
                     std::span<const ProgramSymbol> symbols);

}  // namespace dimwise::sym
