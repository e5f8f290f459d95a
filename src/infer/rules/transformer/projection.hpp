// The merged projection to queries, keys and values with which some attention operators begin.
#pragma once

#include "infer/site.hpp"

namespace dimwise::infer::transformer {

struct Projection {
  Expr heads;
  Expr key_size;
  Expr value_size;

  [[nodiscard]] Expr output_width() const { return heads * value_size; }
};

/// Demands weights (input 1) and a bias (input 2) that project tokens of this width.
Projection project(Site& site, Expr width);

}  // namespace dimwise::infer::transformer
