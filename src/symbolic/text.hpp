// Formulas to and from text. Whatever is printed can be parsed, and Python can evaluate it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "symbolic/expr.hpp"

namespace dimwise::notation {
enum class Op : std::uint8_t;
}  // namespace dimwise::notation

namespace dimwise::sym {

/// An unknown formula is "?", and a symbol without a name is `_` and its number.
std::string to_string(Expr expr);
std::string to_string(Cond cond);

/// One step of a parsed formula. Conditions come and go as operands; `real` says whether any
/// operand is real.
Expr apply_step(notation::Op op, bool real, Expr a, Expr b, Expr c);

/// Gives the formula that a name stands for, or nothing if there is no such name.
using NameLookup = std::function<std::optional<Expr>(std::string_view)>;

/// These throw an Error that points at the column.
Expr parse_expr(std::string_view text, const NameLookup& lookup);
Cond parse_cond(std::string_view text, const NameLookup& lookup);

}  // namespace dimwise::sym
