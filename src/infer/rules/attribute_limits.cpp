#include "infer/rules/attribute_limits.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "infer/schema.hpp"
#include "infer/schema_tables.hpp"
#include "infer/site.hpp"
#include "infer/wording.hpp"

namespace dimwise::infer {
namespace limits {
namespace {

using enum AttributeLimit::Kind;

constexpr AttributeLimit among(std::string_view operators, std::string_view attributes,
                               std::string_view words, bool is_standard = true) {
  return {operators, attributes, choice, 0, 0, words, is_standard};
}

constexpr std::string_view recurrent = "RNN GRU LSTM DynamicQuantizeLSTM";
constexpr std::string_view trees = "TreeEnsembleClassifier TreeEnsembleRegressor";
constexpr std::string_view machines = "SVMClassifier SVMRegressor";
constexpr std::string_view mixtures = "MoE QMoE";
constexpr std::string_view grouped = "GroupQueryAttention";
constexpr std::string_view vectorizer = "TfIdfVectorizer";

constexpr auto table = std::to_array<AttributeLimit>({
    // onnx's inference and the kernels test a flag in different ways: against 0, or against 1.
    {"",
     "allowzero antialias causal ceil_mode center_point_box channels_last do_rotary "
     "exclude_outside "
     "exclusive fmod interleaved inverse is_causal keepdims largest layout noop_with_empty_axes "
     "onesided reverse saturate spatial state_channels_last storage_order training_mode "
     "use_sparse_mixer",
     range, 0, 1},
    {"", "dtype output_datatype to stash_type", positive},
    {"", "dilations kernel_shape output_padding output_shape pads strides", filled},
    among("", "post_transform", "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT"),

    among("Cast CastLike", "round_mode", "up down nearest"),
    among("Gelu", "approximate", "none tanh"),
    {"Slice CenterCropPad MeanVarianceNormalization Split", "axes split", filled},
    {"Scan", "directions scan_input_directions scan_output_directions", range, 0, 1},
    {"RandomNormal RandomNormalLike", "scale", positive},
    {"Squeeze", "", kept_input, 1},
    {"LayerNormalization MaxUnpool QLinearAdd QLinearMul QLinearAveragePool QLinearConcat", "",
     kept_input, 2},
    {"FeatureVectorizer", "", kept_input, 0},
    {"Split BatchNormalization", "", kept_output, 0},

    {"Conv ConvInteger ConvTranspose DeformConv FusedConv QLinearConv", "pads", range, 0,
     std::numeric_limits<double>::infinity(), "", true},
    among("Resize", "coordinate_transformation_mode",
          "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
          "tf_half_pixel_for_nn tf_crop_and_resize"),
    {"Resize", "nearest_mode", any_case, 0, 0, "round_prefer_floor round_prefer_ceil floor ceil"},
    among("GridSample", "padding_mode", "zeros border reflection"),
    {"CropAndResize", "mode", any_case, 0, 0, "bilinear nearest"},
    {"RoiAlign", "sampling_ratio", range},
    {"MaxRoiPool", "spatial_scale", positive},
    {"LRN", "alpha beta", positive},
    {recurrent, "clip", positive},
    {recurrent, "activations", any_case, 0, 0,
     "relu tanh sigmoid affine leakyrelu thresholdedrelu scaledtanh hardsigmoid elu softsign "
     "softplus"},
    among("FusedConv", "activation", "Relu Tanh Sigmoid LeakyRelu Clip HardSigmoid HardSwish",
          false),
    among("FusedGemm", "activation",
          "Relu Tanh Sigmoid LeakyRelu Elu HardSigmoid Selu Softplus Softsign ThresholdedRelu Celu "
          "ScaledTanh ParametricSoftplus",
          false),
    {"FusedGemm", "activation", required},
    among("CDist", "metric", "sqeuclidean euclidean", false),

    {"Attention", "left_window_size right_window_size", range, -1},
    {"Attention", "qk_matmul_output_mode", range, -1, 3},
    {"EmbedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization", "epsilon",
     range},
    {grouped, "k_quant_type v_quant_type", any_case, 0, 0, "none per_tensor per_channel"},
    {grouped, "qk_output", range, 0, 2},
    among("CausalConvWithState", "activation", "none silu swish", false),
    {"CausalConvWithState", "ndim", range, 1, 1},
    {"CausalConvWithState",
     "input_channel_offset input_channels state_length state_update_capacity", range},
    among("GatedRMSNorm", "activation", "silu swish sigmoid", false),
    {"MatMulBnb4", "quant_type", range, 0, 1},
    among(mixtures, "activation_type", "relu gelu silu identity swiglu", false),
    {mixtures, "swiglu_limit", range},
    {mixtures, "swiglu_limit_after_activation", range, 0, 0},
    {"QMoE", "weights_prepacked", range, -1, 1},

    among(trees, "aggregate_function", "AVERAGE SUM MIN MAX"),
    among(trees, "nodes_modes",
          "BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ BRANCH_MEMBER LEAF"),
    {trees,
     "nodes_nodeids nodes_treeids nodes_featureids nodes_modes nodes_truenodeids "
     "nodes_falsenodeids",
     same_length},
    {trees, "nodes_nodeids nodes_values", same_if_given},
    {trees, "nodes_values nodes_values_as_tensor", exactly_one},
    {"TreeEnsembleClassifier", "class_ids class_nodeids class_treeids", same_length},
    {"TreeEnsembleClassifier", "class_ids class_weights", same_if_given},
    {"TreeEnsembleClassifier", "class_weights class_weights_as_tensor", exactly_one},
    {"TreeEnsembleRegressor", "target_ids target_nodeids target_treeids", same_length},
    {"TreeEnsembleRegressor", "target_ids target_weights", same_if_given},
    {"TreeEnsembleRegressor", "target_weights target_weights_as_tensor", exactly_one},
    among(machines, "kernel_type", "LINEAR POLY RBF SIGMOID"),
    {machines, "coefficients rho kernel_params", required},
    {"SVMClassifier", "prob_a prob_b", same_length},
    {"SVMClassifier", "vectors_per_class", range},
    {"CategoryMapper", "cats_int64s cats_strings", same_length},
    {"CategoryMapper", "cats_int64s cats_strings", required},
    {"OneHotEncoder", "cats_int64s cats_strings", exactly_one},
    {"Imputer", "imputed_value_floats imputed_value_int64s", exactly_one},
    {"LabelEncoder", "keys_floats keys_int64s keys_strings keys_tensor", exactly_one},
    {"LabelEncoder", "values_floats values_int64s values_strings values_tensor", exactly_one},
    {"",
     "classlabels_strings cats_int64s cats_strings keys_floats keys_int64s keys_strings "
     "values_floats values_int64s values_strings pool_strings",
     filled},
    {"RegexFullMatch", "pattern", required},
    among("StringNormalizer", "case_change_action", "LOWER UPPER NONE"),
    among(vectorizer, "mode", "TF IDF TFIDF"),
    {vectorizer, "pool_int64s pool_strings", exactly_one},
    {vectorizer, "ngram_indexes weights", same_if_given},
    {vectorizer, "weights", filled},
    {vectorizer, "ngram_counts", required},
    {vectorizer, "ngram_counts max_skip_count", range},
    {vectorizer, "min_gram_length", positive},
});

std::vector<std::string_view> words_of(std::string_view list) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < list.size(); start += words.back().size() + 1) {
    words.push_back(list.substr(start, list.find(' ', start) - start));
  }
  return words;
}

class LimitCheck {
 public:
  LimitCheck(Site& site, const AttributeLimit& limit)
      : site_(site), model_(site.model()), limit_(limit) {}

  void run() {
    const graph::Node& node = model_.nodes[site_.id()];
    if (limit_.kind == kept_input) return check_kept(model_.inputs_of(node), "input");
    if (limit_.kind == kept_output) return check_kept(model_.outputs_of(node), "output");
    if (limit_.kind >= required) return check_together(words_of(limit_.attributes));
    for (const graph::Attribute& written : model_.attributes_of(node)) {
      if (!is_listed(written.name, limit_.attributes)) continue;
      if (const auto* const value = site_.attribute(written.name)) check_one(written.name, *value);
    }
  }

 private:
  using Kind = graph::AttributeKind;

  template <class... Args>
  void breach(fmt::string_view why, const Args&... args) {
    if (limit_.is_standard) site_.fail(why, args...);
    site_.refuse(true, why, args...);
  }

  static bool is_list(const graph::Attribute& value) {
    return value.kind == Kind::integers || value.kind == Kind::reals || value.kind == Kind::texts;
  }

  void check_one(std::string_view name, const graph::Attribute& value) {
    if (limit_.kind == filled) {
      if (is_list(value) && value.list.count == 0) breach("needs {} not to be empty", name);
    } else if (value.kind == Kind::integer) {
      check_number(name, static_cast<double>(value.integer));
    } else if (value.kind == Kind::real) {
      check_number(name, value.real);
    } else if (value.kind == Kind::integers) {
      for (const auto one : site_.integers(name)) check_number(name, static_cast<double>(one));
    } else if (value.kind == Kind::text) {
      check_text(name, value.text);
    } else if (value.kind == Kind::texts) {
      for (const std::string_view one : site_.texts(name)) check_text(name, one);
    }
  }

  void check_number(std::string_view name, double number) {
    if (limit_.kind == positive && !(number > 0)) breach("needs {} above 0, not {}", name, number);
    if (limit_.kind != range || (number >= limit_.low && number <= limit_.high)) return;
    if (std::isinf(limit_.high))
      return breach("needs {} of at least {}, not {}", name, limit_.low, number);
    breach("needs {} from {} to {}, not {}", name, limit_.low, limit_.high, number);
  }

  void check_text(std::string_view name, std::string_view text) {
    if (limit_.words.empty()) return;
    std::string word(text);
    for (char& letter : std::span(word).first(limit_.kind == any_case ? word.size() : 0)) {
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    if (is_listed(word, limit_.words)) return;
    breach("needs {} to be {}, not '{}'", name, join_words(words_of(limit_.words), " or "), text);
  }

  [[nodiscard]] std::size_t length_of(std::string_view name) const {
    const graph::Attribute* const value = site_.attribute(name);
    return value == nullptr ? 0 : is_list(*value) ? value->list.count : 1;
  }

  void check_together(const std::vector<std::string_view>& names) {
    const auto is_given = [&](std::string_view name) { return length_of(name) != 0; };
    if (limit_.kind == exactly_one) {
      if (std::ranges::count_if(names, is_given) == 1) return;
      return breach("needs exactly one of {}", join_words(names, " and "));
    }
    for (const std::string_view name : names) {
      if (limit_.kind == required) {
        if (!is_given(name)) breach("needs the attribute '{}'", name);
      } else if (length_of(name) != length_of(names[0]) &&
                 (limit_.kind == same_length || is_given(name))) {
        breach("needs {} and {} to have one length", names[0], name);
      }
    }
  }

  void check_kept(std::span<const graph::ValueId> ids, std::string_view noun) {
    for (auto i = static_cast<std::size_t>(limit_.low); i < ids.size(); ++i) {
      if (ids[i] == graph::none) breach("needs {} {} to have a name if it is listed", noun, i);
    }
  }

  Site& site_;
  const graph::Model& model_;
  const AttributeLimit& limit_;
};

}  // namespace
}  // namespace limits

std::vector<const AttributeLimit*> limits_of(const graph::Operator& op) {
  std::vector<const AttributeLimit*> found;
  const Schema* const schema = find_schema(op);
  if (schema == nullptr) return found;
  for (const AttributeLimit& limit : limits::table) {
    const auto is_limited = [&](const AttributeSpec& one) {
      return is_listed(one.name.view(), limit.attributes);
    };
    if ((limit.operators.empty() || is_listed(op.name, limit.operators)) &&
        (limit.attributes.empty() || std::ranges::any_of(schema->attributes(), is_limited))) {
      found.push_back(&limit);
    }
  }
  return found;
}

void check_limits(Site& site, std::span<const AttributeLimit* const> all) {
  for (const AttributeLimit* limit : all) limits::LimitCheck(site, *limit).run();
}

}  // namespace dimwise::infer
