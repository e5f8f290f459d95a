// What ONNX Runtime's CPU kernels take while they run, besides their outputs.
#pragma once

#include "infer/operators.hpp"

namespace dimwise::infer::workspace {

template <int Count, Buffer::Source From = Buffer::Source::arena>
Buffers like_output(const InferredNode& node, Releases /*releases*/) {
  return Buffers(Count, {.shape = node.output_shape(), .source = From});
}

/// An operator without a kernel runs as its defining graph, whose values come and go as others do.
template <int Count>
inline constexpr Workspace of_defining_graph = like_output<Count, Buffer::Source::graph>;

/// Such as a list of offsets, or a hash table.
template <int Input, int BytesEach>
Buffers per_element(const InferredNode& node, Releases /*releases*/) {
  return {{node.shape(Input), 8 * BytesEach, Buffer::Source::heap}};
}

/// An offset for each tuple in input 1.
Buffers index_tuples(const InferredNode& node, Releases releases);
/// A copy of the outputs for the bias, if there is one.
Buffers biased_activation(const InferredNode& node, Releases releases);
/// Sum and its kin fold their inputs in pairs.
Buffers partial_results(const InferredNode& node, Releases releases);
/// Softmax and its kin move their axis to the end, and back.
Buffers axis_moved_last(const InferredNode& node, Releases releases);
Buffers masked_operands(const InferredNode& node, Releases releases);
Buffers expanded_runs(const InferredNode& node, Releases releases);
Buffers coordinates(const InferredNode& node, Releases releases);
Buffers resampling(const InferredNode& node, Releases releases);

Buffers matrix_list(const InferredNode& node, Releases releases);
Buffers quantized_input(const InferredNode& node, Releases releases);
Buffers float_weights(const InferredNode& node, Releases releases);
Buffers unpacked_weights(const InferredNode& node, Releases releases);
Buffers gates(const InferredNode& node, Releases releases);

/// The input of one group of one image, with a column for each position of the window.
Buffers unfolded_input(const InferredNode& node, Releases releases);
Buffers unfolded_unless_float(const InferredNode& node, Releases releases);
Buffers unfolded_output(const InferredNode& node, Releases releases);
Buffers quantized_windows(const InferredNode& node, Releases releases);
/// The same, given an output with its channels first.
Buffers quantized_windows(const Shape& output, const Shape& weights, DType weight_type);

}  // namespace dimwise::infer::workspace
