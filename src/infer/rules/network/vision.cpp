// Sampling grids, regions of interest, non-maximum suppression and image layouts.
#include <limits>
#include <memory>

#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"
#include "infer/rules/network/window.hpp"

namespace dimwise::infer::network {
namespace {

void grid_sample(Site& site) {
  set_type(site, 0, site.dtype(0));
  const int rank = site.opset() < 20 ? 4 : site.shape(site.has_rank(0) ? 0 : 1, 3, max_rank).rank();
  const Shape x = site.shape(0, rank);
  const Shape grid = site.shape(1, rank);
  const bool is_old = site.opset() < 20;
  choice(site, "mode", {is_old ? "bilinear" : "linear", "nearest", is_old ? "bicubic" : "cubic"});
  const bool is_cubic = site.text("mode", "").ends_with("cubic");
  require_implemented(site, rank == 4 || (rank == 5 && !is_cubic),
                      is_cubic ? "two spatial axes" : "two or three spatial axes");
  site.require(grid.back() == rank - 2, "needs {} coordinates for each point", rank - 2);
  Shape result{site.agree(x[0], grid[0], "needs one grid for each image"), x[1]};
  for (int axis = 2; axis < rank; ++axis) {
    site.caution(x[axis] >= 1, "needs axis {} not to be empty", axis);
    result.push_back(grid[axis - 1]);
  }
  site.set_output(0, result);
}

void affine_grid(Site& site) {
  const Shape theta = site.shape(0, 3);
  const Expr length = site.shape(1, 1)[0];
  const auto spatial = (length.is_constant() ? length - 2 : theta[1]).value();
  if (!spatial) site.give_up("does not say whether its grid has two axes or three");
  if (spatial != 2 && spatial != 3) site.fail("needs a size of 4 or 5 elements");
  const int axes = static_cast<int>(*spatial);
  const Elements size = listed(site, 1, axes + 2, "size");
  site.require_shape(0, {size[0], axes, axes + 1}, "theta");
  Shape result{theta[0].known() ? theta[0] : size[0]};
  for (int axis = 2; axis < axes + 2; ++axis) {
    site.require(size[axis] >= 0, "needs sizes that are not negative");
    site.caution_in(release_1_32, size[axis] >= 1, "needs a grid that is not empty");
    result.push_back(size[axis]);
  }
  result.push_back(axes);
  site.set_output(0, result);
}

/// For inputs of images, boxes and the image of each box: [boxes, channels, height, width].
void set_regions(Site& site, Expr height, Expr width) {
  const Shape x = site.shape(0, 4);
  const Shape boxes = site.shape(1, 2);
  site.require(boxes[1] == 4, "needs 4 coordinates for each region");
  const Expr count =
      site.agree(boxes[0], site.shape(2, 1)[0], "needs a batch index for each region");
  site.require(x[0] >= 1 || count == 0, "needs an image for its regions");
  site.caution_in(all_releases, x[2] * x[3] >= 1 || x[1] * count == 0,
                  "needs an image with pixels to avoid a crash");
  require_elements_below(site, 2, x[0], "needs indices into a batch of {}");
  site.set_output(0, site.dtype(0), {count, x[1], height, width});
}

void roi_align(Site& site) {
  choice(site, "mode", {"avg", "max"});
  const std::int64_t height = positive_integer(site, "output_height", 1);
  set_regions(site, height, positive_integer(site, "output_width", 1));
}

void crop_and_resize(Site& site) {
  const Elements size = listed(site, 3, 2, "crop_size");
  site.require(size[0] >= 1 && size[1] >= 1, "needs a positive crop_size");
  set_regions(site, size[0], size[1]);
}

void max_roi_pool(Site& site) {
  const auto size = axis_list(site, "pooled_shape", 2, 1);
  if (size.empty()) site.fail("needs a pooled_shape");
  const Shape x = site.shape(0, 4);
  const Shape regions = site.shape(1, 2);
  site.require(regions[1] == 5, "needs a batch index and 4 coordinates for each region");
  site.require(x[0] >= 1 || regions[0] == 0, "needs an image for its regions");
  site.set_output(0, {regions[0], x[1], size[0], size[1]});
}

/// The most boxes that may be kept of one class in one image.
Expr most_kept(Site& site, Expr boxes) {
  if (!site.has_input(2)) return 0;
  if (!site.has_elements(2) || site.elements(2).empty()) return boxes;
  const Expr limit = site.elements(2).front();
  // Exporters write "no limit" as a huge number, which would only clutter the bound.
  const bool is_huge = limit.value() >= std::numeric_limits<std::int32_t>::max();
  if (!limit.known() || is_huge || sym::depends_on_contents(limit)) return boxes;
  return sym::min(boxes, sym::max(limit, 0));
}

void non_max_suppression(Site& site) {
  const Shape boxes = site.shape(0, 3);
  const Shape scores = site.shape(1, 3);
  site.require(boxes[2] == 4, "needs 4 coordinates for each box");
  const Expr batch = site.agree(boxes[0], scores[0], "needs scores for each image");
  const Expr count = site.agree(boxes[1], scores[2], "needs a score for each box");
  const Expr lists = batch * scores[1];
  const Expr most = lists * most_kept(site, count);
  Value& selected = site.set_output(0, {most.is(0) ? most : site.data_size("kept", 0, most), 3});

  auto extras = std::make_shared<Extras>();
  for (const Expr size : {batch, scores[1], count}) {
    extras->columns.push_back({.low = 0, .high = size - 1, .attained = false, .step = {}});
  }
  selected.extras = std::move(extras);
  selected.range.low = 0;
}

void image_decoder(Site& site) {
  site.shape(0, 1);
  const auto format = choice(site, "pixel_format", {"RGB", "BGR", "Grayscale"});
  const Expr height = site.data_size("image_height", 0, Expr::unknown());
  const Expr width = site.data_size("image_width", 0, Expr::unknown());
  site.set_output(0, {height, width, format == "Grayscale" ? 1 : 3});
}

/// Channels are padded to blocks of 8 or 16, as the processor that runs the model prefers.
void reorder_input(Site& site) {
  set_type(site, 0, site.dtype(0));
  Shape x = site.shape(0, 2, max_rank);
  if (site.flag("channels_last")) x = channels_first(x);
  site.require(sym::divisible(x[1], 4), "needs a multiple of 4 channels");
  const bool is_padded = !sym::proves(sym::divisible(x[1], 16));
  if (is_padded) x[1] = Expr::unknown();
  site.set_output(0, x);
  if (is_padded) site.give_up("pads its channels to a block size that depends on the processor");
}

void reorder_output(Site& site) {
  set_type(site, 0, site.dtype(0));
  Shape x = site.shape(0, 2, max_rank);
  const std::int64_t channels = positive_integer(site, "channels");
  site.require(x[1] >= channels, "needs at least {} channels", channels);
  x[1] = channels;
  site.set_output(0, site.flag("channels_last") ? channels_last(x) : x);
}

}  // namespace

void add_vision_rules(OperatorTable& table) {
  table.add(domain::onnx, "AffineGrid", affine_grid, no_products, sizes_from(1));
  table.add(domain::onnx, "GridSample", grid_sample, no_products, no_traits);
  table.add(domain::onnx, "ImageDecoder", image_decoder, no_products, sizes_from(0));
  table.add(domain::onnx, "MaxRoiPool", max_roi_pool, no_products, no_traits);
  table.add(domain::onnx, "NonMaxSuppression", non_max_suppression, no_products,
            sizes_from(0, 1, 2, 3, 4));
  table.add(domain::onnx, "RoiAlign", roi_align, no_products, no_traits);
  table.add(domain::microsoft, "CropAndResize", crop_and_resize, no_products, sizes_from(3));
  table.add(domain::microsoft, "GridSample", grid_sample, no_products, no_traits);
  table.add(nchwc_domain, "ReorderInput", reorder_input, no_products, no_traits);
  table.add(nchwc_domain, "ReorderOutput", reorder_output, no_products, no_traits);
}

}  // namespace dimwise::infer::network
