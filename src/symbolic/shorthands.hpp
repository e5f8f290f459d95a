// Names for parts of formulas that are too long to read.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "symbolic/expr.hpp"

namespace dimwise::sym {

struct Shorthand {
  std::string name;  ///< differs from every symbol's
  Expr formula;
  std::string definition;  ///< the formula's text, which uses only earlier shorthands
};

inline constexpr std::size_t readable_length = 80;
inline constexpr std::size_t max_shorthands = 12;

/// A few shorthands that bring the formulas within `readable_length`, or as near as they can; none
/// if all are short already. Pass a condition as `as_operand(cond)`. Repeats cost little.
std::vector<Shorthand> choose_shorthands(std::span<const Expr> formulas);

/// As in text.hpp, with each shorthand's name in place of its formula.
std::string to_string(Expr expr, std::span<const Shorthand> shorthands);
std::string to_string(Cond cond, std::span<const Shorthand> shorthands);

}  // namespace dimwise::sym
