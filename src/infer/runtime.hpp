// The runtimes that an analysis can answer for, and where they depart from the standard.
#pragma once

#include <cstdint>
#include <string>

#include "dimwise/model/runtime.hpp"

namespace dimwise::infer {

/// Some releases of ONNX Runtime. A quirk is the releases that have it.
struct Releases {
  std::uint8_t bits = 0;

  [[nodiscard]] constexpr bool meets(Releases other) const { return (bits & other.bits) != 0; }
  friend constexpr Releases operator&(Releases a, Releases b) {
    return {static_cast<std::uint8_t>(a.bits & b.bits)};
  }
  friend constexpr Releases operator|(Releases a, Releases b) {
    return {static_cast<std::uint8_t>(a.bits | b.bits)};
  }
  [[nodiscard]] constexpr Releases without(Releases other) const {
    return {static_cast<std::uint8_t>(bits & ~other.bits)};
  }
};

inline constexpr Releases release_1_24{1U << 0U};
inline constexpr Releases release_1_32{1U << 1U};
inline constexpr Releases all_releases = release_1_24 | release_1_32;

/// None for the standard.
Releases releases_of(Runtime runtime);
/// The one whose memory is modelled: the runtime's own, or else the newest.
Releases modelled_release(Runtime runtime);
/// "ONNX Runtime 1.24"; without a number for all of them.
std::string describe(Releases releases);

namespace quirk {

// The kernel takes what the standard does not.
inline constexpr Releases concat_skips_empty_inputs = all_releases;
inline constexpr Releases prelu_broadcasts_its_input = all_releases;
inline constexpr Releases gemm_takes_a_vector = all_releases;
inline constexpr Releases loss_takes_fewer_labels = all_releases;
inline constexpr Releases pool_window_may_overhang = all_releases;
inline constexpr Releases top_k_takes_zero = all_releases;
inline constexpr Releases stft_takes_a_matrix = all_releases;
inline constexpr Releases reshape_infers_beside_zero = release_1_32;

// The kernel refuses what the standard takes.
inline constexpr Releases reflects_only_once = all_releases;
inline constexpr Releases wraps_only_once = release_1_24;  ///< and then reads past its input
inline constexpr Releases window_must_fit = all_releases;
inline constexpr Releases truths_have_no_empty_reduction = all_releases;
inline constexpr Releases one_hot_needs_a_class = all_releases;

// The kernel gives another shape.
inline constexpr Releases squeeze_drops_all_for_no_axes = all_releases;
inline constexpr Releases nonzero_takes_a_scalar_for_a_list = all_releases;
inline constexpr Releases slice_ends_openly_backward = all_releases;
inline constexpr Releases transposed_conv_falls_short_of_same = all_releases;
inline constexpr Releases pool_ignores_dilations_for_same = all_releases;
inline constexpr Releases pool_rounds_up_valid = all_releases;
inline constexpr Releases pool_drops_padded_windows_early = all_releases;  ///< before opset 22
inline constexpr Releases resize_rounds_to_float32 = all_releases;
inline constexpr Releases resize_skips_negative_axes = all_releases;
inline constexpr Releases resize_misplaces_negative_axes = release_1_24;
inline constexpr Releases dft_takes_a_matrix_for_real = release_1_24;
inline constexpr Releases reduction_misreads_axes_if_empty = release_1_24;
inline constexpr Releases resize_ignores_roi_for_sizes = all_releases;
inline constexpr Releases split_drops_the_axis_of_pieces = all_releases;

// How a node is run.
inline constexpr Releases sizes_stacks_on_loading = all_releases;
inline constexpr Releases smooth_activations_keep_blocks = release_1_32;
inline constexpr Releases grouped_attention_keeps_all_scores = release_1_24;
inline constexpr Releases attention_has_a_kernel = all_releases;
inline constexpr Releases attention_is_a_function_from_opset_25 = release_1_32;

}  // namespace quirk
}  // namespace dimwise::infer
