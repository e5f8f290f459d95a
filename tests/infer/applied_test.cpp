// Operators for images, signals, training, classical machine learning and text.
#include <gtest/gtest.h>

#include "infer/rule_case.hpp"

namespace dimwise::rule_test {
namespace {

TEST(Resize, ComputesInFloat32) {
  check_rows({
      {"Resize", {"[b, c, h, w]", "", "{1.0, 1.0, 2.0, 0.5}"}, "[b, c, 2*h, w//2]"},
      {"Resize", {"[10]", "", "{0.7}"}, "[7]", warns("float32")},
      {"Resize", {"[n]", "", "{0.7}"}, "[trunc(f32(n*f32(0.7)))]", warns("float32")},
      {"Resize<coordinate_transformation_mode=tf_crop_and_resize>",
       {"[8]", "{0.0, 0.5}", "{2.0}"},
       "[16]",
       warns("roi")},
      {"Resize<axes=[1]>", {"[b, n]", "", "", "{m}"}, "[b, m]"},
      {"Resize@11", {"[b, n]", "[0]", "[0]", "{b, n - 1}"}, "[b, n - 1]", needs("n >= 2")},
      {"Resize<mode=linear>",
       {"[b, 3, h, w]", "", "", "{1, 3, 8, 8}"},
       "[1, 3, 8, 8]",
       needs("b == 1")},
      {"Resize<keep_aspect_ratio_policy=not_larger>", {"[2, 3]", "", "", "{6, 6}"}, "[4, 6]"},
      {"Resize<keep_aspect_ratio_policy=not_smaller>", {"[2, 3]", "", "", "{5, 5}"}, "[5, 8]"},
      {"Resize", {"[b, n]", "", "[2]"}, "[data, data]"},
      {"Resize", {"[2, 3]", "", "{1.0, 0.0}"}, fails("positive scales")},
      {"Resize", {"[2, 3]", "", "{1.0}"}, fails("2 elements in scales")},
      {"Resize", {"[2, 3]", "", "{1.0, 1.0}", "{2, 3}"}, fails("either scales or sizes")},
      {"Resize@10", {"[b, n]", "{1.0, 3.0}"}, "[b, 3*n]"},
      {"Upsample@7<scales=[1.0, 1.5]>", "[b, n]", "[b, 3*n//2]"},
      {"Upsample@9", {"[2, 3]", "{1.0, 0.5}"}, fails("at least 1")},
  });
}

TEST(Vision, SamplesAndSelects) {
  check_rows({
      {"GridSample", {"[b, c, h, w]", "[g, p, q, 2]"}, "[b, c, p, q]", needs("b == g")},
      {"GridSample", {"[1, 1, 2, 2]", "[1, 2, 2, 3]"}, fails("2 coordinates")},
      {"AffineGrid", {"[b, 2, 3]", "{b, 3, h, w}"}, "[b, h, w, 2]"},
      {"RoiAlign<output_height=7, output_width=5>",
       {"[b, c, h, w]", "[r, 4]", "int64[r]"},
       "[r, c, 7, 5]"},
      {"RoiAlign", {"[b, c, h, w]", "[2, 4]", "{0, 1}"}, "[2, c, 1, 1]", needs("b >= 2")},
      {"RoiAlign",
       {"[b, 2, 4, 4]", "[3, 4]", "int64[3]"},
       "[3, 2, 1, 1]",
       sizes("b=0.."),
       needs("b >= 1")},
      {"MaxRoiPool<pooled_shape=[2, 3]>", {"[b, c, h, w]", "[r, 5]"}, "[r, c, 2, 3]"},
      {"NonMaxSuppression", {"[b, n, 4]", "[b, 2, n]", "{5}"}, "int64[data(0, 2*b*min(n, 5)), 3]"},
      {"NonMaxSuppression", {"[1, n, 4]", "[1, 1, n]", "{9223372036854775807}"}, "[data(0, n), 3]"},
      {"NonMaxSuppression", {"[b, n, 4]", "[b, 2, n]"}, "[0, 3]"},
      {"ImageDecoder<pixel_format=Grayscale>", "uint8[n]", "uint8[data, data, 1]"},
      {"com.microsoft.nchwc.ReorderOutput<channels=3, channels_last=1>", "[b, 16, h, w]",
       "[b, h, w, 3]"},
  });
}

TEST(Signal, CountsFramesAndFrequencies) {
  check_rows({
      {"STFT", {"[b, n, 1]", "4", "[8]"}, "[b, n//4 - 1, 5, 2]", needs("n >= 8")},
      {"STFT<onesided=0>", {"[b, n + 7]", "1", "", "8"}, "[b, n, 8, 2]"},
      {"STFT", {"[1, 16, 1]", "0", "[8]"}, fails("positive frame_step")},
      {"DFT<onesided=1>", "[b, m, n, 1]", "[b, m, n//2 + 1, 2]"},
      {"DFT@17<onesided=1>", "[b, m, n, 1]", "[b, m//2 + 1, n, 2]"},
      {"DFT<onesided=1, inverse=1>", "[b, n, 2]", "[b, 2*n - 2, 1]"},
      {"DFT", {"[b, n, 2]", "m", "0"}, "[m, n, 2]"},
      {"STFT", {"[b, 4, 1]", "1", "", "0"}, "[0, 5, 1, 2]", sizes("b=0.."), needs("b == 0")},
      {"DFT", "[1, 8, 3]", fails("1 (real) or 2 (complex)")},
      {"HannWindow<output_datatype=float64>", "n", "float64[n]"},
      {"MelWeightMatrix",
       {"m", "n", "8000", "0.0", "4000.0"},
       "float32[n//2 + 1, m]",
       unknown("edge")},
  });
}

TEST(Training, ShapesLossesAndUpdates) {
  check_rows({
      {"SoftmaxCrossEntropyLoss", {"[b, 5, n]", "int64[b, n]"}, {"[]", "[b, 5, n]"}},
      {"SoftmaxCrossEntropyLoss",
       {"[2, 5, m, n]", "int64[2, m, n]"},
       "[]",
       sizes("m=0.., n=0.."),
       needs("n >= 1")},
      {"NegativeLogLikelihoodLoss<reduction=none>", {"[b, 5, n]", "int64[b, n]", "[5]"}, "[b, n]"},
      {"NegativeLogLikelihoodLoss<reduction=none>",
       {"[b, 5]", "int64[n]"},
       "[n]",
       needs("n <= b"),
       warns("no label")},
      {"ai.onnx.preview.training.Adam",
       {"[]", "int64[]", "[n]", "[n]", "[n]", "[n]"},
       {"float32[n]", "[n]", "[n]"}},
      {"ai.onnx.preview.training.Adagrad",
       {"[]", "int64[]", "[n]", "[2]", "[n]", "[2]", "[n]", "[2]"},
       {"[n]", "[2]", "[n]", "[2]"}},
  });
}

TEST(Classical, PreparesFeatures) {
  check_rows({
      {"ai.onnx.ml.ArrayFeatureExtractor", {"[b, n]", "{0, 3}"}, "[b, 2]", needs("n >= 4")},
      {"ai.onnx.ml.ArrayFeatureExtractor", {"int64[3]", "int64[b, 2]"}, "int64[1, 2*b]"},
      {"ai.onnx.ml.Scaler<scale=[1.0, 2.0], offset=[0.0, 0.0]>", "int64[b, n]", "float32[b, 2]",
       needs("n == 2")},
      {"ai.onnx.ml.Normalizer", "[2, 3, 4]", fails("rank")},
      {"ai.onnx.ml.OneHotEncoder<cats_strings=['a', 'b']>", "string[b, 1]", "float32[b, 1, 2]"},
      {"ai.onnx.ml.LabelEncoder<keys_int64s=[1], values_strings=['a']>", "int64[b]", "string[b]"},
      {"ai.onnx.ml.CategoryMapper<cats_int64s=[1], cats_strings=['a']>", "string[b]", "int64[b]"},
      {"ai.onnx.ml.FeatureVectorizer<inputdimensions=[2, 3]>", {"[b, 2]", "[b, n]"}, "[b, 5]"},
      {"ai.onnx.ml.DictVectorizer<int64_vocabulary=[4, 5]>", "map(int64, float64[])",
       "float64[1, 2]"},
      {"ai.onnx.ml.CastMap<map_form=SPARSE, max_map=4, cast_to=TO_INT64>", "map(int64, [])",
       "int64[1, 4]"},
      {"ai.onnx.ml.ZipMap<classlabels_int64s=[0, 1]>", "[b, n]", "seq(map(int64, float32[]), b)",
       needs("n == 2")},
  });
}

TEST(Classical, Predicts) {
  check_rows({
      {"ai.onnx.ml.LinearClassifier<coefficients=[1.0, 1.0], intercepts=[0.0], "
       "classlabels_strings=['a', 'b']>",
       "[b, n]",
       {"string[b]", "float32[b, 2]"},
       needs("n <= 2")},
      {"ai.onnx.ml.LinearRegressor<coefficients=[1.0, 1.0], targets=2>", "[1]", "[1, 2]"},
      {"ai.onnx.ml.SVMClassifier<vectors_per_class=[1, 1, 1, 1], support_vectors=[1.0, 1.0, 1.0, "
       "1.0], classlabels_ints=[0, 1, 2, 3]>",
       "[b, n]",
       {"int64[b]", "[b, 6]"},
       needs("n == 1"),
       warns("'coefficients'")},
      {"ai.onnx.ml.SVMRegressor<coefficients=[1.0, 1.0]>", "[b, n]", "[b, 1]", needs("n == 2"),
       warns("'rho'")},
      {"ai.onnx.ml.TreeEnsembleRegressor@3<n_targets=2, nodes_featureids=[3, 5], "
       "nodes_modes=['BRANCH_LEQ', 'LEAF']>",
       "float64[b, n]", "float32[b, 2]", needs("n >= 4"), cautions("n >= 6")},
      {"ai.onnx.ml.TreeEnsembleClassifier@3<classlabels_int64s=[0, 1, 2]>",
       "[b, n]",
       {"int64[b]", "[b, 3]"},
       warns("nodes_values")},
  });
}

TEST(Classical, HandlesText) {
  check_rows({
      {"StringConcat", {"string[b, 1]", "string[n]"}, "string[b, n]"},
      {"RegexFullMatch<pattern='a'>", "string[b, n]", "bool[b, n]"},
      {"StringSplit<maxsplit=2>", "string[b]", {"string[b, data(0, 3)]", "int64[b]"}},
      {"StringNormalizer", "string[1, n]", "[1, n]"},
      {"StringNormalizer<stopwords=['a']>", "string[n]", "[data(1, n)]"},
      {"TfIdfVectorizer<min_gram_length=1, max_gram_length=1, max_skip_count=0, mode=TF, "
       "ngram_counts=[0], ngram_indexes=[4, 0], pool_int64s=[1, 2]>",
       "int64[b, n]", "float32[b, 5]"},
      {"com.microsoft.Tokenizer<mark=0, mincharnum=1, pad_value='#'>", "string[b]",
       "string[b, data]"},
      {"com.microsoft.Tokenizer<mark=0, mincharnum=1, pad_value='#'>", "string[0, 2]", "[0, 0]"},
      {"com.microsoft.MurmurHash3<positive=0>", "string[b]", "int32[b]"},
  });
}

}  // namespace
}  // namespace dimwise::rule_test
