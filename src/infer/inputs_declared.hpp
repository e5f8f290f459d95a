// What binding the inputs and checking the file's other declarations have in common.
#pragma once

#include <string>

#include "graph/model.hpp"
#include "infer/inference.hpp"

namespace dimwise::infer {

/// The symbol, or the constant if it was given a single size.
Expr size_of(const InputSymbol& symbol, const Inference& result);

/// "float32 [batch, 3, ?]", as the file writes it.
std::string declared_text(const graph::Model& model, const graph::DeclaredType& type);

}  // namespace dimwise::infer
