// Convolutions: plain, quantized, fused, transposed and deformable, and Col2Im.
#include <algorithm>

#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"
#include "infer/rules/network/window.hpp"
#include "infer/rules/workspaces.hpp"

namespace dimwise::infer::network {
namespace {

/// The input as [batch, channels, spatial...] and the weights as [filters, channels, kernel...].
struct Operands {
  Shape x;
  Shape weights;
};

/// Either operand, or `kernel_shape`, settles the rank of both.
Operands read_operands(Site& site, int weights) {
  const int stated = static_cast<int>(site.integers("kernel_shape").size());
  const int ranked = site.has_rank(0) ? 0 : weights;
  const int rank =
      site.has_rank(ranked) || stated == 0 ? site.shape(ranked, 3, max_rank).rank() : stated + 2;
  return {site.shape(0, rank), site.shape(weights, rank)};
}

Window read_window(Site& site, const Shape& weights) {
  Shape kernel = weights.slice(2, weights.rank());
  const auto stated = axis_list(site, "kernel_shape", kernel.rank(), 1);
  for (std::size_t i = 0; i < stated.size(); ++i) {
    kernel[i] = site.agree(stated[i], kernel[i], "needs weights that match kernel_shape");
  }
  Window window(site, std::move(kernel));
  if (window.auto_pad() != AutoPad::none && !window.pads().empty()) {
    site.fail("needs either auto_pad or pads, not both");
  }
  return window;
}

void require_groups(Site& site, const Operands& in) {
  const std::int64_t groups = positive_integer(site, "group", 1);
  const Expr channels = in.weights[1] * groups;
  site.require(in.x[1] == channels, "needs {} input channels to match its weights", channels);
  site.caution_in(release_1_24, channels >= 1, "needs at least one channel");
  if (groups == 1) return;
  site.require(sym::divisible(in.weights[0], groups), "needs its filters to split into {} groups",
               groups);
}

Shape slide(Site& site, const Operands& in) {
  const Window window = read_window(site, in.weights);
  // ONNX Runtime does not check this, and crashes or not as the other sizes have it.
  site.caution(window.is_filled(), "needs a kernel that is not empty");
  const bool keeps_size = window.auto_pad() == AutoPad::same;
  site.require_for_kernel(!keeps_size || !window.is_dilated(),
                          "needs explicit pads, not auto_pad SAME, to use dilations");
  Shape result{in.x[0], in.weights[0]};
  for (int axis = 2; axis < in.x.rank(); ++axis) {
    const WindowAxis along = window.axis(axis - 2);
    if (keeps_size) {
      site.require_for_kernel(in.x[axis] >= 1, "needs axis {} not to be empty", axis);
      result.push_back(sym::ceil_div(in.x[axis], along.stride));
    } else {
      result.push_back(fitting_positions(site, along, in.x[axis], axis));
    }
  }
  return result;
}

/// ONNX Runtime 1.24 reads a bias of any shape as a vector.
void require_bias(Site& site, int i, Expr filters) {
  if (!site.has_rank(i)) return;
  const Shape& bias = site.shape(i);
  site.require(bias.count() == filters, "needs a bias of {} elements", filters);
  site.caution_in(release_1_32, bias.rank() == 1, "needs its bias to be a vector");
}

Shape convolve(Site& site, const Operands& in, int bias) {
  require_groups(site, in);
  require_bias(site, bias, in.weights[0]);
  return slide(site, in);
}

void conv(Site& site) { site.set_output(0, convolve(site, read_operands(site, 1), 2)); }

/// The fused forms may add a fourth input to the result.
void set_fused_output(Site& site, const Shape& result) {
  if (site.has_rank(3)) {
    const Shape& addend = site.shape(3);
    Cond same = addend.rank() == result.rank();
    for (int i = 0; i < std::min(addend.rank(), result.rank()); ++i) {
      same = same && addend[i] == result[i];
    }
    site.require(same || result.count() == 0, "needs the tensor that it adds to have shape {}",
                 result);
  }
  site.set_output(0, result);
}

void fused_conv(Site& site) {
  set_type(site, 0, site.dtype(0));
  set_fused_output(site, convolve(site, read_operands(site, 1), 2));
}

void nhwc_conv(Site& site) {
  set_type(site, 0, site.dtype(0));
  Operands in = read_operands(site, 1);
  in.x = channels_first(in.x);
  // NhwcFusedConv keeps Conv's weights.
  if (site.op() == "NhwcConv") in.weights = channels_first(in.weights);
  set_fused_output(site, channels_last(convolve(site, in, 2)));
}

/// Channels are padded to a block size that depends on the processor that optimized the model.
void nchwc_conv(Site& site) {
  set_type(site, 0, site.dtype(0));
  set_fused_output(site, slide(site, {site.shape(0, 4), site.shape(1, 4)}));
  site.incomplete("lays out its channels for one kind of processor");
}

void conv_integer(Site& site) {
  const Operands in = read_operands(site, 1);
  require_groups(site, in);
  require_per_tensor(site, {2});
  require_per_channel(site, {3}, in.weights[0]);
  if (site.has_rank(3)) {
    require_implemented(site, is_single(site.shape(3)), "one zero point for all its weights");
  }
  site.set_output(0, slide(site, in));
}

void qlinear_conv(Site& site) {
  set_type(site, 0, site.dtype(7));
  const bool is_last = site.flag("channels_last");
  Operands in = read_operands(site, 3);
  if (is_last) in.x = channels_first(in.x);
  require_per_tensor(site, {1, 2, 6, 7});
  require_per_channel(site, {4, 5}, in.weights[0]);
  const Shape result = convolve(site, in, 8);
  site.set_output(0, is_last ? channels_last(result) : result);
}

/// `target` is the size that `output_shape` asks for, if it does.
Expr transposed_size(Site& site, const WindowAxis& along, AutoPad auto_pad, Expr size, Expr extra,
                     Expr target) {
  if (target.known()) {
    site.require_for_kernel(size >= 1, "needs spatial axes that are not empty");
    const Expr extent = along.extent();
    site.caution_in(release_1_32, target < size * along.stride + extent,
                    "needs an input that reaches its output_shape");
    return target;
  }
  site.caution_in(release_1_24, size >= 1, "needs spatial axes that are not empty");
  const Expr last_start = (size - 1) * along.stride;
  const Expr full = last_start + along.extent() + extra;
  Expr result = full - along.padding();
  if (auto_pad == AutoPad::same) result = size * along.stride;
  if (auto_pad == AutoPad::same && site.has(quirk::transposed_conv_falls_short_of_same)) {
    result = sym::min(full, size * along.stride);
    site.differs_from_specification(full < size * along.stride,
                                    "yields less than size times stride under auto_pad SAME");
  }
  site.caution_in(release_1_32, extra < along.stride, "needs output_padding below the stride");
  site.require(result >= 1, "needs an input that its pads do not crop to nothing");
  return result;
}

void conv_transpose(Site& site) {
  const auto [x, weights] = read_operands(site, 1);
  const std::int64_t groups = positive_integer(site, "group", 1);
  site.require(x[1] == weights[0], "needs {} input channels to match its weights", weights[0]);
  site.require(sym::divisible(weights[0], groups), "needs its channels to split into {} groups",
               groups);
  Shape result{x[0], weights[1] * groups};
  require_bias(site, 2, result[1]);

  const Window window = read_window(site, weights);
  site.require(window.is_filled(), "needs a kernel that is not empty");
  const auto extra = axis_list(site, "output_padding", window.rank(), 0);
  auto target = site.integers("output_shape");
  // ONNX Runtime also takes a whole shape here, and ignores its batch and channels.
  target = std::ssize(target) == x.rank() ? target.subspan(2)
                                          : axis_list(site, "output_shape", window.rank(), 1);
  for (int i = 0; i < window.rank(); ++i) {
    const WindowAxis along = window.axis(i);
    site.refuse(!extra.empty() && proves(extra[i] >= max(along.stride, along.dilation)),
                "needs an output_padding below its stride or its dilation");
    if (!extra.empty() && extra[i] > 0)
      site.caution_in(release_1_32, x[i + 2] >= 1, "needs axis {} not to be empty", i + 2);
    if (!target.empty() && target[i] < 1) site.fail("needs a positive output_shape");
    result.push_back(transposed_size(site, along, window.auto_pad(), x[i + 2],
                                     extra.empty() ? 0 : extra[i],
                                     target.empty() ? Expr::unknown() : target[i]));
  }
  site.set_output(0, result);
}

void deform_conv(Site& site) {
  const Operands in = read_operands(site, 1);
  require_groups(site, in);
  require_optional_shape(site, 3, {in.weights[0]}, "the bias");
  const std::int64_t offset_groups = positive_integer(site, "offset_group", 1);
  site.require(sym::divisible(in.x[1], offset_groups),
               "needs its channels to split into {} offset groups", offset_groups);
  site.require_for_kernel(in.x[1] >= 1 && in.weights[0] >= 1,
                          "needs at least one channel and one filter");

  const Window window = read_window(site, in.weights);
  site.require(window.is_filled(), "needs a kernel that is not empty");
  require_implemented(site, window.rank() == 2, "two spatial axes");
  Shape result{in.x[0], in.weights[0]};
  Expr taps = offset_groups;
  for (int axis = 2; axis < in.x.rank(); ++axis) {
    const WindowAxis along = window.axis(axis - 2);
    result.push_back(truncated_positions(site, along.travel(in.x[axis]), along.stride, axis));
    taps *= along.kernel;
  }
  site.require_for_kernel(in.x.count() >= 1 || result.count() == 0,
                          "needs an image that is not empty");
  Shape per_tap = result;
  per_tap[1] = taps;
  require_optional_shape(site, 4, per_tap, "the mask");
  per_tap[1] = taps * window.rank();
  site.require_shape(2, per_tap, "the offsets");
  site.set_output(0, result);
}

void col2im(Site& site) {
  const Shape columns = site.shape(0, 3);
  site.shape(1, 1, 1);
  const Elements image = site.elements(1);
  const int rank = static_cast<int>(image.size());
  if (rank < 1 || rank > max_rank - 2) site.fail("needs 1 to {} image sizes", max_rank - 2);
  const Elements block = listed(site, 2, rank, "block_shape");
  const Shape kernel(block.begin(), block.end());
  const Window window(site, kernel);
  site.require(window.is_filled(), "needs positive block sizes");

  const Cond has_whole_blocks = columns[1] >= 1 && sym::divisible(columns[1], kernel.count());
  site.require(has_whole_blocks, "needs axis 1 to hold whole blocks of {} elements",
               kernel.count());
  Shape result{columns[0], sym::floor_div(columns[1], kernel.count())};
  Expr blocks = 1;
  for (int i = 0; i < rank; ++i) {
    site.require(image[i] >= 1, "needs positive image sizes");
    blocks *= fitting_positions(site, window.axis(i), image[i], i + 2);
    result.push_back(image[i]);
  }
  site.require(columns[2] == blocks, "needs axis 2 to hold the image's {} blocks", blocks);
  site.set_output(0, result);
}

Shape from_axis(const Shape& shape, int first) {
  return first < shape.rank() ? shape.slice(first, shape.rank()) : Shape::unknown(1);
}

// Each position of `walked` meets one filter. The scratch space unfolds one group of one image.
Products sliding_products(const Shape& walked, const Shape& other, const Shape& weights,
                          bool is_channels_last) {
  const Shape filter = from_axis(weights, 1);
  const auto positions = [&](const Shape& shape) {
    return is_channels_last && shape.rank() >= 3 ? shape.slice(1, shape.rank() - 1)
                                                 : from_axis(shape, 2);
  };
  Products products{{walked.times(filter)}};
  const bool is_pointwise =
      from_axis(weights, 2).count().is(1) && positions(walked).is(positions(other));
  if (!is_pointwise) products.scratch = filter.times(positions(walked));
  return products;
}

template <int Weights, bool IsChannelsLast>
Products conv_products(const InferredNode& node) {
  return sliding_products(node.output_shape(), node.shape(0), node.shape(Weights),
                          IsChannelsLast || node.integer("channels_last") == 1);
}

template <int Weights, bool IsChannelsLast = false>
constexpr OperatorCost conv_cost{conv_products<Weights, IsChannelsLast>, inputs_at(Weights)};

Products transposed_products(const InferredNode& node) {
  return sliding_products(node.shape(0), node.output_shape(), node.shape(1), false);
}

/// Under SAME the kernel and the specification give size times stride, but onnx adds the output's
/// padding. And it may pass over an output's shape that is given.
InputList misread_padding(const InferredNode& node) {
  const bool is_same = node.text("auto_pad").starts_with("SAME");
  const graph::Attribute* const padding = node.attribute("output_padding");
  const bool is_padded =
      padding != nullptr && padding->kind == graph::AttributeKind::integers &&
      std::ranges::any_of(graph::Model::view(node.model().integers, padding->list),
                          [](auto one) { return one != 0; });
  if (node.attribute("output_shape") == nullptr)
    return only_if(is_same && is_padded && node.shows_its_sizes(), 0);
  bool shrinks = false;
  for (int axis = 2; axis < node.shape(0).rank(); ++axis)
    shrinks |= sym::proves(node.output_shape().at(axis) < node.shape(0)[axis]);
  const bool is_misread =
      is_same || shrinks || node.text("auto_pad") == "VALID" || node.op().opset < 11;
  return only_if(is_misread && node.shows_its_sizes(), 0);
}

}  // namespace

void add_convolution_rules(OperatorTable& table) {
  table.add(domain::onnx, "Col2Im", col2im, no_products, sizes_from(1, 2));
  table.add(domain::onnx, "Conv", conv, conv_cost<1>.with(workspace::unfolded_unless_float),
            is_total | slides_a_window | reads_weights_as_stored);
  table.add(domain::onnx, "ConvInteger", conv_integer, conv_cost<1>.with(workspace::unfolded_input),
            slides_a_window | reads_weights_as_stored);
  table.add(domain::onnx, "ConvTranspose", conv_transpose,
            OperatorCost{transposed_products, inputs_at(1)}.with(workspace::unfolded_output),
            slides_a_window, misread_padding);
  table.add(domain::onnx, "DeformConv", deform_conv, conv_cost<1>.with(workspace::unfolded_input),
            slides_a_window | reads_weights_as_stored);
  table.add(domain::onnx, "QLinearConv", qlinear_conv,
            conv_cost<3>.with(workspace::quantized_windows), slides_a_window);
  table.add(domain::microsoft, "FusedConv", fused_conv, conv_cost<1>,
            slides_a_window | reads_weights_as_stored);
  table.add(domain::microsoft, {"NhwcConv", "NhwcFusedConv"}, nhwc_conv, conv_cost<1, true>,
            no_traits);
  table.add(domain::microsoft, "QLinearConv", qlinear_conv,
            conv_cost<3>.with(workspace::quantized_windows), no_traits);
  table.add(nchwc_domain, "Conv", nchwc_conv, conv_cost<1>, no_traits);
}

}  // namespace dimwise::infer::network
