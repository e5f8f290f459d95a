// The elements of small tensors: when to follow them, how to walk them, and how types hold them.
#pragma once

#include <optional>

#include "infer/site.hpp"
#include "symbolic/interval.hpp"

namespace dimwise::infer::tensor {

/// The elements of an input, addressed by coordinates.
class Grid {
 public:
  /// Input `i` must be readable.
  Grid(Site& site, int i) : elements_(site.elements(i)), dims_(*site.shape(i).constants()) {}

  [[nodiscard]] const Dims& dims() const { return dims_; }
  [[nodiscard]] const Elements& elements() const { return elements_; }
  /// Broadcasts as NumPy does: extra leading coordinates and those on axes of size 1 are ignored.
  [[nodiscard]] Expr at(const Dims& index) const;

 private:
  const Elements& elements_;
  Dims dims_;
};

/// The row-major position of `index`, broadcasting as `Grid::at` does.
std::int64_t offset_of(const Dims& index, const Dims& dims);

/// Steps to the next coordinates in row-major order. False after the last.
bool advance(Dims& index, const Dims& dims);

/// The element count, if it is a constant of at most `limit`.
std::optional<std::int64_t> count_up_to(const Shape& shape, std::int64_t limit);

/// Whether the elements of input `i` can be had, and may bear on a size. Weights do not.
bool is_readable(Site& site, int i);

/// Whether a result is small enough to have its elements computed.
bool is_tracked(const Value& value);

/// Gives a tracked result the elements `element_at(index)`.
template <class ElementAt>
void tabulate(Value& result, const ElementAt& element_at) {
  const Dims dims = *result.shape.constants();
  Elements elements;
  if (count_up_to(result.shape, 0) != 0) {
    Dims index(dims.size());
    do {
      elements.push_back(element_at(index));
    } while (advance(index, dims));
  }
  result.set_elements(std::move(elements));
}

/// Whether every element is known, and from input sizes alone.
bool follows_from_sizes(const Elements& elements);
inline bool follows_from_sizes(const Value& value) {
  return value.has_elements && follows_from_sizes(value.elements);
}

/// Sets output 0 to the contents of input 0 in the same order, under another shape.
void set_reshaped(Site& site, Shape shape);

/// The values of an integer type of fewer than 64 bits.
sym::Interval limits_of(DType type);

/// Whether an integer type holds `x` unchanged, if need be under an assumed bound on sizes.
bool fits(Expr x, DType type);

/// What is left of the exact result `x` in a tensor of this type: floats round and integers wrap.
Expr stored(Expr x, DType type);

// A float that may be infinite or NaN is unknown: a run goes on with it, but no formula gives it.
Expr finite_quotient(Expr a, Expr b);
Expr finite_sqrt(Expr x);

/// Whether an element of this type is other than zero.
Cond is_nonzero(Expr element, DType type);

}  // namespace dimwise::infer::tensor
