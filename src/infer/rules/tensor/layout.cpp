// Operators that move, repeat or pad elements.
#include <algorithm>
#include <utility>

#include "dimwise/core/checked.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"
#include "infer/rules/tensor/ranges.hpp"
#include "infer/rules/workspaces.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::tensor {
namespace {

void transpose(Site& site) {
  const auto given = site.integers("perm");
  const Shape shape =
      given.empty() ? site.shape(0) : site.shape(0, checked_rank(site, given.size()));
  const int rank = shape.rank();
  site.refuse(given.empty() && rank > 0 && site.has_attribute("perm"),
              "needs perm not to be empty");
  Dims order(given.begin(), given.end());
  for (int axis = rank - 1; axis >= 0 && given.empty(); --axis) order.push_back(axis);
  AxisSet taken(shape.size());
  Shape moved;
  for (const std::int64_t axis : order) {
    site.require(0 <= axis && axis < rank && !std::exchange(taken[axis], true),
                 "needs perm to list each of the axes 0 to {} once", rank - 1);
    moved.push_back(shape[axis]);
  }
  Value& result = site.set_output(0, std::move(moved));
  if (is_tracked(result) && is_readable(site, 0)) {
    const Grid source(site, 0);
    tabulate(result, [&](const Dims& index) {
      Dims from(index.size());
      for (int axis = 0; axis < rank; ++axis) from[order[axis]] = index[axis];
      return source.at(from);
    });
  }
  if (!wants_range(result)) return;
  const auto long_axes = std::ranges::count_if(shape, [](Expr size) { return !size.is(1); });
  result.range = long_axes <= 1 ? range_of(site, 0) : reordered(range_of(site, 0));
}

void expand(Site& site) {
  const Shape wanted = requested_shape(site, 1);
  const Shape& shape = site.shape(0);
  Value& result = site.set_output(0, site.broadcast(shape, wanted));
  if (is_tracked(result) && is_readable(site, 0)) {
    const Grid source(site, 0);
    tabulate(result, [&](const Dims& index) { return source.at(index); });
  }
  if (!wants_range(result)) return;
  result.range = spread(range_of(site, 0), shape, result.shape);
  if (!shape.empty() && shape.back().is(result.shape.back())) result.extras = site.input(0).extras;
}

void tile(Site& site) {
  if (site.has_rank(0)) {
    site.set_output(0, Shape::unknown(site.shape(0).rank()));
    site.require_shape(1, {site.shape(0).rank()}, "the list of repeats");
  }
  require_list(site, 1);
  Shape tiled = requested_shape(site, 1);
  const Shape shape = site.shape(0, tiled.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) tiled[axis] *= shape[axis];
  Value& result = site.set_output(0, std::move(tiled));
  if (is_tracked(result) && is_readable(site, 0)) {
    const Grid source(site, 0);
    tabulate(result, [&](Dims index) {
      for (int axis = 0; axis < shape.rank(); ++axis) index[axis] %= source.dims()[axis];
      return source.at(index);
    });
  }
  if (wants_range(result)) result.range = spread(range_of(site, 0), shape, result.shape);
}

/// What a Pad adds at either end of each axis; a negative amount crops.
struct Padding {
  Shape before;
  Shape after;
};

Padding padding_of(Site& site, int rank) {
  site.set_output(0, Shape::unknown(rank));
  const Elements amounts = listed(site, "pads", 1);
  const Dims given = site.has_input(3) ? site.integers(3) : Dims{};
  const Dims axes = axes_or_leading(site, given, site.has_input(3) ? 0 : rank, rank);
  site.require(amounts.size() == 2 * axes.size(), "needs {} pads, two for each axis, but got {}",
               2 * axes.size(), amounts.size());
  Padding padding{Shape(static_cast<std::size_t>(rank), 0),
                  Shape(static_cast<std::size_t>(rank), 0)};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    padding.before[axes[i]] = amounts[i];
    padding.after[axes[i]] = amounts[i + axes.size()];
  }
  return padding;
}

/// The modes other than "constant" copy from what is left of the input after cropping.
void require_elements_to_copy(Site& site, const Padding& padding, std::string_view mode) {
  const Shape& shape = site.shape(0);
  if (mode == "wrap") site.require_for_kernel(is_filled(shape), "needs elements to wrap around");
  const Cond filled = is_filled(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Expr before = padding.before[axis];
    const Expr after = padding.after[axis];
    if (before.is(0) && after.is(0)) continue;
    site.require(shape[axis] >= 1 || before + after == 0, "needs elements to copy on axis {}",
                 axis);
    const Expr cut_in_front = shape[axis] + min(before, 0);
    const Expr left = cut_in_front + min(after, 0);
    site.require(implies(filled, left >= 1), "needs elements to copy on axis {}", axis);
    if (mode == "wrap") {
      const Cond fits = max(before, after) <= left;
      constexpr const char* why = "needs axis {} to be as long as the padding that it wraps";
      if (site.surely_has(quirk::wraps_only_once)) site.require_for_kernel(fits, why, axis);
      site.caution_in(quirk::wraps_only_once, fits, why, axis);
    }
    if (mode == "reflect" && site.has(quirk::reflects_only_once)) {
      site.require(implies(filled, max(before, after) < left),
                   "needs axis {} to be longer than the padding that it reflects", axis);
    }
  }
}

Expr pad_value(Site& site) {
  if (site.has_input(2)) return is_readable(site, 2) ? site.scalar(2) : Expr::unknown();
  return site.has_attribute("value") ? sym::real_constant(site.real("value", 0)) : 0;
}

void pad_elements(Site& site, Value& result, const Dims& before) {
  const Grid source(site, 0);
  const Expr filler = pad_value(site);
  tabulate(result, [&](Dims index) {
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      index[axis] = detail::checked_sub(index[axis], before[axis]).value_or(-1);
      if (index[axis] < 0 || index[axis] >= source.dims()[axis]) return filler;
    }
    return source.at(index);
  });
}

void pad(Site& site) {
  const std::string_view mode = site.text("mode", "constant");
  const bool copies = mode == "reflect" || mode == "edge" || mode == "wrap";
  site.require(copies || mode == "constant", "needs the mode constant, reflect, edge or wrap");
  require_single(site, 2, "its constant", any_rank);
  site.refuse(site.has_input(3) && site.dtype(3) == DType::int32 && site.has_elements(3),
              "needs constant axes to be int64");
  Shape shape = site.shape(0, 1, any_rank);
  const Padding padding = padding_of(site, shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (padding.before[axis].is(0) && padding.after[axis].is(0)) continue;
    const Expr size = shape[axis] + padding.before[axis] + padding.after[axis];
    site.require(size >= 0, "needs axis {} to be at least as long as what it crops", axis);
    shape[axis] = plain_size(site, size, "padded", {});
  }
  if (copies) require_elements_to_copy(site, padding, mode);
  Value& result = site.set_output(0, std::move(shape));
  if (!copies && is_tracked(result) && is_readable(site, 0)) {
    if (const auto before = padding.before.constants()) pad_elements(site, result, *before);
  }
  if (!wants_range(result)) return;
  const ElementRange range = range_of(site, 0);
  result.range = copies ? subset(range) : hull(range, uniform(pad_value(site)));
}

void unfold(Site& site) {
  Shape shape = site.shape(0);
  const int axis = site.axis("dim", -1, shape.rank());
  const std::int64_t size = site.integer("size");
  const std::int64_t step = site.integer("step", 1);
  site.require(size >= 0 && step >= 1, "needs a size of at least 0 and a step of at least 1");
  site.require(shape[axis] >= size, "needs axis {} to be as long as one slice", axis);
  shape[axis] = floor_div(shape[axis] - size, step) + 1;
  shape.push_back(size);
  site.set_output(0, std::move(shape));
}

Expr block_size(Site& site) {
  const std::string_view mode = site.text("mode", "DCR");
  site.require(mode == "DCR" || mode == "CRD", "needs the mode DCR or CRD");
  const std::int64_t block = site.integer("blocksize");
  site.require(block >= 1, "needs a blocksize of at least 1");
  return block;
}

void depth_to_space(Site& site) {
  const Shape image = site.shape(0, 4);
  const Expr block = block_size(site);
  const Expr area = block * block;
  site.require(divisible(image[1], area), "needs its channels to be a multiple of {}", area);
  site.set_output(0, {image[0], floor_div(image[1], area), image[2] * block, image[3] * block});
}

void space_to_depth(Site& site) {
  const Shape image = site.shape(0, 4);
  const Expr block = block_size(site);
  for (const int axis : {2, 3}) {
    site.require(divisible(image[axis], block), "needs axis {} to be a multiple of {}", axis,
                 block);
  }
  site.set_output(0, {image[0], image[1] * block * block, floor_div(image[2], block),
                      floor_div(image[3], block)});
}

void reverse_sequence(Site& site) {
  const Shape& shape = site.shape(0, 2, any_rank);
  const std::int64_t batch = site.integer("batch_axis", 1);
  const std::int64_t time = site.integer("time_axis", 0);
  site.require((batch == 0 && time == 1) || (batch == 1 && time == 0),
               "needs batch_axis and time_axis to be 0 and 1, in either order");
  site.require_shape(1, {shape[batch]}, "the list of lengths");
  const Cond has_rows = shape[batch] >= 1;
  require_within(site, 1, range_of(site, 1), has_rows, 0, shape[time],
                 "needs lengths from 0 up to but not including {}");
  Value& result = site.set_output(0, shape);
  if (wants_range(result)) result.range = reordered(range_of(site, 0));
}

}  // namespace

void add_layout_rules(OperatorTable& table) {
  using domain::onnx;
  table.add(onnx, "Transpose", transpose, no_products, moves_elements | is_total | has_half_kernel);
  table.add(onnx, "Expand", expand, no_products.with(workspace::expanded_runs),
            moves_elements | no_op_at_same_shape | is_total | has_half_kernel | sizes_from(1));
  table.add(onnx, "Tile", tile, no_products, moves_elements | no_op_at_same_shape | sizes_from(1));
  table.add(onnx, "Pad", pad, no_products, sizes_from(1, 3));
  table.add(domain::microsoft, "Pad", pad, no_products, sizes_from(1));
  table.add(domain::microsoft, "UnfoldTensor", unfold, no_products, no_traits);
  table.add(onnx, "DepthToSpace", depth_to_space, no_products, no_traits);
  table.add(onnx, "SpaceToDepth", space_to_depth, no_products, no_traits);
  table.add(onnx, "ReverseSequence", reverse_sequence, no_products, has_half_kernel);
}

}  // namespace dimwise::infer::tensor
