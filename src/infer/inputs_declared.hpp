// What binding the inputs and checking the file's other declarations have in common.
#pragma once

#include <string>
#include <string_view>

#include "graph/model.hpp"
#include "graph/name_hash.hpp"
#include "infer/inference.hpp"

namespace dimwise::infer {

/// The symbol, or the constant if it was given a single size.
Expr size_of(const InputSymbol& symbol, const Inference& result);

/// A longer dim_param is neither read nor written as a formula.
inline constexpr std::size_t max_declared_formula_bytes = 1024;

/// Reads the sizes that a file declares: numbers, the names of input sizes, and formulas over
/// those.
class DeclaredSizes {
 public:
  /// `with_contents` adds the names of the sizes that depend on contents.
  explicit DeclaredSizes(const Inference& result, bool with_contents = false);

  /// Unknown if it is none of these. Formulas are simplified under the active facts.
  [[nodiscard]] Expr of(const graph::DeclaredDim& dim) const;
  /// The same for a dim_param read as a formula, even if an input's axis has it as its name.
  [[nodiscard]] Expr of_formula(std::string_view dim_param) const;

 private:
  graph::NameMap<std::string, Expr> sizes_;
};

/// A declared type as a Value.
Value declared_value(const graph::Model& model, graph::TypeId type, const DeclaredSizes& sizes);

/// "float32 [batch, 3, ?]", as the file writes it.
std::string declared_text(const graph::Model& model, const graph::DeclaredType& type);

}  // namespace dimwise::infer
