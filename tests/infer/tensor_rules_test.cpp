// The operators that make, move and combine tensors. Rows that depart from the specification
// record what ONNX Runtime's CPU kernels do.
#include <gtest/gtest.h>

#include "rule_case.hpp"

namespace dimwise::rule_test {
namespace {

TEST(Unary, KeepsTheShape) {
  check_rows({
      {"Sigmoid", "[b, 3]", "float32[b, 3]"},
      {"IsNaN", "[b, 3]", "bool[b, 3]"},
      {"Dropout", "[b, 3]", {"float32[b, 3]", "bool[b, 3]"}},
      {"Dropout", {"[b]", "[2]"}, fails("single value")},
      {"ImageScaler@8<bias=[1.0, 2.0, 3.0]>", "[b, c, 4, 4]", "[b, 3, 4, 4]", needs("c == 3")},
      {"Softmax", "[b, n]", "[b, n]"},
      {"Softmax@11", "[n]", fails("axis")},
      {"LogCumSumExp<axis=1>", "[b, n]", "[b, n]"},
      {"Trilu", "[n]", fails("rank")},
      {"Clip", {"[b]", "[1, 1]"}, fails("rank")},
      {"Identity", "seq([b, 3], n)", "seq([b, 3], n)"},
      {"CastLike", {"[b]", "int8[3]"}, "int8[b]"},
      {"BitCast<to=int32>", "[b]", "int32[b]"},
      {"BitCast<to=int64>", "[b]", fails("one width")},
  });
}

TEST(Unary, FollowsElements) {
  check_rows({
      {"Neg", "{n, -2}", "{-n, 2}"},
      {"Abs", "{n - 3, -2}", "{abs(n - 3), 2}"},
      {"Sign", "{n, 0, -n}", "{1, 0, -1}"},
      {"Relu", "{n - 3}", "{max(n - 3, 0)}"},
      {"BitwiseNot", "uint8[1] = {3}", "uint8[1] = {252}"},
      {"Round", "{0.5, 1.5, -2.6}", "{0.0, 2.0, -3.0}"},
      {"Clip", {"{n, 1}", "4", "8"}, "{min(max(n, 4), 8), 4}"},
      {"Clip", {"{1, 5}", "4", "2"}, "{2, 2}"},
      {"Trilu<upper=0>", "int64[2, 2] = {1, 2, n, 4}", "int64[2, 2] = {1, 0, n, 4}"},
  });
}

TEST(Cast, WrapsAndTruncates) {
  check_rows({
      {"Cast<to=int32>", "{n}", "int32[1] = {n}"},
      {"Cast<to=uint8>", "{n + 250, 300}", "uint8[2] = {(n + 250) % 256, 44}"},
      {"d = Sub(x, uint64[1] = {3}); y = Cast<to=int64>(d)", "x: uint64[1] = {2}",
       "y: int64[1] within ?..?"},
      {"q = Div(float16[1] = {2.0}, x); c = Ceil(q); i = Cast<to=int64>(c); y = ConstantOfShape(i)",
       "x: float16[1] = {0.333251953125}", "y: [data]"},
      {"f = Cast<to=float32>(n); r = Sqrt(f); i = Cast<to=int64>(r); y = ConstantOfShape(i)",
       "n: {n - 2}", "y: [_]"},
      {"Cast<to=int8>", "{200}", "int8[1] = {-56}"},
      {"Cast<to=bool>", "{n - 1, 0}", "bool[2] = {0 if n == 1 else 1, 0}"},
      {"Cast<to=int64>", "{2.7, -2.7}", "{2, -2}"},
      {"f = Cast<to=float32>(n); h = Mul(f, 0.5); c = Ceil(h); y = Cast<to=int64>(c)", "n: n",
       "y: (n + 1)//2"},
      {"f = Cast<to=float32>(n); h = Mul(f, 0.5); r = Round(h); y = Cast<to=int64>(r)", "n: n",
       "y: n//2 + (1 if n % 4 == 3 else 0)"},
  });
}

TEST(Binary, Broadcasts) {
  check_rows({
      {"Add", {"[b, 1, 8]", "[n, 1]"}, "[b, n, 8]"},
      {"Add", {"[a]", "[b]"}, "[broadcast(a, b)]", needs("a == b or a == 1 or b == 1")},
      {"Add", {"[0]", "[1]"}, "[0]"},
      {"Add", {"[0]", "[3]"}, fails("broadcast")},
      {"Max", {"[2]", "[n, 1]", "[b, 1, 1]"}, "[b, n, 2]"},
      {"Sum@7", {"[n]", "[1]"}, "[n]", needs("n == 1")},
      {"Where", {"bool[b, 1]", "[n]", "[]"}, "float32[b, n]"},
      {"PRelu", {"[b, 3]", "[3]"}, "[b, 3]"},
      {"PRelu", {"[3]", "[2, 3]"}, "[2, 3]", warns("slope")},
      {"SwiGLU", {"[b, n]", "[b, 4]"}, "[b, 4]", needs("n == 4")},
  });
}

TEST(Binary, FollowsElements) {
  check_rows({
      {"Add", {"int64[2, 1] = {a, b}", "{1, 2}"}, "int64[2, 2] = {a + 1, a + 2, b + 1, b + 2}"},
      {"Div", {"{n, -n, -7}", "3"}, "{n//3, -(n//3), -2}"},
      {"Div", {"{8}", "n - 1"}, "{8//(n - 1)}", needs("n != 1")},
      {"Div", {"int64[b]", "0"}, fails("divisor")},
      {"Add", {"{n + 1}", "{9223372036854775806}"}, "{data}"},
      {"Sub", {"{9223372036854775807}", "{n}"}, "{9223372036854775807 - n}"},
      {"Mod", {"{n, -7}", "3"}, "{n % 3, 2}"},
      {"Mod<fmod=1>", {"{-7}", "3"}, "{-1}"},
      {"Mod<fmod=1>", {"{-5.0}", "3.0"}, "{-2.0}"},
      {"Pow", {"{n, 3}", "2"}, "{n**2, 9}"},
      {"Mul", {"uint8[1] = {200}", "uint8[1] = {2}"}, "uint8[1] = {144}"},
      {"Min", {"{a}", "{b}", "{4}"}, "{min(a, b, 4)}"},
      {"Greater", {"{n, n}", "{0, 3}"}, "bool[2] = {1, 1 if n > 3 else 0}"},
      {"LessOrEqual", {"{1.5, 2.5}", "1.5"}, "bool[2] = {1, 0}"},
      {"BitwiseAnd", {"{n, n, 6}", "{7, -8, 3}"}, "{n % 8, 8*(n//8), 2}"},
      {"BitShift<direction=RIGHT>", {"uint64[1] = {n}", "uint64[1] = {2}"}, "uint64[1] = {n//4}"},
      {"e = Equal(s, -1); y = Where(e, 1, s)", "s: {b, -1}", "y: {b, 1}"},
  });
}

TEST(Generators, TakeSizesFromElements) {
  check_rows({
      {"y = Constant<value_ints=[2, 3]>()", "x: []", "y: {2, 3}"},
      {"y = Constant<value_float=0.5>()", "x: []", "y: 0.5"},
      {"y = RandomNormal<shape=[2, 3]>()", "x: []", "y: float32[2, 3]"},
      {"ConstantOfShape", "{b, n - 2}", "float32[b, n - 2]", needs("n >= 2")},
      {"ConstantOfShape<value=tensor(int64[1] = {3})>", "{2}", "{3, 3}"},
      {"ConstantOfShape<value=tensor(int64[1] = {3})>", "{n}", "int64[n] in 3..3"},
      {"ConstantOfShape", "int64[2]", "[data, data]"},
      {"Shape<start=-2>", "[b, h, 4]", "{h, 4}"},
      {"Shape<start=5, end=-7>", "[b, h]", "int64[0]"},
      {"Size", "[b, h, 4]", "4*b*h"},
      {"EyeLike<dtype=int64, k=1>", "[2, 2]", "int64[2, 2] = {0, 1, 0, 0}"},
      {"Bernoulli<dtype=bool>", "[b]", "bool[b]"},
      {"Multinomial<sample_size=5>", "[b, n]", "int32[b, 5] within 0..n - 1"},
      {"OneHot<axis=1>", {"int64[b, 3]", "n - 1", "[2]"}, "[b, n - 1, 3]", needs("n >= 2")},
      {"OneHot", {"int64[b]", "2.7", "[2]"}, "[b, 2]"},
  });
}

TEST(Range, CountsItsSteps) {
  check_rows({
      {"Range", {"p", "p + n", "1"}, "int64[n] in p..p + n - 1 step 1"},
      {"Range", {"4", "n", "3"}, "int64[max((n - 2)//3, 0)]"},
      {"Range", {"n", "0", "-2"}, "int64[(n + 1)//2]"},
      {"Range", {"n", "n + 3", "1"}, "{n, n + 1, n + 2}"},
      {"Range", {"0", "n", "0"}, fails("step")},
      {"Range", {"0.0", "1.2", "0.4"}, "[4]"},
      {"Range", {"0.0", "[]", "0.4"}, "[data]"},
  });
}

TEST(Reshape, InfersAndCopies) {
  check_rows({
      {"Reshape", {"[b, n, 48]", "{b, n, -1, 12}"}, "[b, n, 4, 12]"},
      {"Reshape", {"[b, p + n, 8]", "{-1, p + n}"}, "[8*b, p + n]"},
      {"Reshape", {"[b*(p + n), 8]", "{p + n, b, -1}"}, "[p + n, b, 8]"},
      {"Reshape", {"[b, n, 6]", "{0, -1, 4}"}, "[b, 3*n//2, 4]", needs("n % 2 == 0")},
      {"Reshape", {"[b, h]", "{b, h//7, 7}"}, "[b, h//7, 7]", needs("h % 7 == 0")},
      {"Reshape", {"[6]", "{8}"}, fails("as many elements")},
      {"Reshape", {"[6]", "{-1, -1}"}, fails("negative")},
      {"Reshape", {"[6]", "{6, 0}"}, fails("input lacks")},
      {"Reshape", {"int64[4] = {a, b, 1, 2}", "{2, 2}"}, "int64[2, 2] = {a, b, 1, 2}"},
      {"Reshape", {"[...]", "{b, -1, 4}"}, "[b, ?, 4]"},
  });
}

TEST(Reshape, ReadsComputedZeroAndMinusOne) {
  check_rows({
      {"Reshape",
       {"[6, 2]", "{n - 1, -1}"},
       "[6 if n == 1 else n - 1, _]",
       needs("n == 1 or 12 % (n - 1) == 0")},
      {"Reshape", {"[6, 2]", "{n - 2, 4}"}, "[3, 4]", needs("n == 1 or n == 5")},
      {"Reshape", {"[p, 4]", "{p, -1}"}, "[p, 4]", sizes("p=0.."), needs("p >= 1")},
      {"Reshape", {"[p, 4]", "{p, 5}"}, "[_, 5]", sizes("p=0.."), needs("p == 0")},
      {"Reshape<allowzero=1>",
       {"[2*p, 6]", "{-1, 2, p}"},
       "[3 if p == 0 else 6, 2, p]",
       sizes("p=0.."),
       cautions("p >= 1")},
      {"Reshape<allowzero=1>", {"[b, 0]", "{5, 0}"}, "[5, 0]"},
      {"Reshape<allowzero=1>", {"[p, 4]", "{p, -1}"}, "[p, 4]", sizes("p=0.."), cautions("p >= 1")},
      {"Reshape", {"[b, 6]", "int64[2]"}, "[data(1, 6*b), data(1, 6*b)]"},
  });
}

TEST(Axes, AreAddedDroppedAndMoved) {
  check_rows({
      {"Flatten", "[b, h, 4]", "[b, 4*h]"},
      {"Flatten<axis=2>", "[b, h]", "[b*h, 1]"},
      {"Squeeze", {"[b, n, 1]", "{1, -1}"}, "[b]", needs("n == 1")},
      {"Squeeze", "[1, n + 1, 1]", "[n + 1]"},
      {"Squeeze", {"[1, 2, 1]", "int64[0] = {}"}, "[2]", warns("empty")},
      {"s = Squeeze(x); y = Transpose<perm=[1, 0]>(s)", "x: [n, 1, 4]", "y: [4, n]",
       needs("n != 1")},
      {"Squeeze@11<axes=[0]>", "{n}", "n"},
      {"Unsqueeze", {"[b, n]", "{0, -1}"}, "[1, b, n, 1]"},
      {"com.microsoft.ExpandDims", {"[b, n]", "int32[] = {-1}"}, "[b, n, 1]"},
      {"Unsqueeze", {"[b]", "{0, 0}"}, fails("differ")},
      {"Unsqueeze", {"[b]", "int64[2]"}, "[?, ?, ?]", unknown("axes")},
      {"Transpose", "[a, b, 3]", "[3, b, a]"},
      {"Transpose", "int64[2, 2] = {a, b, 1, 2}", "int64[2, 2] = {a, 1, b, 2}"},
      {"Transpose<perm=[0, 0]>", "[a, b]", fails("once")},
      {"Transpose<perm=[1, 0]>", "[a, b, 3]", fails("rank")},
  });
}

TEST(Slice, Clamps) {
  check_rows({
      {"Slice", {"[64]", "{0}", "{n}"}, "[min(n, 64)]"},
      {"Slice", {"[b, n]", "{1}", "{9223372036854775807}", "{1}"}, "[b, n - 1]"},
      {"Slice", {"[n]", "{-3}", "{9223372036854775807}"}, "[min(n, 3)]"},
      {"Slice", {"[n]", "{2}", "{-2}"}, "[max(n - 4, 0)]"},
      {"Slice", {"[n]", "{1}", "{n}", "{0}", "{2}"}, "[n//2]"},
      {"Slice", {"[n]", "{0}", "{1 - p}"}, "[0 if p == 1 else max(n + 1 - p, 0)]"},
      {"Slice", {"[n]", "{-1}", "{-9223372036854775807}", "{0}", "{-3}"}, "[(n + 2)//3]"},
      {"Slice", {"[n]", "{-1}", "{2147483647}", "{0}", "{-1}"}, "[n]", warns("backward")},
      {"Slice", {"[5]", "{-10}", "{-100}", "{0}", "{-1}"}, "[1]"},
      {"Slice", {"[0]", "{-1}", "{-100}", "{0}", "{-1}"}, "[0]"},
      {"Slice", {"[5]", "{1}", "{9}", "{0}", "{9223372036854775807}"}, "[1]"},
      {"Slice", {"[5]", "{4}", "{0}", "{0}", "{-9223372036854775808}"}, "[1]"},
      {"Slice", {"[n]", "{0}", "{n}", "{0}", "{0}"}, fails("steps")},
      {"Slice", {"[n]", "{0, 0}", "{1, 1}", "{0, 0}"}, fails("differ")},
      {"Slice@9<starts=[1], ends=[3]>", "{a, b, c, d}", "{b, c}"},
      {"Slice", {"{a, b, c}", "{-1}", "{-9}", "{0}", "{-2}"}, "{c, a}"},
      {"Slice", {"[b, n]", "{0}", "int64[1]", "{1}"}, "[b, data(0, n)]"},
  });
}

TEST(Split, DividesAnAxis) {
  check_rows({
      {"Split@13", "[n, 4]", {"[n//2, 4]", "[n//2, 4]"}, needs("n % 2 == 0")},
      {"Split", {"[n]", "{2, n - 2}"}, {"[2]", "[n - 2]"}, needs("n >= 2")},
      {"Split@11<split=[1, 2]>", "{a, b, c}", {"{a}", "{b, c}"}},
      {"Split<num_outputs=2>", "[n]", {"[(n + 1)//2]", "[n//2]"}, cautions("n >= 2")},
      {"Split<num_outputs=4>", "[5]", fails("fit"), outputs(4)},
      {"Split", {"[4]", "{1, 2}"}, fails("add up"), outputs(2)},
  });
}

TEST(Concat, JoinsSizes) {
  check_rows({
      {"Concat<axis=1>", {"[b, p, 8]", "[b, n, 8]"}, "[b, p + n, 8]"},
      {"Concat<axis=0>", {"[2, h + 1]", "[3, 2*(h//2) + 1]"}, "[5, h + 1]", needs("h % 2 == 0")},
      {"Concat<axis=0>", {"[2, 4]", "[3, 5]"}, fails("agree on axis 1")},
      {"Concat<axis=0>", {"[2, 4]", "[3]"}, fails("rank")},
      {"Concat<axis=1>",
       {"[a, p]", "[b, 4]"},
       "[b, p + 4]",
       sizes("p=0.."),
       needs("p == 0 or a == b")},
      {"Concat<axis=0>",
       {"[1]", "[0, 4]"},
       "[...]",
       unknown("ranks"),
       warns("otherwise than onnx infers")},
      {"Concat<axis=0>", {"[0, 2]", "[3, 0]"}, "[3, 2]", warns("otherwise than onnx infers")},
      {"Concat<axis=0>", {"{a}", "{-1, b}"}, "{a, -1, b}"},
      {"Concat<axis=1>",
       {"int64[2, 1] = {a, b}", "int64[2, 1] = {1, 2}"},
       "int64[2, 2] = {a, 1, b, 2}"},
      {"Concat<axis=0>", {"[...]", "[n, 4]"}, "[?, 4]"},
  });
}

TEST(Layout, RepeatsAndPads) {
  check_rows({
      {"Expand", {"[n, 1]", "{b, 1, 4}"}, "[b, n, 4]"},
      {"Expand", {"[3]", "{n}"}, "[3]", needs("n == 1 or n == 3")},
      {"Expand", {"[1]", "{-1}"}, fails("negative")},
      {"Expand", {"{n}", "{2}"}, "{n, n}"},
      {"Tile", {"[n, 2]", "{2, b}"}, "[2*n, 2*b]"},
      {"Tile", {"{a, b}", "{2}"}, "{a, b, a, b}"},
      {"Pad", {"[b, n]", "{0, 1, 0, -3}"}, "[b, n - 2]", needs("n >= 2")},
      {"Pad", {"[b, n]", "{1, 2}", "", "{-1}"}, "[b, n + 3]"},
      {"Pad", {"{a, b}", "{-1, 2}", "7"}, "{b, 7, 7}"},
      {"Pad@10<pads=[3, 1], mode=reflect>", "[n]", "[n + 4]", needs("n >= 4")},
      {"Pad<mode=edge>", {"[n]", "{-3, 2}"}, "[n - 1]", needs("n >= 4")},
      {"Pad<mode=reflect>", {"[0, 2]", "{0, 5, 0, 1}"}, "[0, 8]"},
      {"Pad<mode=wrap>", {"[p, 2]", "{0, 1, 0, 1}"}, "[p, 4]", sizes("p=0.."), needs("p >= 1")},
      {"Pad", {"[b, n]", "{1, 2}"}, fails("4 pads")},
      {"CenterCropPad<axes=[1]>", {"[b, h]", "{n}"}, "[b, n]"},
      {"CenterCropPad", {"[2]", "{-1}"}, "[0]", warns("otherwise than onnx infers")},
      {"Crop@8<border=[1, 2, 3, 4]>", "[b, 3, h, 9]", "[b, 3, h - 6, 5]", needs("h >= 6")},
      {"com.microsoft.UnfoldTensor<size=3, step=2>", "[b, n]", "[b, (n - 1)//2, 3]",
       needs("n >= 3")},
      {"DepthToSpace<blocksize=2>", "[b, c, h, 3]", "[b, c//4, 2*h, 6]", needs("c % 4 == 0")},
      {"SpaceToDepth<blocksize=2>", "[b, 3, h, 4]", "[b, 12, h//2, 2]", needs("h % 2 == 0")},
      {"SpaceToDepth<blocksize=0>", "[b, 3, h, 4]", fails("blocksize")},
      {"ReverseSequence", {"[n, 2]", "{1, 3}"}, "[n, 2]", needs("n >= 3")},
  });
}

TEST(Indexing, ShapesAndElements) {
  check_rows({
      {"Gather<axis=1>", {"[a, 9, 4]", "int64[b, n]"}, "[a, b, n, 4]"},
      {"Gather", {"{a, b, 3}", "-2"}, "b"},
      {"Gather<axis=1>", {"int64[2, 2] = {a, b, 1, 2}", "{1, 0}"}, "int64[2, 2] = {b, a, 2, 1}"},
      {"Gather", {"{4, 7}", "n % 2"}, "4 + 3*(n % 2)"},
      {"Gather", {"[n]", "{2, -4}"}, "[2]", needs("n >= 4")},
      {"Gather", {"{a, b}", "2"}, fails("indices")},
      {"Gather", {"[p]", "int64[n]"}, "[n]", sizes("p=0.."), needs("p >= 1")},
      {"GatherElements<axis=1>", {"[a, 3]", "int64[b, n]"}, "[b, n]", needs("b <= a")},
      {"GatherElements", {"{a, b}", "{1, 1, -2}"}, "{b, b, a}"},
      {"GatherND<batch_dims=1>", {"[b, 5, 4]", "int64[b, n, 1]"}, "[b, n, 4]"},
      {"GatherND<batch_dims=1>", {"[2, 3]", "int64[n, 1]"}, "[n]", needs("n % 2 == 0")},
      {"GatherND", {"int64[2, 2] = {a, b, c, d}", "int64[1, 2] = {1, 0}"}, "{c}"},
      {"GatherND", {"[2, 3]", "int64[n, 3]"}, fails("coordinates")},
      {"ScatterElements", {"{a, b, c}", "{-1}", "{7}"}, "{a, b, 7}"},
      {"Scatter@9", {"[4, a]", "int64[n, b]", "[n, b]"}, "[4, a]", needs("b <= a")},
      {"ScatterND", {"[b, 4]", "int64[n, 1]", "[m, 4]"}, "[b, 4]", needs("m == n")},
      {"ScatterND", {"{a, b}", "int64[1, 1] = {0}", "{7}"}, "{7, b}"},
      {"TensorScatter", {"[2, 8, 4]", "[2, n, 4]", "{0, 3}"}, "[2, 8, 4]", needs("n <= 5")},
  });
}

TEST(Indexing, AttainedBoundsAreConditions) {
  check_rows({
      {"Gather", {"[8, 2]", "int64[n] in p..p + n - 1"}, "[n, 2]", needs("p + n <= 8")},
      {"i = Range(2, n, 1); y = Gather(t, i)", {"n: n", "t: [1]"}, "y: _", needs("n <= 2")},
      {"r = Range(0, n, 1); c = Unsqueeze(r, {1}); d = Sub(r, c); i = Add(d, 4); y = Gather(t, i)",
       {"n: n", "t: [9]"},
       "y: [n, n]",
       needs("n <= 5")},
      {"r = Range(0, n, 1); i = Clip(r, 0, 3); y = Gather(t, i)", {"n: n", "t: [4]"}, "y: [n]"},
      {"r = Range(0, n, 1); i = Mod(r, 6); y = Gather(t, i)",
       {"n: n", "t: [4]"},
       "y: [n]",
       needs("n <= 4")},
      {"i = Slice({0, 2, 4, 6, 8, 10}, {0}, n); y = Gather(t, i)",
       {"n: {n}", "t: [7]"},
       "y: _",
       needs("n <= 4")},
      {"c = Concat<axis=-1>(i, j); y = GatherND(t, c)",
       {"i: int64[n, 1] in 0..n - 1", "j: int64[n, 1] in 0..m", "t: [4, 9]"},
       "y: [n]",
       needs("n <= 4 and m <= 8")},
      {"r = Range(0, n, 1); u = Cast<to=uint8>(r); i = Cast<to=int64>(u); y = Gather(t, i)",
       {"n: n", "t: [4]"},
       "y: [n]",
       needs("n <= 4")},
      {"r = Range(0, n, 1); i = Div(r, -2); y = Gather(t, i)",
       {"n: n", "t: [4]"},
       "y: [n]",
       needs("n <= 10")},
      {"r = Range(p, e, 1); y = Gather(r, -1)", {"p: p", "e: p + n"}, "y: p + n - 1"},
  });
}

TEST(Indexing, MereBoundsAreCautions) {
  check_rows({
      {"r = Range(0, n, 1); i = Where(k, r, 0); y = Gather(t, i)",
       {"n: n", "k: bool[n]", "t: [4]"},
       "y: [n]",
       cautions("n <= 4")},
      {"m = Cast<to=int32>(k); s = CumSum(m, 1); p = Mul(s, m); y = Gather(t, p)",
       {"k: bool[b, n]", "t: [6]"},
       "y: [b, n]",
       cautions("n <= 5")},
      {"r = Range(0, n, 1); k = Less(r, 3); i = Where(k, r, 3); y = Gather(t, i)",
       {"n: n", "t: [4]"},
       "y: [n]",
       unknown("whose range is not known")},
      {"Gather", {"[4]", "int64[n] within 0..255"}, "[n]", cautions("False")},
  });
}

TEST(Selection, BoundsSizesThatDependOnContents) {
  check_rows({
      {"NonZero", "[b, n]", "int64[2, data(0, b*n)]"},
      {"NonZero", "{0, 3, n}", "int64[1, 2] = {1, 2}"},
      {"NonZero", "int64[n] in 1..1", "int64[1, n] in 0..n - 1"},
      {"Compress<axis=1>", {"[b, n]", "bool[4]"}, "[b, data(0, min(n, 4))]"},
      {"Compress", {"[n]", "bool[3] = {1, 0, 1}"}, "[2 if n >= 3 else 1]"},
      {"Unique", "[b, n]", {"[data(1, b*n)]", "int64[data]", "int64[b*n]"}},
      {"Unique<axis=0>", "int64[3, 2] = {1, 2, 1, 3, 1, 2}", "[2, 2]"},
      {"TopK", {"[b, n]", "{3}"}, {"[b, 3]", "int64[b, 3] within 0..n - 1"}, needs("n >= 3")},
      {"com.microsoft.Unique", "[n]", {"[data(1, n)]", "int64[n]", "int64[data]"}},
      {"TopK@9<k=2, axis=0>", "[4, n]", {"[2, n]", "int64[2, n]"}},
      {"TopK", {"[n]", "int64[1]"}, {"[data(0, n)]", "_"}},
  });
}

TEST(Reductions, DropOrKeepAxes) {
  check_rows({
      {"ReduceMean@13<axes=[-1]>", "[b, n]", "[b, 1]"},
      {"ReduceSum<keepdims=0>", {"[b, n, 4]", "{0, 0, 2}"}, "[n]"},
      {"ReduceL2<keepdims=0>", "[b, n]", "[]"},
      {"ReduceSum<noop_with_empty_axes=1>", "[b, n]", "[b, n]"},
      {"ReduceMax", {"[0, 3]", "{0}"}, "[1, 3]"},
      {"ReduceMax", {"bool[p, 3]", "{0}"}, "[1, 3]", sizes("p=0.."), needs("p >= 1")},
      {"ReduceSum", {"[b, 1]", "int64[1]"}, "[?, 1]", unknown("axes")},
      {"ArgMax<axis=1, keepdims=0>", "[b, n]", "int64[b] within 0..n - 1"},
      {"ArgMin", "[p, 3]", "int64[1, 3]", sizes("p=0.."), needs("p >= 1")},
  });
}

TEST(Reductions, FollowElements) {
  check_rows({
      {"ReduceProd<keepdims=0>", "{b, n, 4}", "4*b*n"},
      {"ReduceMax<keepdims=0>", {"int64[2, 2] = {a, 1, 3, b}", "{0}"}, "{max(a, 3), b}"},
      {"ReduceMean", "{-2, -3}", "{-2}"},
      {"ReduceSumSquare<noop_with_empty_axes=1>", "{n, 3}", "{n**2, 9}"},
      {"ReduceMax<keepdims=0>", "int64[n] in 0..n - 1", "n - 1"},
      {"ArgMax<keepdims=0>", "{3, n}", "1 if n > 3 else 0"},
      {"CumSum", {"[n]", "3"}, "[0]", needs("n == 0"), sizes("n=0..")},
      {"CumSum", {"[n]", "3"}, fails("within rank 1")},
      {"CumSum", {"{a, b, 2}", "0"}, "{a, a + b, a + b + 2}"},
      {"CumProd<exclusive=1, reverse=1>", {"{a, b, 2}", "0"}, "{2*b, 2, 1}"},
      {"CumSum", {"int64[b, n] in 1..1", "1"}, "int64[b, n] in 1..n"},
  });
}

}  // namespace
}  // namespace dimwise::rule_test
