#include "infer/rules/network/window.hpp"

#include <algorithm>
#include <limits>

#include "infer/rules/network/operands.hpp"

namespace dimwise::infer::network {
namespace {

AutoPad read_auto_pad(Site& site) {
  if (site.text("auto_pad", "").empty()) {
    site.refuse(site.has_attribute("auto_pad") && site.has_attribute("pads"),
                "needs auto_pad to be NOTSET beside pads");
    return AutoPad::none;
  }
  const auto name = choice(site, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (name == "NOTSET") return AutoPad::none;
  return name == "VALID" ? AutoPad::valid : AutoPad::same;
}

}  // namespace

std::span<const std::int64_t> axis_list(Site& site, std::string_view name, int count,
                                        std::int64_t least) {
  const auto list = site.integers(name);
  if (!list.empty() && std::ssize(list) != count) {
    site.fail("needs {} to have length {}, not {}", name, count, list.size());
  }
  for (const std::int64_t entry : list) {
    if (entry < least) site.fail("needs {} of at least {}, not {}", name, least, entry);
  }
  return list;
}

Window::Window(Site& site, Shape kernel)
    : kernel_(std::move(kernel)),
      strides_(axis_list(site, "strides", rank(), 1)),
      dilations_(axis_list(site, "dilations", rank(), 1)),
      pads_(axis_list(site, "pads", 2 * rank(), std::numeric_limits<std::int64_t>::min())),
      auto_pad_(read_auto_pad(site)) {}

Cond Window::is_filled() const {
  Cond filled = true;
  for (const Expr size : kernel_) filled = filled && size >= 1;
  return filled;
}

bool Window::is_dilated() const {
  return std::any_of(dilations_.begin(), dilations_.end(), [](auto step) { return step != 1; });
}

WindowAxis Window::axis(int i) const {
  const bool is_padded = !pads_.empty() && auto_pad_ == AutoPad::none;
  return {.kernel = kernel_[i],
          .stride = strides_.empty() ? 1 : strides_[i],
          .dilation = dilations_.empty() ? 1 : dilations_[i],
          .pad_before = is_padded ? pads_[i] : 0,
          .pad_after = is_padded ? pads_[rank() + i] : 0};
}

Expr fitting_positions(Site& site, const WindowAxis& window, Expr size, int axis) {
  const Expr travel = window.travel(size);
  // The standard's formula gives no positions for an axis that is less than a stride too short.
  const Expr slack = site.has(quirk::window_must_fit) ? 0 : window.stride;
  site.require(travel + slack >= 0, "needs axis {} to be as long as the kernel, padding included",
               axis);
  return sym::floor_div(travel + window.stride, window.stride);
}

Expr truncated_positions(Site& site, Expr travel, Expr stride, int axis) {
  const Expr floored = sym::floor_div(travel + stride, stride);
  if (sym::proves(travel >= 0)) return floored;
  site.prefer_at_most(0, travel);
  site.require(travel + 2 * stride > 0, "needs axis {} to be long enough for the kernel", axis);
  if (stride.is(1) || sym::proves(sym::divisible(travel, stride))) return floored;
  // A window that overhangs by less than a stride counts as one position, and any other as none.
  return sym::max(floored, sym::min(sym::max(travel + stride, 0), 1));
}

Shape channels_first(Shape shape) {
  std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

Shape channels_last(Shape shape) {
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

}  // namespace dimwise::infer::network
