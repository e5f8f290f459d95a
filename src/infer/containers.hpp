// Sequences and optionals as Values. An optional is a sequence of at most one item.
#pragma once

#include <vector>

#include "infer/value.hpp"

namespace dimwise::infer {

/// Longer sequences are described by one item that stands for all.
inline constexpr std::int64_t most_listed_items = 64;

/// A container of exactly these items.
Value container_of(TypeKind kind, DType dtype, std::vector<Value> items);
/// A container of `length` items like this one, whose sizes may mention `position`.
Value container_of(TypeKind kind, Expr length, Value item, Expr position = Expr::unknown());

Expr length_of(const Value& container);
/// Whether `Extras::items` holds every item.
bool lists_items(const Value& container);
/// The item at an index from the front; for an unknown index, what all items have in common.
Value item_at(const Value& container, Expr index);

}  // namespace dimwise::infer
