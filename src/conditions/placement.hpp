// Where the samples of a batch lie in a tensor.
#pragma once

#include <optional>

#include "infer/value.hpp"

namespace dimwise::analysis {

/// The axis has the size `outer * batch * inner`, in that order: `outer` is 1 in
/// `[batch*heads, seq]`, and `seq` in `[seq*batch, width]`.
struct Placement {
  int axis = 0;
  sym::Expr outer = 1;

  [[nodiscard]] bool is(const Placement& other) const {
    return axis == other.axis && outer.is(other.outer);
  }
};

/// How often the samples take turns in memory. A Reshape leaves this as it is.
inline sym::Expr rounds_of(const infer::Shape& shape, const Placement& place) {
  return shape.slice(0, place.axis).count() * place.outer;
}

/// `a / b` where that is whole at every size.
std::optional<sym::Expr> whole_quotient(sym::Expr a, sym::Expr b);

/// The placement on this axis at which `batch` samples take so many turns, if there is one.
std::optional<Placement> placement_on(const infer::Shape& shape, int axis, sym::Expr rounds,
                                      sym::Expr batch);

}  // namespace dimwise::analysis
