#include <gtest/gtest.h>

#include "rule_case.hpp"

namespace dimwise::rule_test {
namespace {

TEST(Embeddings, FitTheirTables) {
  const char* const op = "com.microsoft.EmbedLayerNormalization";
  check_rows({
      {op,
       {"int32[b, s]", "int32[b, t]", "[99, 4]", "[12, 4]", "[2, 4]", "[4]", "[4]", "int32[b, s]"},
       {"float32[b, s, 4]", "int32[b]", "[b, s, 4]"},
       needs("s <= 12 and t == s")},
      {op,
       {"int32[b, s]", "", "[99, 4]", "[12, 4]", "", "[4]", "[4]", "", "int32[1, s] in 2..s + 1"},
       "[b, s, 4]",
       needs("s <= 10")},
      {op,
       {"int32[b, s]", "", "[99, 4]", "[12, 4]", "", "[4]", "[4]", "", "int32[b, s] within 0..s"},
       "[b, s, 4]",
       cautions("s <= 11")},
      {op, {"int32[b, s]", "", "[99, 4]", "[12, 5]", "", "[4]", "[4]"}, fails("position table")},
      {"com.microsoft.QEmbedLayerNormalization",
       {"int32[b, s]", "", "uint8[99, 4]", "uint8[12, 4]", "", "uint8[4]", "uint8[4]", "", "[]",
        "[]", "", "[]", "[]", "uint8[]", "uint8[]", "", "uint8[]", "uint8[]"},
       {"float32[b, s, 4]", "int32[b]"},
       needs("s <= 12")},
      {"com.microsoft.TorchEmbedding", {"[99, 4]", "int64[b, s]"}, "[b, s, 4]", unknown()},
  });
}

TEST(FusedNorms, AddAResidual) {
  check_rows({
      {"com.microsoft.SkipLayerNormalization",
       {"float16[b, s, 4]", "float16[1, t, 4]", "float16[4]"},
       {"float16[b, s, 4]", "float32[b, s, 1]", "", "[b, s, 4]"},
       needs("t == s")},
      {"com.microsoft.SkipLayerNormalization",
       {"[b, s, 4]", "[c, s, 4]", "[4]"},
       "[b, s, 4]",
       warns("another batch size")},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       {"[b, s, h]", "[s, h]", "[4]"},
       "[b, s, 4]",
       needs("h == 4")},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       {"[s, 4]", "[1, s, 4]", "[4]"},
       fails("rank")},
      {"com.microsoft.SkipLayerNormalization",
       {"[s, h]", "[s, h]", "[h]"},
       "[s, h]",
       needs("h >= 1 or s == 0"),
       cautions("h >= 1"),
       sizes("s=0.., h=0..")},
      {"com.microsoft.GatedRMSNorm", {"[b, w]", "[4]", "[b, w]"}, "[b, w]", needs("w % 4 == 0")},
      {"com.microsoft.GroupNorm<groups=4, activation=0>",
       {"[b, h, w, c]", "[c]", "[c]"},
       "[b, h, w, c]",
       needs("c % 4 == 0"),
       unknown()},
      {"com.microsoft.SkipGroupNorm<groups=4, activation=0>",
       {"[b, h, w, 8]", "[8]", "[8]", "[n, 8]"},
       {"[b, h, w, 8]", "[b, h, w, 8]"},
       needs("n == b"),
       unknown()},
      {"com.microsoft.BranchwiseRMSNorm", {"[b, 2, 4]"}, "[b, 2, 4]", unknown()},
      {"com.microsoft.HyperConnectionPreMix", {"[b, 2, 4]", "[b, 2]"}, "[b, 4]", unknown()},
      {"com.microsoft.HyperConnectionPreMix<num_branches=2>",
       {"[b, 8]", "[b, 2]"},
       "[b, 4]",
       unknown()},
  });
}

TEST(FusedActivations, FitTheirBiasesAndGates) {
  check_rows({
      {"com.microsoft.QuickGelu", {"[]"}, "float32[]"},
      {"com.microsoft.FastGelu", {"[]"}, fails("rank")},
      {"com.microsoft.BiasGelu", {"[b, w]", "[1]"}, "[b, 1]", needs("w == 1")},
      {"com.microsoft.ScaledSiLU", {"[b]", "[]"}, "[b]"},
      {"com.microsoft.GatedAdd", {"[b, 4]", "[b, 4]", "[c, 1]"}, "[b, 4]", needs("c == b")},
      {"com.microsoft.SwiGLU", {"[b, 4]", "[1, 4]"}, "[1, 4]", needs("b == 1"), unknown()},
      {"com.microsoft.SwiGLU", {"[b, w]"}, "[b, w//2]", needs("w % 2 == 0"), unknown()},
      {"com.microsoft.BiasSplitGelu", {"[b, s, 8]", "[8]"}, "[b, s, 4]", unknown()},
      {"com.microsoft.BiasAdd",
       {"[b, s, 8]", "[8]", "[b, t, 8]"},
       "[b, s, 8]",
       needs("t == s"),
       unknown()},
      {"com.microsoft.BiasSoftmax<axis=2, is_inner_broadcast=0>",
       {"[b, 2, s]", "[s]"},
       "[b, 2, s]",
       unknown()},
      {"com.microsoft.BiasDropout", {"[b, 8]", "[8]"}, {"[b, 8]", "bool[b, 8]"}, unknown()},
      {"com.microsoft.BitmaskDropout", {"[b, 8]"}, {"[b, 8]", "uint32[(b + 3)//4]"}, unknown()},
      {"com.microsoft.GemmFastGelu", {"[b, s, 4]", "[4, 6]", "[6]"}, "[b, s, 6]", unknown()},
  });
}

TEST(BlockQuantizedWeights, HaveTheShapeThatAttributesState) {
  const char* const op = "com.microsoft.MatMulNBits<K=40, N=6, bits=4, block_size=16>";
  check_rows({
      {op,
       {"[b, s, k]", "uint8[6, 3, 8]", "[18]", "uint8[6, 2]", "", "[6]"},
       "float32[b, s, 6]",
       needs("k == 40")},
      {op,
       {"[40]", "uint8[6, 3, 8]", "[6, 3]", "[6, 3]", "int32[g]"},
       "[6]",
       needs("g in (40, 48)")},
      {op, {"[s, 40]", "uint8[6, 24]", "[6, 3]"}, "[s, 6]", unknown("layout")},
      {op, {"[s, 40]", "uint8[6, 2, 8]", "[6, 3]"}, fails("the weights to be [6, 3, 8]")},
      {"com.microsoft.MatMulNBits<K=40, N=6, block_size=0>",
       {"[s, 40]", "uint8[6, 3, 8]", "[18]"},
       fails("block_size")},
      {"com.microsoft.MatMulBnb4<K=32, N=6, block_size=16, quant_type=1>",
       {"[s, 32]", "uint8[96]", "[12]"},
       "[s, 6]"},
      {"com.microsoft.MatMulBnb4<K=32, N=6, block_size=16, quant_type=1, transB=0>",
       {"[s, 6]", "uint8[96]", "[12]"},
       "[s, 32]"},
      {"com.microsoft.MatMulFpQ4", {"[s, 32]", "uint8[120]", "{32, 6}"}, "[s, 6]", unknown()},
      {"com.microsoft.MatMulBlockQuantizedFp4Weight",
       {"float16[s, 32]", "uint8[6, 16]", "uint8[6, 2]", "[]"},
       "[s, 6]",
       unknown()},
      {"com.microsoft.MatMulNBitsQkv<K=32, Nq=8, Nkv=4, block_size=16>",
       {"[s, 32]", "", "[32]", "uint8[8, 2, 8]", "[8, 2]", "", "uint8[4, 2, 8]", "[4, 2]", "",
        "uint8[4, 2, 8]", "[4, 2]"},
       {"[s, 8]", "[s, 4]", "[s, 4]"},
       unknown()},
      {"com.microsoft.GatherBlockQuantized<block_size=16>",
       {"uint8[12, 16]", "int64[b, s] in 0..s - 1", "[12, 2]", "uint8[12, 1]"},
       "float32[b, s, 32]",
       cautions("s <= 12")},
      {"com.microsoft.GatherBlockQuantized<block_size=16, gather_axis=1, quantize_axis=0>",
       {"int4[40, 5]", "int32[b]", "float16[3, 5]"},
       "float16[40, b]"},
      {"com.microsoft.GatherBlockQuantized<block_size=16>",
       {"uint8[n, 8]", "int64[b]", "[n, 1]"},
       "[b, 16]",
       cautions("n >= 1"),
       sizes("n=0..")},
      {"com.microsoft.GatherBlockQuantized<gather_axis=1>",
       {"uint8[12, 16]", "int64[b]", "[12, 1]"},
       fails("first axis")},
  });
}

TEST(MixtureOfExperts, RoutesEachToken) {
  check_rows({
      {"com.microsoft.MoE<k=2>",
       {"[b, s, 8]", "[n, 4]", "[4, 6, 8]", "[4, 6]", "[4, 8, 6]"},
       "[b, s, 8]",
       needs("n == b*s")},
      {"com.microsoft.MoE", {"[s, 8]", "[s, 4]", "[4, 8, 6]", "", "[4, 6, 8]"}, "[s, 8]"},
      {"com.microsoft.MoE",
       {"[s, 8]", "[s, 4]", "[4, 6, 8]", "", "[4, 8, 6]", "", "[4, 6, 8]"},
       "[s, 8]",
       unknown("gate")},
      {"com.microsoft.MoE<k=5>",
       {"[s, 8]", "[s, 4]", "[4, 6, 8]", "", "[4, 8, 6]"},
       fails("k = 5")},
      {"com.microsoft.MoE",
       {"[s, 8]", "[s, 4]", "[4, 5, 8]", "", "[4, 8, 6]"},
       fails("map 8 features to 6")},
      {"com.microsoft.QMoE<activation_type=swiglu, swiglu_fusion=1>",
       {"[s, 8]", "[s, 4]", "uint8[4, 12, 4]", "[4, 12]", "", "uint8[4, 8, 3]", "[4, 8]"},
       "[s, 8]"},
      {"com.microsoft.MoEGroupRouter<top_k=2>", {"[b, s, 4]", "[4]"}, "[b*s, 4]", unknown()},
  });
}

TEST(Generation, YieldsSequencesOfTheLengthAskedFor) {
  check_rows({
      {"com.microsoft.BeamSearch<eos_token_id=0, pad_token_id=0, vocab_size=99, decoder=(i) => (i) "
       "{}>",
       {"int32[b, s]", "int32{12}", "", "int32{4}", "int32{2}"},
       {"int32[b, 2, 12]", "[b, 2]", "[12 - s, b, 4, 99]"},
       needs("s < 12"),
       unknown("decoder")},
      {"com.microsoft.GreedySearch<eos_token_id=0, pad_token_id=0, model_type=1, decoder=(i) => "
       "(i) {}>",
       {"int32[b, s]", "int32[1]"},
       "[b, data]",
       unknown("decoder")},
      {"com.microsoft.NGramRepeatBlock<ngram_size=2>",
       {"int64[b, s]", "[c, 99]"},
       "[b, 99]",
       needs("c == b")},
  });
}

}  // namespace
}  // namespace dimwise::rule_test
