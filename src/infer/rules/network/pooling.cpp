// Pools over a window or over whole axes, and MaxUnpool.
#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"
#include "infer/rules/network/window.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::network {
namespace {

Window read_window(Site& site) {
  const auto kernel = site.integers("kernel_shape");
  if (kernel.empty() || std::ssize(kernel) > max_rank - 2) {
    site.fail("needs a kernel_shape of 1 to {} sizes", max_rank - 2);
  }
  Window window(site, Shape(kernel.begin(), kernel.end()));
  site.require(window.is_filled(), "needs a kernel that is not empty");
  return window;
}

void require_poolable(Site& site, const Shape& x) {
  require_implemented(site, x.rank() <= 5, "at most three spatial axes");
  for (int axis = 1; axis < x.rank(); ++axis) {
    const Cond is_filled = x[axis] >= 1;
    if (is_filled.is_true()) continue;
    site.require_for_kernel(is_filled || x[0] == 0, "needs axis {} not to be empty", axis);
  }
}

void require_small_pads(Site& site, const Window& window) {
  const auto pads = window.pads();
  for (int i = 0; i < std::ssize(pads); ++i) {
    site.require_for_kernel(window.axis(i % window.rank()).kernel > pads[i],
                            "needs pads smaller than its kernel");
    site.caution_in(release_1_32, pads[i] >= 0, "needs pads that are not negative");
  }
}

Expr rounded_up_positions(Site& site, Expr travel, Expr stride, int axis) {
  site.require(travel + 2 * stride > 0, "needs axis {} to be long enough for the kernel", axis);
  return sym::ceil_div(travel + stride, stride);
}

/// Whether ONNX Runtime hands this node to its vectorized routine, which checks more.
bool is_vectorized(Site& site, const Window& window) {
  const bool runs_as_float32 = site.dtype(0) == DType::float32 || site.dtype(0) == DType::float16;
  if (!runs_as_float32 || window.is_dilated()) return false;
  if (site.op() == "AveragePool") return site.opset() < 19;
  return site.op() == "MaxPool" && !site.has_output(1) && !site.flag("storage_order");
}

Expr same_size(Site& site, const Window& window, const Shape& x, int axis, bool rounds_up) {
  const WindowAxis along = window.axis(axis - 2);
  const Expr promised = sym::ceil_div(x[axis], along.stride);
  const Expr covered = (promised - 1) * along.stride + along.kernel;
  if (is_vectorized(site, window) && !sym::proves(along.kernel >= along.stride)) {
    site.caution_in(release_1_32, covered >= x[axis] || x[0] == 0,
                    "needs its last window to reach the end of axis {}", axis);
  }
  if (along.extent().is(along.kernel) || !site.has(quirk::pool_ignores_dilations_for_same))
    return promised;
  const Expr travel = covered - along.extent();
  const Expr size = rounds_up ? rounded_up_positions(site, travel, along.stride, axis)
                              : truncated_positions(site, travel, along.stride, axis);
  site.differs_from_specification(size != promised, "ignores dilations when it pads for SAME");
  return size;
}

Expr ceil_size(Site& site, const Window& window, Expr size, int axis) {
  const WindowAxis along = window.axis(axis - 2);
  const Expr travel = along.travel(size);
  if (window.auto_pad() == AutoPad::valid && !site.has(quirk::pool_rounds_up_valid)) {
    return fitting_positions(site, along, size, axis);
  }
  const Expr windows = rounded_up_positions(site, travel, along.stride, axis);
  // A last window that would start beyond the input is dropped.
  const Expr reach = along.pad_after + along.stride;
  const Expr overhang = sym::min(reach - along.extent(), 0);
  const Expr kept = sym::ceil_div(size + along.pad_before + overhang, along.stride);
  if (window.auto_pad() == AutoPad::valid) {
    site.differs_from_specification(kept != sym::ceil_div(travel + 1, along.stride),
                                    "keeps a partial window under auto_pad VALID with ceil_mode");
  } else if (site.opset() < 22 && site.domain().empty()) {
    if (!site.has(quirk::pool_drops_padded_windows_early)) return windows;
    site.differs_from_specification(kept != windows,
                                    "drops a last window that starts in the padding");
  }
  return kept;
}

Expr floor_size(Site& site, const WindowAxis& along, Expr size, int axis) {
  const Expr travel = along.travel(size);
  if (!site.has(quirk::pool_window_may_overhang)) {
    site.require(travel + along.stride >= 0, "needs axis {} to be long enough for the kernel",
                 axis);
    return sym::floor_div(travel + along.stride, along.stride);
  }
  const Expr positions = truncated_positions(site, travel, along.stride, axis);
  site.differs_from_specification(travel < 0 && travel + along.stride > 0,
                                  "yields 1, not 0, for an axis a little shorter than the kernel");
  return positions;
}

Shape pooled(Site& site, bool is_channels_last) {
  const Window window = read_window(site);
  require_small_pads(site, window);
  Shape x = site.shape(0, window.rank() + 2);
  if (is_channels_last) x = channels_first(x);
  require_poolable(site, x);
  const bool rounds_up = site.flag("ceil_mode");
  Shape result = x;
  for (int axis = 2; axis < x.rank(); ++axis) {
    if (window.auto_pad() == AutoPad::same) {
      result[axis] = same_size(site, window, x, axis, rounds_up);
    } else if (rounds_up) {
      result[axis] = ceil_size(site, window, x[axis], axis);
    } else {
      result[axis] = floor_size(site, window.axis(axis - 2), x[axis], axis);
    }
  }
  return is_channels_last ? channels_last(result) : result;
}

void pool(Site& site) {
  const Shape result = pooled(site, site.op() == "NhwcMaxPool");
  site.set_output(0, site.dtype(0), result);
  if (site.has_output(1)) site.set_output(1, DType::int64, result);
}

// Over a whole image, the kernel multiplies each sum by x_scale/(y_scale*count), and refuses a
// factor outside [2^-32, 256).
void check_average_scales(Site& site, Expr count) {
  const auto scale = [&](int i) {
    return site.has_elements(i) && site.elements(i).size() == 1
               ? sym::real_value(site.elements(i)[0])
               : std::nullopt;
  };
  if (!scale(1) || !scale(3)) return site.incomplete("takes its scales from run-time inputs");
  const double ratio = *scale(1) / *scale(3);
  constexpr std::string_view why = "needs its scales to suit the size of the image";
  if (!(ratio > 0 && ratio < 0x1p40)) return site.caution(false, why);
  if (ratio >= 256) site.caution(count > static_cast<std::int64_t>(ratio / 256), why);
  // For a larger ratio the limit lies beyond what an image can hold.
  if (ratio < 0x1p-4) site.caution(count <= static_cast<std::int64_t>(ratio * 0x1p32), why);
}

void qlinear_average_pool(Site& site) {
  require_per_tensor(site, {1, 2, 3, 4});
  const bool is_last = site.flag("channels_last");
  const Shape result = pooled(site, is_last);
  if (is_last) {
    const Cond is_filled = result.slice(1, result.rank()).count() >= 1;
    site.require_for_kernel(is_filled || result[0] == 0, "needs an input as long as its kernel");
    site.caution(is_filled, "needs an input as long as its kernel, even in an empty batch");
  }
  const auto kernel = site.integers("kernel_shape");
  check_average_scales(site, Shape(kernel.begin(), kernel.end()).count());
  site.set_output(0, site.dtype(0), result);
}

Shape one_per_channel(const Shape& x) {
  Shape result = x.slice(0, 2);
  result.resize(x.size(), 1);
  return result;
}

void global_pool(Site& site) {
  set_type(site, 0, site.dtype(0));
  const Shape& x = site.shape(0, 3, max_rank);
  require_poolable(site, x);
  site.set_output(0, one_per_channel(x));
}

void qlinear_global_average_pool(Site& site) {
  set_type(site, 0, site.dtype(0));
  require_per_tensor(site, {1, 2, 3, 4});
  const bool is_last = site.flag("channels_last");
  Shape x = site.shape(0, 3, max_rank);
  if (is_last) x = channels_first(x);
  site.require_for_kernel(x.slice(2, x.rank()).count() >= 1,
                          "needs spatial axes that are not empty");
  check_average_scales(site, x.slice(2, x.rank()).count());
  site.set_output(0, is_last ? channels_last(one_per_channel(x)) : one_per_channel(x));
}

void max_unpool(Site& site) {
  const Window window = read_window(site);
  require_small_pads(site, window);
  require_implemented(site, window.rank() <= 3, "at most three spatial axes");
  const Shape x = site.shape(0, window.rank() + 2);
  site.require_shape(1, x, "the indices");
  Shape result = x;
  for (int axis = 2; axis < x.rank(); ++axis) {
    const WindowAxis along = window.axis(axis - 2);
    const Expr padded = (x[axis] - 1) * along.stride + along.kernel;
    result[axis] = padded - along.padding();
    site.require(result[axis] >= 0, "needs an input that its pads do not crop to nothing");
    site.caution_in(release_1_32, result[axis] >= 1, "needs a result that is not empty");
  }
  if (site.has_input(2)) {
    const Elements sizes = listed(site, 2, x.rank(), "output_shape");
    const Shape asked(sizes.begin(), sizes.end());
    site.require(asked[0] == x[0] && asked[1] == x[1],
                 "needs output_shape to keep the batch and the channels");
    for (const Expr size : asked) site.require(size >= 0, "needs no negative size in output_shape");
    const Expr room = asked.count();
    site.require(room >= result.count(), "needs output_shape to hold at least {}", result);
    result = asked;
  }
  require_elements_below(site, 1, result.count(), "needs indices into a result of {} elements");
  site.set_output(0, result);
}

/// The optimizer's blocked layout refuses that.
InputList no_channels(const InferredNode& node) { return only_if(node.shape(0).at(1).is(0), 0); }

InputList misread_ceil_mode(const InferredNode& node) {
  if (InputList inputs = no_channels(node); !inputs.empty()) return inputs;
  const std::string_view padding = node.text("auto_pad");
  const bool is_misread = !node.op().domain.empty() || (!padding.empty() && padding != "NOTSET") ||
                          has_size(node.output_shape(), 0);
  return only_if(is_misread && node.integer("ceil_mode") != 0 && node.shows_its_sizes(), 0);
}

}  // namespace

void add_pooling_rules(OperatorTable& table) {
  table.add(domain::onnx, {"AveragePool", "LpPool", "MaxPool"}, pool, no_products, slides_a_window,
            misread_ceil_mode);
  table.add(domain::onnx, {"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"}, global_pool,
            no_products, slides_a_window, no_channels);
  table.add(domain::onnx, "MaxUnpool", max_unpool, no_products, sizes_from(2));
  table.add(domain::microsoft, "NhwcMaxPool", pool, no_products, no_traits, misread_ceil_mode);
  table.add(domain::microsoft, "QLinearAveragePool", qlinear_average_pool, no_products, no_traits);
  table.add(domain::microsoft, "QLinearGlobalAveragePool", qlinear_global_average_pool, no_products,
            no_traits);
  table.add(nchwc_domain, {"AveragePool", "MaxPool"}, pool, no_products, no_traits);
  table.add(nchwc_domain, {"GlobalAveragePool", "GlobalMaxPool"}, global_pool, no_products,
            no_traits);
}

}  // namespace dimwise::infer::network
