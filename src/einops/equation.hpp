// A recipe of einsum applied to shapes: its labels, their sizes and the order of the products.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "einops/shapes.hpp"

namespace dimwise::ein {

/// A label is an axis whose size is not 1. This has a bit for each.
using Labels = std::uint64_t;

constexpr Labels only(std::int64_t label) { return Labels{1} << label; }

/// In rising order.
inline Dims listed(Labels labels) {
  Dims list;
  for (; labels != 0; labels &= labels - 1) list.push_back(std::countr_zero(labels));
  return list;
}

struct Equation {
  /// One factor of one axis of a tensor.
  struct Subscript {
    std::int32_t label;
    std::int32_t axis;
  };
  /// An operand or the result. An operand lacks the labels along which it is broadcast.
  struct Term {
    SmallVector<Subscript, 8> subscripts;
    Labels labels = 0;
  };

  /// Throws a ShapeError if the shapes do not fit.
  Equation(const Recipe& recipe, std::span<const Dims> shapes, Bindings given);

  /// Of each label, in a tensor with these strides. Those of a diagonal add up.
  [[nodiscard]] Dims strides_of(const Term& term, const Dims& strides) const;
  /// How many elements these labels span; a double, since that may be more than 64 bits hold.
  [[nodiscard]] double volume(Labels labels) const;

  /// Of each label.
  Dims sizes;
  std::vector<Term> operands;
  Term result;
  Dims shape;
};

/// Two positions in the list of operands. Both leave it, and their product joins its end.
struct Pairing {
  std::size_t first;
  std::size_t second;
  /// The labels of the product.
  Labels kept;
};

/// The cheapest order for a few operands, and a greedy one for many.
std::vector<Pairing> choose_order(const Equation& equation);

/// The labels of an operand that the result or another operand has.
Labels needed_labels(const Equation& equation, std::size_t operand);

}  // namespace dimwise::ein
