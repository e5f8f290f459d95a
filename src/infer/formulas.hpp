// Changing all the formulas in a Value at once.
#pragma once

#include <functional>

#include "infer/value.hpp"
#include "symbolic/context.hpp"

namespace dimwise::infer {

/// No value holds the elements of a longer tensor.
inline constexpr std::int64_t most_read_elements = 4096;

/// Applies `change` to every formula in the value, nested ones and guards (`as_operand`) included.
void change_formulas(Value& value, const std::function<Expr(Expr)>& change);

/// Simplifies the value under the current facts, and drops the alternatives that they rule out.
void refresh(Value& value);

/// As `refresh`, and leaves the formulas in the form for readers.
void apply_facts(Value& value);

/// The formula with one symbol replaced.
Expr with_symbol(Expr expr, Expr symbol, Expr replacement);

/// Whether it mentions this symbol.
bool mentions(Expr expr, Expr symbol);
/// Whether it mentions a symbol made when the context already had `count` of them.
bool mentions_newer(Expr expr, sym::SymbolId count);
/// Whether it mentions a symbol that stands for contents, as opposed to a loop's counter.
bool mentions_data(Expr expr);
/// The part of a guard that does not depend on contents; the guard implies it.
Cond without_data(Cond guard);

/// Loads a constant's elements into the value, if it has at most `most`. False if it cannot.
bool load_elements(const graph::Model& model, Value& value, std::int64_t most);
Value constant_value(const graph::Model& model, graph::TensorId id);

/// What it takes from the allowance of work to read a constant of `count` elements.
std::int64_t steps_to_read(const graph::Tensor& tensor, std::int64_t count);

}  // namespace dimwise::infer
