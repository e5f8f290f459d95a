// Operators that cut tensors along their axes.
#include <algorithm>
#include <limits>
#include <set>

#include "dimwise/core/checked.hpp"
#include "infer/driver.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"
#include "infer/rules/tensor/ranges.hpp"
#include "symbolic/context.hpp"

namespace dimwise::infer::tensor {
namespace {

/// The positions that a result takes from one axis. `first` means nothing if there are none.
struct Cut {
  int axis = 0;
  Expr first;
  Expr step;
  Expr count;
};

using Cuts = SmallVector<Cut, 4>;

/// Those that do not take a whole axis as it is.
Cuts real_cuts(Site& site, const Cuts& cuts) {
  Cuts real;
  for (const Cut& cut : cuts) {
    if (!cut.step.is(1) || !cut.count.is(site.shape(0)[cut.axis])) real.push_back(cut);
  }
  return real;
}

std::uint32_t source_of_cuts(Site& site, const Cuts& real) {
  if (real.empty()) return site.input(0).source;
  if (real.size() > 1 || !real[0].step.is(1)) return graph::none;
  return site.driver().ledger().sources().cut(site.input(0), real[0].axis, real[0].first,
                                              real[0].count);
}

ElementRange range_of_cuts(Site& site, const Cuts& real) {
  const ElementRange whole = range_of(site, 0);
  const Shape& shape = site.shape(0);
  if (real.size() != 1) return real.empty() ? whole : subset(whole);
  const auto& [axis, first, step, count] = real[0];
  if (!whole.step.known() || !shape.count().is(shape[axis])) return subset(whole);
  const Expr front = element_at(whole, first);
  const Expr back = element_at(whole, first + (count - 1) * step);
  return ramp(front, back, whole.step * step);
}

void set_cut_output(Site& site, int output, const Cuts& cuts) {
  Value& result = site.set_output(output, site.shape(0));
  for (const Cut& cut : cuts) result.shape[cut.axis] = cut.count;
  const bool is_fixed = std::ranges::all_of(
      cuts, [](const Cut& cut) { return cut.first.is_constant() && cut.step.is_constant(); });
  if (is_fixed && is_tracked(result) && is_readable(site, 0)) {
    const Grid source(site, 0);
    tabulate(result, [&](Dims index) {
      for (const Cut& cut : cuts) {
        index[cut.axis] = *cut.first.value() + index[cut.axis] * *cut.step.value();
      }
      return source.at(index);
    });
  }
  if (wants_range(result)) result.range = range_of_cuts(site, real_cuts(site, cuts));
  if (site.input(0).source != graph::none)
    result.source = source_of_cuts(site, real_cuts(site, cuts));
}

/// The kernel reads these as "to the end" in either direction.
bool is_open_end(Expr end) {
  const auto number = end.value();
  return number == std::numeric_limits<std::int32_t>::max() || number == detail::int64_max;
}

/// Whether a bound is a constant that lies beyond either end of any real axis of this size.
bool is_huge(Expr bound, Expr size) {
  constexpr std::int64_t beyond_habit = 999'999'999;
  constexpr std::int64_t beyond_memory = std::int64_t{1} << 53;
  const std::int64_t number = bound.value().value_or(0);
  if (number >= beyond_memory || number <= -beyond_memory) return true;
  return std::abs(number) >= beyond_habit &&
         sym::Context::active().assume_magnitude(size, std::abs(number) - 1);
}

/// Negative bounds count from the end. Each arm is built only if it can apply.
template <class FromEnd, class FromFront>
Expr by_sign(Expr bound, const FromEnd& from_end, const FromFront& from_front) {
  const Cond is_negative = bound < 0;
  switch (decide(is_negative)) {
    case sym::Truth::yes: return from_end();
    case sym::Truth::no: return from_front();
    default: break;
  }
  const Expr if_negative = from_end();
  return select(is_negative, if_negative, from_front());
}

// Both directions leave out each clamp that the final "at least 0" makes needless, which keeps the
// formulas short.

Cut forward_cut(Expr size, Expr start, Expr end, Expr step) {
  if (is_huge(start, size)) start = *start.value() > 0 ? size : 0;
  if (is_open_end(end) || is_huge(end, size)) end = *end.value() > 0 ? size : 0;
  const Expr stop = end.is(size)
                        ? size
                        : by_sign(end, [&] { return size + end; }, [&] { return min(end, size); });
  const Expr first = by_sign(start, [&] { return max(size + start, 0); }, [&] { return start; });
  const Expr span =
      by_sign(start, [&] { return min(stop - size - start, stop); }, [&] { return stop - start; });
  return {.first = first, .step = step, .count = max(ceil_div(span, step), 0)};
}

Cut backward_cut(Expr size, Expr start, Expr end, Expr step, bool is_open) {
  if (is_huge(start, size)) start = *start.value() > 0 ? -1 : 0;
  const Expr first = by_sign(
      start,
      [&] {
        const Expr last = size - 1;
        return start.is(-1) ? last : min(max(size + start, 0), last);
      },
      [&] { return min(start, size - 1); });
  Expr stop = -1;
  if (!is_open) {
    stop = is_huge(end, size)
               ? (*end.value() > 0 ? size : -1)
               : by_sign(end, [&] { return max(size + end, -1); }, [&] { return end; });
  }
  const Expr span = first - stop;
  return {.first = first, .step = step, .count = max(ceil_div(span, -step), 0)};
}

Cut cut_of(Site& site, Expr size, Expr start, Expr end, Expr step) {
  site.require(step != 0, "needs steps other than 0");
  // Any step past the end takes one element; a smaller one keeps the arithmetic from overflowing.
  if (is_huge(step, size)) step = (*step.value() > 0 ? 1 : -1) * max(size, 1);
  const sym::Truth is_forward = decide(step > 0);
  if (is_forward == sym::Truth::yes) return forward_cut(size, start, end, step);
  const bool is_open = is_open_end(end) && site.has(quirk::slice_ends_openly_backward);
  const Cut backward = backward_cut(size, start, end, step, is_open);
  if (is_open) {
    site.differs_from_specification(
        step < 0 && backward.count > 0,
        "slices backward to the front when its end is the largest integer, and not to nothing");
  }
  if (is_forward == sym::Truth::no) return backward;
  const Cut forward = forward_cut(size, start, end, step);
  return {.first = select(step > 0, forward.first, backward.first),
          .step = step,
          .count = select(step > 0, forward.count, backward.count)};
}

void slice(Site& site) {
  const Shape& shape = site.shape(0, 1, any_rank);
  for (int i = 1; i <= 4; ++i) require_list(site, i);
  site.set_output(0, Shape::unknown(shape.rank()));
  const Elements starts = listed(site, "starts", 1);
  const Elements ends = listed(site, "ends", 2);
  const Elements given_axes = listed(site, "axes", 3);
  const Elements steps = site.has_input(4) ? site.elements(4) : Elements(starts.size(), 1);
  const bool has_axes = site.has_input(3) || !given_axes.empty();
  site.require(ends.size() == starts.size() && steps.size() == starts.size() &&
                   (!has_axes || given_axes.size() == starts.size()),
               "needs as many ends, axes and steps as starts");
  const auto fixed_axes = as_constants(given_axes);
  if (!fixed_axes) {
    Shape result;
    for (const Expr size : shape) result.push_back(site.data_size("sliced", 0, size));
    site.set_output(0, std::move(result));
    return;
  }
  const Dims axes =
      axes_or_leading(site, *fixed_axes, static_cast<int>(starts.size()), shape.rank());
  Cuts cuts;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    site.require(std::ranges::count(axes, axes[i]) == 1, "needs its axes to differ");
    const Expr size = shape[axes[i]];
    Cut cut = cut_of(site, size, starts[i], ends[i], steps[i]);
    cut.axis = static_cast<int>(axes[i]);
    for (const Expr bound : {starts[i], ends[i]}) {
      if (bound.is_constant() || !steps[i].is(1)) continue;
      if (proves(bound >= 0)) site.prefer_to_fit(bound, 0, cut.axis);
      if (proves(bound < 0)) site.prefer_to_fit(-bound, 0, cut.axis);
    }
    cut.count = plain_size(site, cut.count, "sliced", size);
    cuts.push_back(cut);
  }
  set_cut_output(site, 0, cuts);
}

void center_crop_pad(Site& site) {
  require_list(site, 1);
  Shape shape = site.shape(0);
  site.set_output(0, Shape::unknown(shape.rank()));
  const auto given = site.integers("axes");
  const Dims axes = axes_or_leading(site, {given.begin(), given.end()}, shape.rank(), shape.rank());
  site.refuse(std::set(axes.begin(), axes.end()).size() != axes.size(),
              "needs each axis only once");
  const Elements& sizes = site.elements(1);
  site.require(sizes.size() == axes.size(), "needs one size for each of {} axes", axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Expr& size = shape[axes[i]];
    if (proves(sizes[i] >= 0)) {
      size = sizes[i];
      continue;
    }
    // The operator runs as a Pad and a Slice, and neither minds a negative size.
    const Expr start = floor_div(size - sizes[i], 2);
    const Expr sliced = forward_cut(size, start, start + sizes[i], 1).count;
    size = plain_size(site, select(sizes[i] >= 0, sizes[i], sliced), "size", {});
  }
  site.set_output(0, std::move(shape));
}

void crop(Site& site) {
  Shape image = site.shape(0, 4);
  const auto border = site.integers("border");  // left, top, right, bottom
  const auto kept = site.integers("scale");
  site.require(border.size() == 4 && (kept.empty() || kept.size() == 2),
               "needs four borders, and two sizes if any");
  for (const int axis : {2, 3}) {
    const Expr rest = image[axis] - border[3 - axis];
    site.require(rest >= border[5 - axis], "needs axis {} to be as long as its borders", axis);
    image[axis] = kept.empty() ? rest - border[5 - axis] : kept[axis - 2];
    site.require(image[axis] >= 0 && image[axis] <= rest, "needs the crop to fit on axis {}", axis);
  }
  site.set_output(0, std::move(image));
}

Elements split_sizes(Site& site, Expr whole) {
  const int parts = site.output_count();
  Elements sizes = listed(site, "split", 1);
  if (site.has_attribute("num_outputs")) {
    site.require(sizes.empty(), "needs either num_outputs or a list of sizes, not both");
    site.require(site.integer("num_outputs") == parts, "needs as many outputs as num_outputs");
    const Expr part = ceil_div(whole, parts);
    sizes.resize(parts, part);
    sizes.back() = whole - (parts - 1) * part;
    site.require(sizes.back() >= 0, "needs {} parts of the rounded-up size to fit", parts - 1);
    site.caution_in(release_1_24, sizes.back() >= 1, "needs its last part not to be empty");
  } else if (sizes.empty()) {
    site.require(divisible(whole, parts), "needs its axis to split into {} equal parts", parts);
    sizes.resize(parts, floor_div(whole, parts));
  } else {
    site.require(std::ssize(sizes) == parts, "needs one size for each of its {} outputs", parts);
    Expr total = 0;
    for (Expr& size : sizes) {
      site.require(size >= 0, "needs sizes of at least 0");
      size = plain_size(site, size, "part", whole);
      total += size;
    }
    site.require(total == whole, "needs its sizes to add up to that of the axis");
  }
  return sizes;
}

void split(Site& site) {
  require_list(site, 1);
  const Shape& shape = site.shape(0);
  const int axis = site.axis("axis", 0, shape.rank());
  site.refuse(site.opset() >= 18 && !site.has_input(1) && !site.has_attribute("num_outputs"),
              "needs either sizes or num_outputs");
  Expr first = 0;
  int output = 0;
  for (const Expr size : split_sizes(site, shape[axis])) {
    set_cut_output(site, output++, {{axis, first, 1, size}});
    first += size;
  }
}

InputList negative_sizes(const InferredNode& node) {
  const auto sizes = node.constants(1);
  return only_if(sizes && std::ranges::any_of(*sizes, [](Expr size) { return size.value() < 0; }),
                 1);
}

}  // namespace

void add_slicing_rules(OperatorTable& table) {
  using domain::onnx;
  constexpr Traits cuts = moves_elements | leaves_elements_out;
  table.add(onnx, "Slice", slice, no_products, cuts | has_half_kernel | sizes_from(1, 2, 3, 4));
  table.add(onnx, "DynamicSlice", slice, no_products, cuts | sizes_from(1, 2, 3, 4));
  table.add(onnx, "CenterCropPad", center_crop_pad, no_products, sizes_from(1), negative_sizes);
  table.add(onnx, "Crop", crop, no_products, no_traits);
  table.add(onnx, "Split", split, no_products, cuts | has_half_kernel | sizes_from(1));
}

}  // namespace dimwise::infer::tensor
