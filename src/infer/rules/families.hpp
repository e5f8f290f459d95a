// How each operator treats the axes of its inputs, which decides where a batch can lie.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/model.hpp"
#include "infer/inference.hpp"
#include "infer/traits.hpp"

namespace dimwise::infer {

enum class Family : std::uint8_t {
  unknown,
  elementwise,  ///< broadcasts its data inputs
  cast_like,
  quantize,
  leading,  ///< works on the last `axis` axes
  fixed,    ///< has a batch axis of its own: see `Kinship::layout`
  whole,    ///< each element of the result may depend on all of the input
  sized_by_contents,
  measure,  ///< reads only the shape
  fill,
  eye,
  window,
  range,
  reshape,
  flatten,
  squeeze,
  unsqueeze,
  transpose,
  expand,
  tile,
  resize,
  pad,
  slice,
  split,
  concat,
  along_axis,  ///< combines the elements of one axis
  from_axis,   ///< combines those of all axes from one on
  reduce,
  arg_reduce,
  one_hot,
  gather,
  gather_elements,
  gather_nd,
  scatter_nd,
  matmul,
  gemm,
  einsum,
  items,  ///< puts tensors into a sequence, or takes them out
  to_items,
  from_items,
  branch,
  loop,
  scan,
  for_each_item,
};

inline bool is_reshape(Family family) {
  return family >= Family::reshape && family <= Family::unsqueeze;
}

/// What sets an operator apart within its family.
enum class Habit : std::uint8_t {
  none,
  adds,
  multiplies,
  keeps_first_shape,  ///< its first input is not broadcast
  takes_axis_as_input,
  has_channel_weights,
  pools,
  averages,  ///< and pools
  samples_at_coordinates,
  lists_axes,  ///< in the attribute `axes`
  makes_a_grid,
  unpools,
  dequantizes,
  inserts,
  erases,
  picks,
};

struct Kinship {
  /// Apart by spaces, as `full_name` gives them but with "ms.", "ml." and "nchwc." for domains.
  std::string_view names;
  Family family = Family::unknown;
  /// The inputs that it works on. The others are parameters.
  InputSet data = inputs_at(0);
  /// The default of the attribute.
  int axis = 0;
  /// A character for each input, ">" and one for each output. A digit is the batch's axis, and "-"
  /// an input that serves all samples. Some inputs have a batch on axis 0 only at some ranks: "b"
  /// at that of the first input and "m" at 4, both of which may broadcast it, and "p" from 2 on.
  /// "t" has a row for each token of the first input, "d" only gives sizes, and "!" must be absent.
  std::string_view layout = {};
  Habit habit = Habit::none;

  [[nodiscard]] bool is_data(std::size_t input) const {
    return data.has(input < 32 ? input : 30 + (input % 2));
  }
};

/// By OperatorId. Never null. An operator with a rule among the options is a stranger.
std::vector<const Kinship*> kinships_of(const graph::Model& model, const Options& options = {});

}  // namespace dimwise::infer
