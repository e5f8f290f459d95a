#include "infer/rules/tensor/ranges.hpp"

#include <algorithm>

#include "dimwise/core/checked.hpp"
#include "graph/tensor.hpp"
#include "infer/driver.hpp"
#include "infer/formulas.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "symbolic/work.hpp"

namespace dimwise::infer::tensor {
namespace {

constexpr std::int64_t max_scanned_elements = 1 << 16;

bool has_step(const ElementRange& range) { return range.step.is_constant(); }
bool descends(const ElementRange& range) { return *range.step.value() < 0; }
Expr first_of(const ElementRange& range) { return descends(range) ? range.high : range.low; }
Expr last_of(const ElementRange& range) { return descends(range) ? range.low : range.high; }

/// Every `stride`-th number from `first` on; there is at least one.
ElementRange scan(const Dims& numbers, std::size_t first, std::size_t stride) {
  std::int64_t low = numbers[first];
  std::int64_t high = low;
  std::optional<std::int64_t> step = 0;
  for (std::size_t i = first + stride; i < numbers.size(); i += stride) {
    low = std::min(low, numbers[i]);
    high = std::max(high, numbers[i]);
    const auto rise = detail::checked_sub(numbers[i], numbers[i - stride]);
    step = i == first + stride || rise == step ? rise : std::nullopt;
  }
  return {low, high, true, step ? Expr(*step) : Expr::unknown()};
}

ElementRange scan(const Elements& elements, std::size_t first, std::size_t stride) {
  if (first + stride >= elements.size()) return uniform(elements[first]);
  const Expr step = elements[first + stride] - elements[first];
  bool is_ramp = step.is_constant();
  std::size_t last = first;
  for (; last + stride < elements.size(); last += stride) {
    is_ramp = is_ramp && (elements[last + stride] - elements[last]).is(step);
  }
  if (is_ramp) return ramp(elements[first], elements[last], step);
  ElementRange range{elements[first], elements[first], true, Expr::unknown()};
  for (std::size_t i = first + stride; i < elements.size(); i += stride) {
    range.low = min(range.low, elements[i]);
    range.high = max(range.high, elements[i]);
  }
  return range;
}

/// Narrower constants are quantized weights or masks, and not worth a scan.
bool read_index_constant(Site& site, const Value& value, Dims& numbers) {
  if (value.constant == graph::none || dtype_bits(value.dtype) < 32 || !is_integer(value.dtype) ||
      !value.has_rank) {
    return false;
  }
  const std::int64_t count = count_up_to(value.shape, max_scanned_elements).value_or(0);
  return count > 0 && sym::spend(steps_to_read(site.model().tensors[value.constant], count)) &&
         graph::read_integers(site.model(), value.constant, numbers);
}

bool holds_indices(const Value& value) {
  return is_integer(value.dtype) || value.dtype == DType::boolean;
}

/// Whether no axis is longer than 1 in both.
bool vary_apart(const Shape& a, const Shape& b) {
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    if (!a[a.rank() - back].is(1) && !b[b.rank() - back].is(1)) return false;
  }
  return true;
}

ElementRange scaled(const ElementRange& range, Expr factor) {
  if (has_step(range)) {
    const Expr first = first_of(range) * factor;
    const Expr last = last_of(range) * factor;
    return ramp(first, last, range.step * factor);
  }
  if (proves(factor >= 0)) return {range.low * factor, range.high * factor, range.attained, {}};
  if (proves(factor <= 0)) return {range.high * factor, range.low * factor, range.attained, {}};
  return {};
}

bool is_lost(const ElementRange& range) {
  return !is_bounded(range) || mentions_data(range.low) || mentions_data(range.high);
}

void require_bound(Site& site, Cond holds, const ElementRange& range, Cond checked, Expr size,
                   fmt::string_view why) {
  if (!holds.known() || mentions_data(sym::as_operand(holds))) {
    // That is left to the caller, but a rewrite must keep the failure.
    if (site.driver().is_for_rewriting() && !proves(holds))
      site.driver().ledger().mark_incomplete({}, "");
    return;
  }
  if (range.attained) {
    site.require(implies(checked, holds), why, size);
  } else if (is_bounded(range)) {
    // A formula that is too wide at every size is a poor bound, and says nothing about sizes.
    const bool is_fixed = range.low.is_constant() && range.high.is_constant() && size.is_constant();
    if (is_fixed || !refutes(holds)) {
      site.caution(implies(checked, holds), why, size);
    } else {
      site.driver().ledger().note_caution();
      site.incomplete("takes indices whose bounds are too wide to check");
    }
  }
}

}  // namespace

ElementRange ramp(Expr first, Expr last, Expr step) {
  if (!first.known() || !last.known()) return {};
  if (first.is(last)) return uniform(first);
  const Expr kept = step.is_constant() ? step : Expr::unknown();
  if (proves(step >= 0)) return {first, last, true, kept};
  if (proves(step <= 0)) return {last, first, true, kept};
  return {min(first, last), max(first, last), true, kept};
}

Expr element_at(const ElementRange& range, Expr position) {
  if (!has_step(range)) return Expr::unknown();
  const Expr first = first_of(range);
  return first + position * range.step;
}

ElementRange range_of(Site& site, int i) {
  const Value& value = site.input(i);
  if (!holds_indices(value)) return {};
  if (has_step(value.range)) return value.range;
  if (follows_from_sizes(value)) {
    return value.elements.empty() ? ElementRange{} : scan(value.elements, 0, 1);
  }
  if (Dims numbers; read_index_constant(site, value, numbers)) return scan(numbers, 0, 1);
  // One unknown number still shifts a ramp, whereas one unknown truth is just a mask.
  const bool is_known = value.constant != graph::none || is_integer(value.dtype);
  if (is_known && !is_bounded(value.range) && is_readable(site, i) &&
      count_up_to(value.shape, 1) == 1) {
    return uniform(site.elements(i).front());
  }
  return value.range;
}

std::vector<ElementRange> columns_of(Site& site, int i, std::int64_t width) {
  const Value& value = site.input(i);
  const auto count = static_cast<std::size_t>(width);
  if (width == 1) return {range_of(site, i)};
  if (value.extras && value.extras->columns.size() == count) return value.extras->columns;
  // The bounds of the whole would hold each column to the size of the longest axis.
  std::vector<ElementRange> columns(count, is_uniform(value.range) ? value.range : ElementRange{});
  if (value.has_elements && !value.elements.empty()) {
    for (std::size_t k = 0; k < count; ++k) columns[k] = scan(value.elements, k, count);
  } else if (Dims numbers; read_index_constant(site, value, numbers)) {
    for (std::size_t k = 0; k < count; ++k) columns[k] = scan(numbers, k, count);
  }
  return columns;
}

bool wants_range(const Value& result) {
  return holds_indices(result) && !follows_from_sizes(result);
}

ElementRange reordered(const ElementRange& range) {
  return is_uniform(range) ? range : ElementRange{range.low, range.high, range.attained, {}};
}

ElementRange subset(const ElementRange& range) {
  return is_uniform(range) ? range : within(range.low, range.high);
}

ElementRange spread(const ElementRange& range, const Shape& from, const Shape& to) {
  return has_step(range) && from.count().is(to.count()) ? range : reordered(range);
}

ElementRange hull(const ElementRange& a, const ElementRange& b, bool both_occur) {
  if (!is_bounded(a) || !is_bounded(b)) return {};
  const bool alike = a.low.is(b.low) && a.high.is(b.high);
  if (alike && is_uniform(a)) return uniform(a.low);
  return {min(a.low, b.low), max(a.high, b.high), both_occur && a.attained && b.attained, {}};
}

ElementRange stored(const ElementRange& range, DType type) {
  if (type == DType::boolean) return range;
  if (fits(range.low, type) && fits(range.high, type)) return range;
  if (!is_bounded(range) || !is_integer(type) || dtype_bits(type) == 64) return {};
  if (is_uniform(range)) return uniform(stored(range.low, type));
  const sym::Interval limits = limits_of(type);
  if (limits.low == 0 && proves(range.low >= 0)) {
    return range_remainder({range, uniform(limits.high + 1), true});
  }
  const Cond is_intact = range.low >= limits.low && range.high <= limits.high;
  const Expr low = select(is_intact, range.low, limits.low);
  return within(low, select(is_intact, range.high, limits.high));
}

ElementRange negated(const ElementRange& range) {
  return {-range.high, -range.low, range.attained, -range.step};
}

ElementRange absolute(const ElementRange& range) {
  if (!is_bounded(range)) return {};
  if (is_uniform(range)) return uniform(abs(range.low));
  if (proves(range.low >= 0)) return range;
  if (proves(range.high <= 0)) return negated(range);
  return within(0, max(-range.low, range.high));
}

RangePair pair_up(const ElementRange& a, const Shape& a_shape, const ElementRange& b,
                  const Shape& b_shape, const Shape& result) {
  return {spread(a, a_shape, result), spread(b, b_shape, result),
          is_uniform(a) || is_uniform(b) || vary_apart(a_shape, b_shape)};
}

ElementRange range_sum(const RangePair& pair) {
  const auto& [a, b, all_meet] = pair;
  if (has_step(a) && has_step(b)) {
    Expr first = first_of(a);
    first += first_of(b);
    Expr last = last_of(a);
    last += last_of(b);
    return ramp(first, last, a.step + b.step);
  }
  return {a.low + b.low, a.high + b.high, pair.attained(), {}};
}

ElementRange range_difference(const RangePair& pair) {
  return range_sum({pair.a, negated(pair.b), pair.all_meet});
}

ElementRange range_product(const RangePair& pair) {
  const auto& [a, b, all_meet] = pair;
  if (!is_bounded(a) || !is_bounded(b)) return {};
  if (is_uniform(b)) return scaled(a, b.low);
  if (is_uniform(a)) return scaled(b, a.low);
  if (proves(a.low >= 0) && proves(b.low >= 0)) {
    return {a.low * b.low, a.high * b.high, pair.attained(), {}};
  }
  const ElementRange corners =
      scan(Elements{a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high}, 0, 1);
  return {corners.low, corners.high, pair.attained(), {}};
}

ElementRange range_quotient(const RangePair& pair) {
  const auto& [a, b, all_meet] = pair;
  if (b.low.is(1) && b.high.is(1)) return a;
  if (!proves(b.low >= 1)) {
    const ElementRange opposite = negated(b);
    if (!proves(opposite.low >= 1)) return {};
    return negated(range_quotient({a, opposite, all_meet}));
  }
  if (!is_uniform(b) && !proves(a.low >= 0)) return {};
  return {trunc_div(a.low, b.high), trunc_div(a.high, b.low), pair.attained(), {}};
}

ElementRange range_remainder(const RangePair& pair) {
  const auto& [a, b, all_meet] = pair;
  // Both kinds of Mod agree on such operands.
  if (!is_uniform(b) || !proves(b.low >= 1) || !proves(a.low >= 0)) return {};
  if (proves(a.high < b.low)) return a;
  const bool counts_from_zero = a.low.is(0) && a.step.is(1);
  return {0, min(a.high, b.low - 1), counts_from_zero, {}};
}

ElementRange range_min(const RangePair& pair) {
  const auto& [a, b, all_meet] = pair;
  if (proves(a.high <= b.low)) return a;
  if (proves(b.high <= a.low)) return b;
  const Expr high = !a.high.known() ? b.high : !b.high.known() ? a.high : min(a.high, b.high);
  return {min(a.low, b.low), high, pair.attained(), {}};
}

ElementRange range_max(const RangePair& pair) {
  return negated(range_min({negated(pair.a), negated(pair.b), pair.all_meet}));
}

bool is_left_to_contents(Site& site, int input, const ElementRange& range) {
  return site.input(input).from_contents && is_lost(range);
}

void require_within(Site& site, int input, const ElementRange& range, Cond checked, Expr least,
                    Expr most, fmt::string_view why, std::optional<int> column) {
  if (is_left_to_contents(site, input, range)) {
    site.limit_contents(input, checked, least, most, column);
  } else if (is_lost(range) && !refutes(checked)) {
    site.incomplete("takes indices that the graph computes, and whose range is not known");
  }
  const Expr size = most + 1;
  require_bound(site, range.high <= most, range, checked, size, why);
  require_bound(site, range.low >= least, range, checked, size, why);
}

void require_indices(Site& site, const ElementRange& indices, Cond checked, int axis,
                     std::optional<int> column) {
  const Expr size = site.has_rank(0) ? site.shape(0)[axis] : Expr::unknown();
  if (indices.attained) site.prefer_to_fit(indices.high + 1, 0, axis);
  const Expr least = -size;
  require_within(site, 1, indices, checked, least, size - 1,
                 "needs its indices to lie on an axis of size {}", column);
  site.require(implies(checked, size >= 1), "needs the axis that it indexes not to be empty");
}

}  // namespace dimwise::infer::tensor
