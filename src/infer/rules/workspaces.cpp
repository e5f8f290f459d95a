#include "infer/rules/workspaces.hpp"

namespace dimwise::infer::workspace {
namespace {

using enum Buffer::Source;

constexpr int pointer_bits = 64;

Shape leading(const Shape& shape, int dropped) {
  return shape.slice(0, std::max(shape.rank() - dropped, 0));
}

Shape trailing(const Shape& shape, int dropped) {
  return shape.slice(std::min(dropped, shape.rank()), shape.rank());
}

}  // namespace

Buffers index_tuples(const InferredNode& node, Releases /*releases*/) {
  return {{leading(node.shape(1), 1), pointer_bits, heap}};
}

Buffers biased_activation(const InferredNode& node, Releases releases) {
  return node.has_input(1) ? like_output<1>(node, releases) : Buffers{};
}

Buffers partial_results(const InferredNode& node, Releases /*releases*/) {
  return Buffers(std::clamp<std::size_t>(node.node().inputs.count, 2, 4) - 2,
                 {node.output_shape()});
}

Buffers axis_moved_last(const InferredNode& node, Releases releases) {
  const std::int64_t axis = node.integer("axis", -1);
  const bool is_last = axis == -1 || axis == node.shape(0).rank() - 1;
  return is_last || node.op().opset < 13 ? Buffers{} : like_output<2>(node, releases);
}

// Where masks each choice apart, and merges the two.
Buffers masked_operands(const InferredNode& node, Releases /*releases*/) {
  const Shape output = node.output_shape();
  Buffers buffers;
  for (const std::size_t choice : {1, 2}) {
    buffers.push_back({node.shape(choice).count().is(1) ? node.shape(0) : output});
  }
  return buffers;
}

// Expand keeps an offset for each run of elements that it copies as one.
Buffers expanded_runs(const InferredNode& node, Releases /*releases*/) {
  const Shape input = node.shape(0);
  const Shape output = node.output_shape();
  int kept = 0;
  while (kept < input.rank() && input.at(-1 - kept).is(output.at(-1 - kept))) ++kept;
  return {{leading(input, kept), pointer_bits, heap}};
}

Buffers coordinates(const InferredNode& node, Releases /*releases*/) {
  return {{node.output_shape(), pointer_bits, heap}};
}

// With antialiasing, the last axis is resized first. A cubic caches a term for each pixel.
Buffers resampling(const InferredNode& node, Releases /*releases*/) {
  constexpr int cache_entry_bits = 8 * 48;
  const Shape output = node.output_shape();
  if (node.integer("antialias") != 0) return {{leading(node.shape(0), 1).times({output.at(-1)})}};
  if (node.text("mode") != "cubic" || output.rank() < 2) return {};
  return {{{output.at(-2), output.at(-1)}, cache_entry_bits, heap}};
}

// Each product of a batch has three offsets, and a record of 64 bytes.
Buffers matrix_list(const InferredNode& node, Releases /*releases*/) {
  if (node.shape(1).rank() <= 2) return {};
  return {{leading(node.output_shape(), 2), 11 * pointer_bits, heap}};
}

Buffers quantized_input(const InferredNode& node, Releases /*releases*/) {
  return {{node.shape(0), 8}};
}

Buffers float_weights(const InferredNode& node, Releases /*releases*/) {
  return {{{node.shape(0).at(-1), node.output_shape().at(-1)}}};
}

// At accuracy level 4 the input becomes bytes, with a scale and a sum for each block. Otherwise
// only 4 bits have a kernel of their own, and other weights become floats in every run.
Buffers unpacked_weights(const InferredNode& node, Releases releases) {
  constexpr int group_indices = 4;
  const std::int64_t bits = node.integer("bits", 4);
  const bool is_integer = node.integer("accuracy_level") == 4 && bits != 2;
  const bool is_plain =
      !node.has_input(group_indices) && (!node.has_input(3) || node.input(3).dtype == DType::uint8);
  const bool has_kernel = is_plain && (is_integer || bits == 4);
  Buffers buffers = has_kernel ? Buffers{} : float_weights(node, releases);
  if (is_integer) buffers.push_back({node.shape(0), 12});
  if (node.input(0).dtype == DType::float16) {
    buffers.insert(buffers.end(), {{node.shape(0)}, {node.output_shape()}});
  }
  return buffers;
}

// Each direction has its gates for all steps at once, and one reverses its input and its output.
Buffers gates(const InferredNode& node, Releases /*releases*/) {
  const Shape x = node.shape(0);
  const Shape steps{x.at(0), x.at(1)};
  const bool is_quantized = !is_floating(node.input(1).dtype);
  const Shape recurrence = node.shape(2);
  Buffers buffers(recurrence.at(0).is(1) ? 1 : 2,
                  {steps.times({recurrence.at(is_quantized ? 2 : 1)})});
  const bool is_forward = node.text("direction").empty() || node.text("direction") == "forward";
  if (!is_forward || is_quantized) buffers.push_back({x});
  buffers.push_back({steps.times({recurrence.at(is_quantized ? 1 : 2)})});
  return buffers;
}

Buffers unfolded_input(const InferredNode& node, Releases /*releases*/) {
  return {{trailing(node.shape(1), 1).times(trailing(node.output_shape(), 2)),
           dtype_bits(node.input(0).dtype)}};
}

// Floats in up to three dimensions are unfolded a few columns at a time.
Buffers unfolded_unless_float(const InferredNode& node, Releases releases) {
  const bool is_whole = node.input(0).dtype == DType::float64 || node.shape(0).rank() > 5;
  return is_whole ? unfolded_input(node, releases) : Buffers{};
}

Buffers unfolded_output(const InferredNode& node, Releases /*releases*/) {
  return {{trailing(node.shape(1), 1).times(trailing(node.shape(0), 2))}};
}

Buffers quantized_windows(const InferredNode& node, Releases /*releases*/) {
  Shape output = node.output_shape();
  if (node.integer("channels_last") != 0 && output.rank() > 2) {
    std::rotate(output.begin() + 1, output.end() - 1, output.end());
  }
  return quantized_windows(output, node.shape(3), node.input(3).dtype);
}

// Signed weights on enough channels are read through a pointer for each element of each window of
// the batch. Other kernels go image by image, and sum into 32 bits.
Buffers quantized_windows(const Shape& output, const Shape& weights, DType weight_type) {
  const Shape window = trailing(weights, 2);
  const Shape windows = window.times(trailing(output, 2));
  const std::int64_t channels = weights.at(1).value().value_or(1);
  const bool is_pointwise = window.count().is(1);
  Buffers buffers{{trailing(output, 1), 32}};
  if (is_pointwise) return buffers;
  buffers.push_back(channels == 1 ? Buffer{windows, pointer_bits}
                                  : Buffer{windows.times({channels}), 8});
  const std::int64_t filters = weights.at(0).value().value_or(0);
  const bool is_aligned = channels == 1 ? filters % 16 == 0 : channels % 4 == 0 && filters >= 8;
  if (weight_type == DType::int8 && is_aligned) {
    buffers.push_back({windows.times({output.at(0)}), pointer_bits});
  }
  return buffers;
}

}  // namespace dimwise::infer::workspace
