// Bounds on the elements of index tensors of any size, and what they demand of a table.
//
// A range says nothing about an empty tensor. Its step, when known, is a constant, and then the
// range is attained.
#pragma once

#include <optional>
#include <vector>

#include "infer/site.hpp"

namespace dimwise::infer::tensor {

inline bool is_bounded(const ElementRange& range) {
  return range.low.known() && range.high.known();
}
inline bool is_uniform(const ElementRange& range) { return range.low.is(range.high); }

inline ElementRange uniform(Expr value) {
  return value.known() ? ElementRange{value, value, true, 0} : ElementRange{};
}
inline ElementRange within(Expr low, Expr high) { return {low, high, false, Expr::unknown()}; }
/// Evenly spaced elements.
ElementRange ramp(Expr first, Expr last, Expr step);
/// The element at a row-major position; unknown without a step.
Expr element_at(const ElementRange& range, Expr position);

/// What is known of input `i`, from its elements, its constant or its range.
ElementRange range_of(Site& site, int i);
/// The same for each index of its last axis, which has `width` of them.
std::vector<ElementRange> columns_of(Site& site, int i, std::int64_t width);
/// Whether a range could add to what the elements of a result say.
bool wants_range(const Value& result);

/// The same elements in another order, or repeated.
ElementRange reordered(const ElementRange& range);
/// Some of the elements.
ElementRange subset(const ElementRange& range);
/// The elements after broadcasting from one shape to another.
ElementRange spread(const ElementRange& range, const Shape& from, const Shape& to);
/// The elements of both. `both_occur` if neither tensor can be empty or left out.
ElementRange hull(const ElementRange& a, const ElementRange& b, bool both_occur = false);
/// The elements as this type holds them, where they may wrap.
ElementRange stored(const ElementRange& range, DType type);

ElementRange negated(const ElementRange& range);
ElementRange absolute(const ElementRange& range);

/// The operands of an element-wise operator, both spread to the shape of its result.
struct RangePair {
  ElementRange a;
  ElementRange b;
  /// Every element of one meets every element of the other.
  bool all_meet = false;

  [[nodiscard]] bool attained() const { return a.attained && b.attained && all_meet; }
};

RangePair pair_up(const ElementRange& a, const Shape& a_shape, const ElementRange& b,
                  const Shape& b_shape, const Shape& result);

ElementRange range_sum(const RangePair& pair);
ElementRange range_difference(const RangePair& pair);
ElementRange range_product(const RangePair& pair);
ElementRange range_quotient(const RangePair& pair);
ElementRange range_remainder(const RangePair& pair);
ElementRange range_min(const RangePair& pair);
ElementRange range_max(const RangePair& pair);

/// Whether only what a run feeds decides the range of the node's `input`.
bool is_left_to_contents(Site& site, int input, const ElementRange& range);

/// Demands, where `checked` holds, that elements lie in `least..most`: as a condition if the range
/// is attained, else as a caution. Elements that a run feeds are left to the guard.
/// The range is that of the node's `input`, or of one `column` of its last axis. `why` may mention
/// `most + 1` as "{}".
void require_within(Site& site, int input, const ElementRange& range, Cond checked, Expr least,
                    Expr most, fmt::string_view why, std::optional<int> column = {});

/// Demands, where `checked` holds, that indices in input 1 lie on this axis of input 0.
void require_indices(Site& site, const ElementRange& indices, Cond checked, int axis,
                     std::optional<int> column = {});

}  // namespace dimwise::infer::tensor
