#include "infer/rules/families.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace dimwise::infer {
namespace {

constexpr InputSet every_input{~0U};
constexpr InputSet first_input = inputs_at(0);

constexpr Kinship fixed(std::string_view names, std::string_view layout) {
  return {names, Family::fixed, first_input, 0, layout};
}

constexpr Kinship with(Habit habit, Kinship kinship) {
  kinship.habit = habit;
  return kinship;
}

constexpr auto kinships = std::to_array<Kinship>({
    {"Abs Acos Acosh Affine And Asin Asinh Atan Atanh BitCast BitShift BitwiseAnd BitwiseNot "
     "BitwiseOr BitwiseXor Cast Ceil Celu Cos Cosh Div Elu Equal Erf Exp Expm1 Floor Gelu Greater "
     "GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual Log "
     "Log1p Max Mean MemcpyFromHost MemcpyToHost Min Mish Mod Neg Not Or "
     "ParametricSoftplus Pow Reciprocal RegexFullMatch Relu Round Scale ScaledTanh Selu Shrink "
     "Sigmoid Sign Sin Sinh Softplus Softsign Sqrt StringConcat Sub Sum Swish Tan Tanh "
     "ThresholdedRelu Where Xor Bernoulli RandomNormalLike RandomUniformLike ml.Binarizer "
     "ml.CategoryMapper ml.LabelEncoder GeGLU SwiGLU ms.Gelu ms.QuickGelu ms.MurmurHash3",
     Family::elementwise, every_input},
    {"Clip Dropout ms.QLinearSigmoid ms.QLinearLeakyRelu ms.ScaledSiLU", Family::elementwise},
    {"ms.QLinearAdd ms.QLinearMul", Family::elementwise, inputs_at(0, 3)},
    {"ms.QLinearWhere", Family::elementwise, inputs_at(0, 1, 4)},
    with(Habit::keeps_first_shape, {"PRelu", Family::elementwise, every_input}),
    with(Habit::adds, {"Add", Family::elementwise, every_input}),
    with(Habit::multiplies, {"Mul", Family::elementwise, every_input}),
    {"CastLike", Family::cast_like},
    {"QuantizeLinear ms.QuantizeLinear", Family::quantize, first_input, 1},
    with(Habit::dequantizes,
         {"DequantizeLinear ms.DequantizeLinear", Family::quantize, first_input, 1}),

    {"ml.OneHotEncoder", Family::leading, first_input, 0},
    {"ml.ArrayFeatureExtractor ms.BiasGelu ms.FastGelu ms.GemmFastGelu ms.MatMulNBits "
     "ms.MatMulBnb4 ms.MatMulFpQ4 ms.MatMulBlockQuantizedFp4Weight "
     "ms.MatMulBlockQuantizedFp8Weight ms.CDist",
     Family::leading, first_input, 1},
    {"Det Trilu ms.Trilu ms.Inverse", Family::leading, first_input, 2},

    fixed("Col2Im Crop DFT "
          "DepthToSpace GlobalAveragePool GlobalLpPool GlobalMaxPool "
          "ImageScaler LRN QLinearConv STFT SpaceToDepth "
          "TfIdfVectorizer ml.Imputer ml.LinearRegressor ml.Normalizer ml.SVMRegressor ml.Scaler "
          "ml.TreeEnsemble ml.TreeEnsembleRegressor ml.ZipMap ms.BiasSplitGelu ms.GroupNorm "
          "ms.NhwcConv ms.NhwcMaxPool ms.QLinearConv "
          "ms.QLinearGlobalAveragePool ms.UnfoldTensor Multinomial nchwc.AveragePool "
          "nchwc.GlobalAveragePool nchwc.GlobalMaxPool nchwc.MaxPool nchwc.ReorderInput "
          "nchwc.ReorderOutput nchwc.Upsample",
          "0>0"),
    fixed("ml.LinearClassifier ml.SVMClassifier ml.TreeEnsembleClassifier", "0>00"),
    fixed("ms.MoE ms.QMoE", "0t------------t>0"),
    fixed("ms.NGramRepeatBlock", "00>0"),
    fixed("ms.GatedAdd", "000!>0"),
    fixed("ms.LinearAttentionGate ms.SkipGroupNorm", "0--0>00"),
    fixed("ms.TorchEmbedding", "-0>0"),
    with(Habit::makes_a_grid, fixed("AffineGrid", "0d>0")),
    with(Habit::unpools, fixed("MaxUnpool", "00d>0")),
    fixed("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "00>00"),
    fixed("TensorScatter", "000>0"),
    fixed("DeformConv", "0-0-0>0"),
    fixed("ms.FusedConv ms.NhwcFusedConv nchwc.Conv", "0--0>0"),
    fixed("ms.BiasAdd ms.GatedRMSNorm", "0-0>0"),
    with(Habit::has_channel_weights, fixed("BatchNormalization Conv ConvInteger ConvTranspose "
                                           "GroupNormalization InstanceNormalization",
                                           "0>0")),
    with(Habit::pools, fixed("LpPool MaxPool", "0>00")),
    with(Habit::averages, fixed("AveragePool ms.QLinearAveragePool", "0>0")),
    with(Habit::samples_at_coordinates, fixed("GridSample ms.GridSample", "00>0")),
    with(Habit::samples_at_coordinates, fixed("RoiAlign ms.CropAndResize", "-00>0")),
    with(Habit::samples_at_coordinates, fixed("MaxRoiPool", "-0>0")),
    fixed("RNN GRU", "1---01>21"),
    fixed("LSTM", "1---011>211"),
    fixed("ReverseSequence", "10>1"),
    fixed("Attention", "000m000>0000"),
    fixed("RotaryEmbedding", "0--0>0"),
    fixed("ms.RotaryEmbedding", "0p>0"),
    fixed("ms.MRotaryEmbedding", "01>0"),
    fixed("ms.GemmaRotaryEmbedding", "00000>00"),
    fixed("ms.GatedRelativePositionBias", "0-----!>0"),
    fixed("ms.LongformerAttention", "0--0--0>0"),
    fixed("ms.SparseAttention", "00000---0>000"),
    fixed("ms.Attention", "0--01m>01"),
    fixed("ms.QAttention", "0----0--1>01"),
    fixed("LinearAttention ms.LinearAttention", "000000>00"),
    fixed("CausalConvWithState ms.CausalConvWithState", "0--0>00"),
    fixed("ml.FeatureVectorizer", "0000000000000000>0"),
    fixed("ms.MultiHeadAttention", "000-0m00>0000"),
    fixed("ms.GroupQueryAttention", "000000---0m>0000"),
    fixed("ms.EmbedLayerNormalization", "00-----0b>000"),
    fixed("ms.QEmbedLayerNormalization", "00-----0>00"),
    fixed("ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization", "0b>0000"),

    {"DynamicQuantizeLinear ms.DynamicQuantizeMatMul ms.DynamicQuantizeLSTM", Family::whole},
    {"NonZero NonMaxSuppression Unique Compress StringSplit StringNormalizer ms.Unique "
     "ms.Tokenizer",
     Family::sized_by_contents},
    {"Shape Size SequenceLength OptionalHasElement", Family::measure},
    {"ConstantOfShape", Family::fill},
    {"EyeLike", Family::eye},
    {"BlackmanWindow HammingWindow HannWindow", Family::window},
    {"Range ms.Range", Family::range},

    {"Reshape ms.ExpandDims", Family::reshape},
    {"Flatten", Family::flatten, first_input, 1},
    {"Squeeze", Family::squeeze},
    {"Unsqueeze", Family::unsqueeze},
    {"Transpose", Family::transpose},
    {"Expand", Family::expand},
    {"Tile", Family::tile},
    {"Resize Upsample", Family::resize},
    {"Pad ms.Pad", Family::pad},
    {"Slice DynamicSlice", Family::slice},
    {"Split", Family::split},
    with(Habit::lists_axes, {"CenterCropPad", Family::split}),
    {"Concat", Family::concat, every_input},
    // Each of its tensors has a scale and a zero point after it.
    {"ms.QLinearConcat", Family::concat, inputs_at(2, 5, 8, 11, 14, 17, 20, 23, 26, 29)},

    {"Softmax LogSoftmax Hardmax LpNormalization TopK", Family::along_axis, first_input, -1},
    {"LogCumSumExp", Family::along_axis},
    {"LayerNormalization RMSNormalization SimplifiedLayerNormalization", Family::from_axis,
     every_input, -1},
    with(Habit::takes_axis_as_input, {"CumSum CumProd", Family::along_axis}),
    with(Habit::lists_axes, {"MeanVarianceNormalization", Family::along_axis}),
    {"ms.QLinearSoftmax", Family::from_axis, first_input, -1},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSum ReduceSumSquare ms.QLinearReduceMean",
     Family::reduce},
    {"ArgMax ArgMin", Family::arg_reduce},
    {"OneHot", Family::one_hot, first_input, -1},

    {"Gather ms.GatherBlockQuantized", Family::gather, inputs_at(0, 1)},
    {"GatherElements Scatter ScatterElements", Family::gather_elements, every_input},
    {"GatherND ms.GatherND", Family::gather_nd, every_input},
    {"ScatterND", Family::scatter_nd, every_input},

    {"MatMul MatMulInteger ms.MatMulInteger16 ms.MatMulIntegerToFloat ms.FusedMatMul "
     "ms.TransposeMatMul",
     Family::matmul, inputs_at(0, 1)},
    {"QLinearMatMul", Family::matmul, inputs_at(0, 3)},
    {"Gemm ms.FusedGemm", Family::gemm, every_input},
    {"ms.QGemm", Family::gemm, inputs_at(0, 3, 6)},
    {"Einsum", Family::einsum, every_input},

    {"SequenceEmpty SequenceConstruct", Family::items, every_input},
    with(Habit::inserts, {"SequenceInsert", Family::items, inputs_at(0, 1)}),
    with(Habit::erases, {"SequenceErase", Family::items}),
    with(Habit::picks, {"SequenceAt OptionalGetElement", Family::items}),
    {"Optional", Family::items},
    {"SplitToSequence", Family::to_items},
    {"ConcatFromSequence", Family::from_items},
    {"If", Family::branch},
    {"Loop", Family::loop},
    {"Scan", Family::scan},
    {"SequenceMap", Family::for_each_item},
});

bool lists(std::string_view names, std::string_view name) {
  for (std::size_t at = names.find(name); at != std::string_view::npos;
       at = names.find(name, at + 1)) {
    const std::size_t end = at + name.size();
    if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' '))
      return true;
  }
  return false;
}

}  // namespace

std::vector<const Kinship*> kinships_of(const graph::Model& model, const Options& options) {
  static constexpr Kinship stranger;
  std::vector<const Kinship*> found;
  for (const graph::Operator& op : model.operators) {
    const auto is_custom = [&](const Options::CustomRule& rule) {
      return rule.name == op.name && rule.domain == op.domain;
    };
    const bool is_built_in = op.function == graph::none && !op.name.empty() &&
                             std::ranges::none_of(options.rules, is_custom) &&
                             op.name.find_first_of(". ") == std::string_view::npos;
    const std::string prefix = op.domain == "com.microsoft"         ? "ms."
                               : op.domain == "com.microsoft.nchwc" ? "nchwc."
                               : op.domain == "ai.onnx.ml"          ? "ml."
                               : op.domain.empty()                  ? ""
                                                                    : "?";
    const std::string name = prefix + std::string(op.name);
    const auto one =
        std::ranges::find_if(kinships, [&](const Kinship& kin) { return lists(kin.names, name); });
    found.push_back(is_built_in && one != kinships.end() ? &*one : &stranger);
  }
  return found;
}

}  // namespace dimwise::infer
