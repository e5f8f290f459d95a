// What the parts after inference need to know of an operator, besides its shapes and its cost.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

namespace dimwise::infer {

/// Some of a node's first 32 inputs.
struct InputSet {
  std::uint32_t bits = 0;

  [[nodiscard]] constexpr bool has(std::size_t input) const {
    return input < 32 && ((bits >> input) & 1U) != 0;
  }
};

constexpr InputSet inputs_at(std::same_as<int> auto... inputs) { return {((1U << inputs) | ...)}; }

struct Traits {
  std::uint32_t flags;
  /// The inputs whose elements, and not only their shapes, may decide the shape of an output.
  InputSet sizes = {};

  [[nodiscard]] constexpr bool has_any(Traits wanted) const { return (flags & wanted.flags) != 0; }
  friend constexpr Traits operator|(Traits a, Traits b) {
    return {a.flags | b.flags, {a.sizes.bits | b.sizes.bits}};
  }
};

inline constexpr Traits no_traits{0};
constexpr Traits sizes_from(std::same_as<int> auto... inputs) { return {0, inputs_at(inputs...)}; }

// Where the elements of the outputs come from.
inline constexpr Traits is_random{1U << 0U};
inline constexpr Traits may_be_random{1U << 1U};   ///< as its inputs or attributes have it
inline constexpr Traits moves_elements{1U << 2U};  ///< each is one of the first input's
inline constexpr Traits casts_elements{1U << 3U};
inline constexpr Traits joins_inputs{1U << 4U};  ///< end to end, along `axis`
inline constexpr Traits picks_by_mask{1U << 5U};
inline constexpr Traits reads_only_shape{1U << 6U};
inline constexpr Traits holds_constant{1U << 7U};
inline constexpr Traits fills_shape{1U << 8U};  ///< with the attribute `value`
inline constexpr Traits is_identity{1U << 9U};
inline constexpr Traits takes_a_branch{1U << 10U};
inline constexpr Traits leaves_elements_out{1U << 28U};  ///< its rule says which it moves

// What becomes of the first input.
inline constexpr Traits keeps_axes{1U << 11U};  ///< its values, perhaps in another type
inline constexpr Traits no_op_at_same_shape{1U << 12U};
inline constexpr Traits keeps_byte_count{1U << 13U};    ///< the items of the output add up to it
inline constexpr Traits steps_through_time{1U << 29U};  ///< and a batch, in the order of `layout`

// Which elements make a run fail, beyond what the rule demands.
inline constexpr Traits is_total{1U << 14U};          ///< none
inline constexpr Traits is_total_in_data{1U << 15U};  ///< none of the first input

// Floating-point results are the nearest ones. Vector units may approximate the second kind.
inline constexpr Traits rounds_exactly{1U << 16U};
inline constexpr Traits rounds_one_exactly{1U << 17U};

// How ONNX Runtime's CPU provider treats it. Without a float16 kernel it computes in float32.
inline constexpr Traits has_half_kernel{1U << 18U};
inline constexpr Traits has_half_kernel_from_opset_12{1U << 19U};
inline constexpr Traits fuses_with_reader{1U << 20U};  ///< if it has only one
inline constexpr Traits overwrites_inputs{1U << 21U};  ///< if it has several outputs
inline constexpr Traits shares_its_input{1U << 22U};   ///< the output is a view of the first
inline constexpr Traits may_work_in_place{1U << 23U};  ///< on the first input
inline constexpr Traits is_never_folded{1U << 24U};
inline constexpr Traits slides_a_window{1U << 25U};  ///< over the axes after the second
inline constexpr Traits reads_weights_as_stored{1U << 26U};
inline constexpr Traits holds_weights{1U << 27U};  ///< in attributes that are lists or tensors

}  // namespace dimwise::infer
