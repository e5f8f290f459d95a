#include "infer/inputs_declared.hpp"

#include <fmt/core.h>

#include "dimwise/core/error.hpp"
#include "dimwise/notation/formula.hpp"
#include "graph/name_hash.hpp"
#include "infer/inputs_names.hpp"
#include "infer/wording.hpp"
#include "symbolic/real.hpp"
#include "symbolic/text.hpp"

namespace dimwise::infer {

using graph::none;

Expr size_of(const InputSymbol& symbol, const Inference& result) {
  const sym::Symbol& entry = result.algebra->symbols()[symbol.id];
  return entry.range.is_point() ? Expr(entry.range.low) : entry.expr;
}

DeclaredSizes::DeclaredSizes(const Inference& result, bool with_contents) {
  const std::vector<sym::Symbol>& symbols = result.algebra->symbols();
  for (const InputSymbol& symbol : result.input_symbols) {
    const std::string& name = symbols[symbol.id].name;
    if (name == symbol.shared_name && !is_placeholder(symbol.original)) {
      sizes_[symbol.original] = size_of(symbol, result);
    }
    // The file knows nothing of the name that a tie gives.
    if (symbol.aliases.empty()) sizes_.emplace(name, size_of(symbol, result));
    if (name != symbol.shared_name) continue;
    for (const std::string& alias : symbol.aliases) sizes_.emplace(alias, size_of(symbol, result));
  }
  if (!with_contents) return;
  for (const sym::Symbol& symbol : symbols) sizes_.emplace(symbol.name, symbol.expr);
}

Expr DeclaredSizes::of(const graph::DeclaredDim& dim) const {
  if (dim.size >= 0) return dim.size;
  if (is_placeholder(dim.name)) return Expr::unknown();
  const auto found = sizes_.find(std::string(dim.name));
  return found != sizes_.end() ? found->second : of_formula(dim.name);
}

Expr DeclaredSizes::of_formula(std::string_view dim_param) const {
  if (notation::is_name(dim_param) || dim_param.size() > max_declared_formula_bytes)
    return Expr::unknown();
  bool has_name = false;
  const auto lookup = [&](std::string_view name) {
    const auto found = sizes_.find(std::string(name));
    has_name |= found != sizes_.end();
    return found == sizes_.end() ? Expr::unknown() : found->second;
  };
  try {
    // A dim_param such as "1" is a name, and no number.
    const Expr formula = sym::parse_expr(dim_param, lookup);
    return has_name && formula.known() && !sym::is_real(formula) ? formula : Expr::unknown();
  } catch (const Error&) {
    return Expr::unknown();
  }
}

std::string declared_text(const graph::Model& model, const graph::DeclaredType& type) {
  std::string text = type_text(type.kind, type.dtype);
  if (!type.has_shape) return text;
  text += " [";
  for (const graph::DeclaredDim& dim : graph::Model::view(model.dims, type.dims)) {
    if (&dim != &model.dims[type.dims.first]) text += ", ";
    text +=
        dim.size >= 0 ? std::to_string(dim.size) : std::string(dim.name.empty() ? "?" : dim.name);
  }
  return text + ']';
}

Value declared_value(const graph::Model& model, graph::TypeId type, const DeclaredSizes& sizes) {
  Value value;
  if (type == none) return value;
  const graph::DeclaredType& declared = model.types[type];
  value.kind = declared.kind;
  value.dtype = declared.dtype;
  if (declared.kind == TypeKind::tensor) {
    value.has_rank = declared.has_shape && declared.dims.count <= max_rank;
    if (!value.has_rank) return value;
    for (const graph::DeclaredDim& dim : graph::Model::view(model.dims, declared.dims)) {
      value.shape.push_back(sizes.of(dim));
    }
  } else if (declared.kind != TypeKind::unknown) {
    Extras extras;
    extras.item = std::make_shared<const Value>(declared_value(model, declared.inner, sizes));
    if (declared.kind != TypeKind::map && extras.item->kind != TypeKind::map) {
      value.dtype = extras.item->dtype;
    }
    value.extras = std::make_shared<const Extras>(std::move(extras));
  }
  return value;
}

}  // namespace dimwise::infer
