// The operators that ONNX Runtime's optimizer joins into one kernel. A fusion that is left out here
// only makes the stated memory larger, as its inner values still count.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "infer/runtime.hpp"

namespace dimwise::infer::fusion {

/// What the later nodes of a chain may read, besides its values and what its first node reads.
enum class Extra : std::uint8_t { weights, scalars, per_channel, scaled_input, anything };

struct Fusion {
  /// Operators, each of which reads the one before. A word may list several, as "Mul Div".
  std::array<std::string_view, 9> chain;
  /// The operator of a new node; or empty, if the first one takes over.
  std::string_view result;
  Extra extra = Extra::weights;
  bool rewrites_weights = false;
  bool copies_output = false;
  Releases releases = all_releases;

  [[nodiscard]] std::size_t length() const { return std::ranges::find(chain, "") - chain.begin(); }
};

inline constexpr std::string_view activations = "Relu LeakyRelu Sigmoid HardSigmoid Tanh Clip";

inline constexpr auto fusions = std::to_array<Fusion>({
    {{"Conv", "BatchNormalization"}, "", Extra::weights, true},
    {{"Conv", "Add Mul"}, "", Extra::per_channel, true},
    {{"Conv", activations}, "FusedConv"},
    {{"Conv", "HardSwish"},
     "FusedConv",
     Extra::weights,
     false,
     false,
     quirk::smooth_activations_keep_blocks},
    {{"Gemm", activations}, "FusedGemm"},
    {{"MatMul", "Mul Div"}, "MatMul", Extra::scalars},
    {{"MatMulInteger", "Cast", "Mul"}, "MatMulIntegerToFloat", Extra::anything},
    {{"MatMulIntegerToFloat", "Add"}, "BiasedMatMul"},
    {{"Div", "Erf", "Add", "Mul", "Mul"}, "Gelu"},
    {{"Div", "Erf", "Add", "Mul"}, "Gelu", Extra::scaled_input},
    {{"Pow", "Mul", "Add", "Mul", "Tanh", "Add", "Mul", "Mul"}, "Gelu"},
    {{"Pow", "Mul", "Add", "Mul", "Tanh", "Add", "Mul"}, "Gelu", Extra::scaled_input},
    {{"Mul", "Mul", "Mul", "Add", "Mul", "Tanh", "Add", "Mul", "Mul"}, "Gelu"},
    {{"Add", "Gelu"}, "BiasGelu", Extra::weights, false, true},
    {{"Mul", "Sigmoid", "Mul"}, "QuickGelu"},
    {{"Sigmoid", "Mul"}, "QuickGelu"},
    {{"ReduceMean", "Sub", "Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add"}, "LayerNorm"},
    {{"Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Mul"}, "LayerNorm"},
});

/// These run on 8-bit integers, between a DequantizeLinear and a QuantizeLinear.
inline constexpr std::string_view quantizable =
    "Conv MatMul Gemm Add Mul Concat Sigmoid LeakyRelu Softmax AveragePool GlobalAveragePool "
    "MaxPool Reshape Transpose Gather Squeeze Unsqueeze Flatten Slice Expand Tile";

}  // namespace dimwise::infer::fusion
