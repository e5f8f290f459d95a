// Resize and Upsample, whose sizes ONNX Runtime computes in float32.
#include <algorithm>

#include "infer/driver.hpp"
#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"
#include "infer/rules/workspaces.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::network {
namespace {

using Axes = SmallVector<int, 8>;

/// What happens to one axis, as far as the interpolating kernels care.
struct Change {
  Cond is_kept = true;
  Cond is_not_shrunk = true;
};
using Changes = SmallVector<Change, 6>;

Expr f32(Expr x) { return sym::rounded(x, DType::float32); }

Change change_by(Expr scale) { return {sym::real_equal(scale, 1), !sym::real_less(scale, 1)}; }

Axes resized_axes(Site& site, int rank) {
  Axes axes;
  for (const std::int64_t given : site.integers("axes")) {
    const int axis = site.wrap_axis(given, rank);
    if (std::count(axes.begin(), axes.end(), axis) != 0) site.fail("needs axis {} only once", axis);
    site.caution_in(quirk::resize_misplaces_negative_axes, given >= 0,
                    "needs axes counted from the front");
    if (given < 0 && site.surely_has(quirk::resize_misplaces_negative_axes)) {
      site.set_output(0, Shape::unknown(rank));
      site.give_up("has a negative axis, which this release misplaces");
    }
    axes.push_back(axis);
  }
  if (axes.empty()) {
    for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  }
  return axes;
}

/// ONNX Runtime interpolates over two or three axes, and only in the usual image layouts.
void require_interpolable(Site& site, const Changes& axes) {
  const std::string_view mode = choice(site, "mode", {"nearest", "linear", "cubic"});
  const bool antialias = site.flag("antialias");
  if (mode == "nearest") {
    site.require_for_kernel(!antialias, "needs linear or cubic mode for antialias");
    return;
  }
  const bool is_linear = mode == "linear";
  if (axes.size() == 4) {
    Cond is_channels_last = axes[3].is_kept;
    if (!is_linear && !antialias) {
      is_channels_last = is_channels_last && axes[1].is_not_shrunk && axes[2].is_not_shrunk;
    }
    site.require_for_kernel(axes[0].is_kept && (axes[1].is_kept || is_channels_last),
                            "needs to keep the batch and the channels in {} mode", mode);
  } else if (axes.size() == 5 && is_linear) {
    site.require_for_kernel(axes[0].is_kept && axes[1].is_kept,
                            "needs to keep the batch and the channels in linear mode");
  } else {
    require_implemented(
        site, axes.size() == 2 || (axes.size() == 3 && is_linear),
        is_linear ? "a rank of 2 to 5 in linear mode" : "rank 2 or 4 in cubic mode");
  }
}

Expr scaled(Site& site, Expr size, Expr scale) {
  const auto constant = sym::real_value(scale);
  if (constant == 1.0) return size;
  if (site.op() == "Upsample") {
    site.require(!sym::real_less(scale, 1), "needs scales of at least 1");
  } else {
    site.require(sym::real_less(0, scale), "needs positive scales");
  }
  if (!site.has(quirk::resize_rounds_to_float32))
    return sym::to_integer(sym::real_mul(size, scale));
  const Expr result = sym::to_integer(f32(sym::real_mul(f32(size), scale)));
  if (constant && result.known()) {
    site.differs_from_specification(
        result != sym::to_integer(sym::real_mul(size, scale)),
        "rounds size times scale to float32 before it drops the fraction");
  }
  return result;
}

/// `are_contents` tells whether a scale is unknown only because it is chosen at run time.
void resize_by(Site& site, const Shape& x, const Axes& axes, const Elements& scales,
               bool are_contents) {
  Shape result = x;
  Changes changes(x.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i];
    changes[axis] = change_by(scales[i]);
    result[axis] = !scales[i].known() && are_contents
                       ? site.data_size("resized", 0, Expr::unknown())
                       : scaled(site, x[axis], scales[i]);
  }
  require_interpolable(site, changes);
  site.set_output(0, result);
}

void resize_by_input(Site& site, const Shape& x, const Axes& axes, int input) {
  const Elements scales = listed(site, input, static_cast<int>(axes.size()), "scales");
  resize_by(site, x, axes, scales, site.input(input).gap == graph::none);
}

void stretch_to(Site& site, const Shape& x, const Axes& axes, const Elements& sizes) {
  Shape result = x;
  Changes changes(x.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i];
    result[axis] = sizes[i];
    if (sizes[i].is(x[axis])) continue;
    site.require(x[axis] != 0 || sizes[i] == 0, "needs an empty axis {} to stay empty", axis);
    site.require_for_kernel(x[axis] <= 0 || sizes[i] >= 1, "needs a positive size for axis {}",
                            axis);
    changes[axis] = {sizes[i] == x[axis], sizes[i] >= x[axis]};
  }
  require_interpolable(site, changes);
  site.set_output(0, result);
}

/// Scales all of `axes` alike: by the least ratio to fit inside `sizes`, else by the greatest.
void fit_to(Site& site, const Shape& x, const Axes& axes, const Elements& sizes, bool inside) {
  const auto given = site.integers("axes");
  Axes fitted;
  Expr scale = 1;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Expr size = x[axes[i]];
    site.require(size != 0 || sizes[i] == 0, "needs an empty axis {} to stay empty", axes[i]);
    if (!given.empty() && given[i] < 0 && site.has(quirk::resize_skips_negative_axes)) {
      site.differs_from_specification(true, "leaves a negative axis alone when it keeps the ratio");
      continue;
    }
    const Cond is_empty = size == 0;
    const Expr wanted = f32(sizes[i]);
    const Expr ratio =
        size.is(0) ? 1 : sym::select(is_empty, 1, f32(sym::real_div(wanted, f32(size))));
    if (fitted.empty()) {
      scale = ratio;
    } else {
      scale = inside ? sym::real_min(scale, ratio) : sym::real_max(scale, ratio);
    }
    fitted.push_back(axes[i]);
  }
  site.require(sym::real_less(0, scale), "needs positive sizes");
  Shape result = x;
  Changes changes(x.size());
  for (const int axis : fitted) {
    const Expr exact = f32(sym::real_mul(scale, f32(x[axis])));
    result[axis] = sym::to_integer(sym::real_add(exact, sym::real_constant(0.5)));
    changes[axis] = change_by(scale);
  }
  require_interpolable(site, changes);
  site.set_output(0, result);
}

/// An empty tensor stands for an input that is left out.
bool is_given(Site& site, int i) {
  return site.has_input(i) && !(site.has_rank(i) && site.shape(i).count().is(0));
}

bool is_whole_region(Site& site) {
  if (!site.has_elements(1)) return false;
  const Elements& region = site.elements(1);
  for (std::size_t i = 0; i < region.size(); ++i) {
    if (sym::real_value(region[i]) != (i < region.size() / 2 ? 0.0 : 1.0)) return false;
  }
  return true;
}

void check_region(Site& site, int rank, int axes, bool has_scales) {
  if (site.text("coordinate_transformation_mode", "") != "tf_crop_and_resize") return;
  if (!is_given(site, 1) || !site.has_rank(1)) return;
  const Expr count = site.shape(1).count();
  site.require(count == 2 * axes || count == 2 * rank, "needs {} elements in roi", 2 * axes);
  if (!has_scales || is_whole_region(site)) return;
  if (!site.has(quirk::resize_ignores_roi_for_sizes)) {
    site.set_output(0, Shape::unknown(rank));
    site.give_up(
        "scales a region, whose size the standard's text and its reference give differently");
  }
  site.differs_from_specification(true, "scales the whole input's size, not that of roi");
}

/// The length of the list of scales or sizes settles the rank, if the input's is unknown.
Shape resized_input(Site& site, int list) {
  if (!site.has_rank(0) && site.has_rank(list) && site.integers("axes").empty()) {
    const std::int64_t length = site.shape(list).count().value().value_or(0);
    if (length >= 1 && length <= max_rank) return site.shape(0, static_cast<int>(length));
  }
  return site.shape(0, 1, max_rank);
}

void upsample(Site& site) {
  if (site.has_input(1)) {
    const Shape x = resized_input(site, 1);
    resize_by_input(site, x, resized_axes(site, x.rank()), 1);
    return;
  }
  Elements scales;
  for (const float scale : site.reals("scales")) scales.push_back(sym::real_constant(scale));
  if (scales.empty() || std::ssize(scales) > max_rank) site.fail("needs a scale for each axis");
  const Shape x = site.shape(0, static_cast<int>(scales.size()));
  resize_by(site, x, resized_axes(site, x.rank()), scales, false);
}

void resize(Site& site) {
  if (site.opset() < 11) {
    upsample(site);
    return;
  }
  const std::string_view mode = site.text("mode", "nearest");
  site.refuse(site.flag("exclude_outside") && mode != "cubic" &&
                  !(mode == "linear" && site.flag("antialias")),
              "needs a cubic or antialiasing for exclude_outside");
  const bool has_sizes = is_given(site, 3);
  if (has_sizes == is_given(site, 2)) {
    const auto is_open = [&](int i) { return !site.shape(i).count().is_constant(); };
    if (!has_sizes || !(is_open(2) || is_open(3))) site.fail("needs either scales or sizes");
    site.set_output(0, Shape::unknown(site.shape(0).rank()));
    site.give_up("chooses between scales and sizes at run time");
  }
  const Shape x = resized_input(site, has_sizes ? 3 : 2);
  const Axes axes = resized_axes(site, x.rank());
  const int count = static_cast<int>(axes.size());
  // The kernel ignores surplus scales. Only the loader objects, and it cannot see into every
  // branch.
  if (!has_sizes && site.driver().is_guarded() && site.has_rank(2) &&
      sym::proves(site.shape(2).count() > count)) {
    site.give_up("has more scales than axes");
  }
  check_region(site, x.rank(), count, !has_sizes);
  const std::string_view policy =
      choice(site, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!has_sizes) {
    if (policy != "stretch") site.fail("needs sizes, not scales, to keep the aspect ratio");
    resize_by_input(site, x, axes, 2);
  } else if (policy == "stretch") {
    stretch_to(site, x, axes, listed(site, 3, count, "sizes"));
  } else {
    fit_to(site, x, axes, listed(site, 3, count, "sizes"), policy == "not_larger");
  }
}

void nchwc_upsample(Site& site) {
  Shape x = site.shape(0, 4);
  const auto scales = site.integers("scales");
  if (scales.size() != 4 || scales[0] != 1 || scales[1] != 1 || scales[2] < 1 || scales[3] < 1) {
    site.fail("needs four positive scales, of which the first two are 1");
  }
  for (const int axis : {2, 3}) x[axis] *= scales[axis];
  site.set_output(0, site.dtype(0), x);
}

}  // namespace

void add_resize_rules(OperatorTable& table) {
  table.add(domain::onnx, "Resize", resize, no_products.with(workspace::resampling),
            sizes_from(1, 2, 3));
  table.add(domain::onnx, "Upsample", upsample, no_products, sizes_from(1));
  table.add(nchwc_domain, "Upsample", nchwc_upsample, no_products, no_traits);
}

}  // namespace dimwise::infer::network
