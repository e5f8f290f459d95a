#include <gtest/gtest.h>

#include "rule_case.hpp"

namespace dimwise::rule_test {
namespace {

TEST(If, IsDecidedOrJoinedBySizes) {
  check_rows({
      {"n = Size(x); c = Greater(n, 0)"
       "y = If<then_branch=() => (t) { t = Relu(x) },"
       "       else_branch=() => (e) { e = Reshape(x, {7, 0, 0}) }>(c)",
       "x: [a]", "y: [a]"},
      {"n = Size(x); c = Greater(n, 4)"
       "y = If<then_branch=() => (t) { t = Slice(x, {0}, {4}) },"
       "       else_branch=() => (e) { e = Relu(x) }>(c)",
       "x: [a]", "y: [min(a, 4)]"},
      {"n = Size(x); c = Less(n, 3)"
       "y = If<then_branch=() => (t) { t = Concat<axis=0>(x, x) },"
       "       else_branch=() => (e) { e = Relu(x) }>(c)",
       "x: [a]", "y: [2*a if a < 3 else a]"},
  });
}

TEST(If, DemandsOnlyUnderItsCondition) {
  check_rows({
      {"n = Size(x); c = Greater(n, 4)"
       "y = If<then_branch=() => (t) { t = Reshape(x, {2, -1}) },"
       "       else_branch=() => (e) { e = Reshape(x, {1, -1}) }>(c)",
       "x: [a]", "y: [2 if a > 4 else 1, a//2 if a > 4 else a]", needs("a <= 4 or a % 2 == 0")},
      {"n = Size(x); c = Greater(n, 4)"
       "y = If<then_branch=() => (t) { t = Reshape(x, {3}) },"
       "       else_branch=() => (e) { e = Relu(x) }>(c)",
       "x: [a]", "y: [a]", needs("a <= 4")},
  });
}

TEST(If, OnContentsGivesBoundsAndCautions) {
  check_rows({
      {"y = If<then_branch=() => (t) { t = Concat<axis=0>(x, x) },"
       "       else_branch=() => (e) { e = Relu(x) }>(c)",
       {"x: [a, b]", "c: bool[]"},
       "y: [data(a, 2*a), b]"},
      {"y = If<then_branch=() => (t) { r = Reshape(x, {2, -1}); t = Reshape(r, {-1}) },"
       "       else_branch=() => (e) { e = Relu(x) }>(c)",
       {"x: [a]", "c: bool[]"},
       "y: [data]",
       cautions("a % 2 == 0")},
      {"y = If<then_branch=() => (t) { t = Add(x, w) },"
       "       else_branch=() => (e) { e = Mul(x, w) }>(c)",
       {"x: [a]", "w: [5]", "c: bool[]"},
       "y: [5]",
       needs("a == 5 or a == 1")},
  });
}

TEST(If, KeepsRanksApartUntilANodeSettlesThem) {
  check_rows({
      {"n = Shape<start=1>(x); c = Equal(n, {1})"
       "p = If<then_branch=() => (t) { t = Squeeze(x, {1}) },"
       "       else_branch=() => (e) { e = Identity(x) }>(c)"
       "r = Relu(p); y = Transpose<perm=[0]>(r)",
       "x: [a, b]",
       {"p: [a]", "y: [a]"},
       needs("b == 1")},
      {"n = Shape<start=1>(x); c = Equal(n, {1})"
       "p = If<then_branch=() => (t) { t = Squeeze(x, {1}) },"
       "       else_branch=() => (e) { e = Identity(x) }>(c)"
       "y = Reshape(p, {-1}); s = Shape(p); rank = Size(s)",
       "x: [a, b]",
       {"y: [a*b]", "rank: 1 if b == 1 else 2"},
       unknown("depends on a branch")},
  });
}

TEST(If, HidesARankThatOnlyTheLoaderRefuses) {
  check_rows({
      {"y = If<then_branch=() => (t) { t = Gemm@13(x, w) },"
       "       else_branch=() => (e) { e = Gemm@13(x, w) }>(c)",
       {"x: [4]", "w: [4, n]", "c: bool[]"},
       "y: [1, n]",
       warns("a matrix of one row"),
       unknown("inside a body")},
      {"Gemm@13", {"[4]", "[4, n]"}, fails("rank 2")},
  });
}

TEST(Loop, FollowsWhatItCarries) {
  check_rows({
      {"y = Loop<body=(i, c, s) => (d, t) { d = Identity(c); t = Relu(s) }>(m, , x)",
       {"x: [a, 3]", "m: n"},
       "y: [a, 3]"},
      {"y = Loop<body=(i, c, s) => (d, t) { d = Identity(c); t = Concat<axis=0>(s, x) }>(m, , x)",
       {"x: [a, 3]", "m: n - 3"},
       "y: [a + a*max(n - 3, 0), 3]"},
      {"y = Loop<body=(i, c, s) => (d, t) { d = Identity(c); t = Add(s, w) }>(m, , x)",
       {"x: [1]", "w: [a]", "m: n - 1"},
       "y: [1 if n == 1 else a]"},
      {"y = Loop<body=(i, c, s) => (d, t) { d = Identity(c); t = Concat<axis=0>(s, s) }>(m, , x)",
       {"x: [a]", "m: n + 1"},
       "y: [data]"},
      {"y = Loop<body=(i, c, k) => (d, t) { d = Identity(c); t = Add(k, 3) }>(m, , 2)", "m: n",
       "y: 2 + 3*n"},
  });
}

TEST(Loop, CountsItsPasses) {
  check_rows({
      {"y = Loop<body=(i, c) => (d, t) { d = Identity(c); t = Relu(x) }>(m, )",
       {"x: [a]", "m: n"},
       "y: [n, a]"},
      {"go = Less(0, m)"
       "k, y = Loop<body=(i, c, j) => (d, t, s) { t = Add(j, 2); d = Less(t, m); s = Relu(x) }>"
       "(, go, 0)",
       {"x: [a]", "m: n"},
       {"k: 2*((n + 1)//2)", "y: [(n + 1)//2, a]"}},
      {"go = Less(0, m)"
       "y = Loop<body=(i, c) => (d, s) { v = ReduceSum<keepdims=0>(x); d = Less(v, 1.0);"
       "                                 s = Relu(x) }>(m, go)",
       {"x: [a]", "m: n + 1"},
       "y: [data(1, n + 1), a]"},
  });
}

TEST(Loop, DemandsOfEveryPass) {
  check_rows({
      {"y = Loop<body=(i, c) => (d, t) { d = Identity(c); t = Gather(x, i) }>(m, )",
       {"x: [a, 3]", "m: n"},
       "y: [n, 3]",
       needs("n <= a")},
      {"y = Loop<body=(i, c, s) => (d, t) { d = Identity(c); t = Reshape(s, {4}) }>(m, , x)",
       {"x: [3]", "m: n - 1"},
       "y: [3]",
       needs("n == 1")},
  });
}

TEST(Loop, FillsASequence) {
  check_rows({
      {"e = SequenceEmpty()"
       "all = Loop<body=(i, c, s) => (d, t) { d = Identity(c); t = SequenceInsert(s, x) }>(m, , e)"
       "y = ConcatFromSequence<axis=0>(all)",
       {"x: [a, 3]", "m: n"},
       {"all: seq([a, 3], n)", "y: [n*a, 3]"}},
      {"e = SequenceEmpty<dtype=int64>()"
       "all = Loop<body=(i, c, s) => (d, t) { d = Identity(c); r = Range(0, i, 1);"
       "                                      t = SequenceInsert(s, r) }>(m, , e)"
       "y = ConcatFromSequence<axis=0>(all)",
       "m: n", "y: [n*(n - 1)//2]"},
  });
}

TEST(Scan, StacksAlongItsAxes) {
  check_rows({
      {"s, y = Scan<num_scan_inputs=1, body=(h, v) => (k: [?], o: [?])"
       "{ k = Add(h, v); o = Neg(k) }>(z, x)",
       {"z: [b]", "x: [n, b]"},
       {"s: [b]", "y: [n, b]"}},
      {"y = Scan<num_scan_inputs=2, scan_input_axes=[1, 0], scan_output_axes=[-1],"
       "         body=(u, v) => (o: [?]) { o = Concat<axis=0>(u, v) }>(p, q)",
       {"p: [a, n]", "q: [m, b]"},
       "y: [a + b, n]",
       needs("n == m")},
  });
}

TEST(Loop, IsUnrolledIfShortAndIrregular) {
  check_rows({
      {"y = Loop<body=(i, c, s) => (d, t) { d = Identity(c); t = Unsqueeze(s, {0}) }>(3, , x)",
       "x: [a]", "y: [1, 1, 1, a]"},
      {"y = Loop<body=(i, c, s) => (d, t) { d = Less(i, 2); t = Concat<axis=0>(s, s) }>(9, , x)",
       "x: [a]", "y: [8*a]"},
      {"y = Loop<body=(i, c, s) => (d, t) { d = Identity(c); t = Unsqueeze(s, {0}) }>(m, , x)",
       {"x: [a]", "m: n + 40"},
       "y: [...]",
       unknown("whose rank or kind changes")},
  });
}

TEST(Driver, IsCompleteOnlyIfLostIndicesAreTheCallers) {
  check_rows({
      {"n = Size(x); h = Cast<to=float16>(n); d = Cast<to=int64>(h); y = Div(7, d)",
       "x: [n + 70000]", "y: []", unknown("integers that may be 0")},
      {"i = Add(x, 5); y = Gather(t, i)",
       {"x: int64[n + 70]", "t: [9, 2]"},
       "y: [n + 70, 2]",
       unknown("whose range is not known")},
      {"i = Cast<to=int64>(x); y = Gather(t, i)", {"x: [n]", "t: [9, 2]"}, "y: [n, 2]"},
      {"n = Size(x); r = Range(0, n, 1); f = Cast<to=float32>(r); s = Sin(f);"
       "i = Cast<to=int64>(s); y = Gather(t, i)",
       {"x: [n + 70]", "t: [9, 2]"},
       "y: [n + 70, 2]",
       unknown("whose range is not known")},
  });
}

TEST(Driver, GivesTwinNodesOneSize) {
  check_rows({
      {"p = NonZero(x); q = NonZero(x); a = Size(p); b = Size(q); y = Sub(a, b)", "x: [n]", "y: 0"},
  });
}

TEST(Sequences, KeepEachItem) {
  check_rows({
      {"SequenceConstruct", {"[a]", "[b, 2]"}, "seq{[a], [b, 2]}"},
      {"SequenceAt", {"seq{[a], [b, 2]}", "-1"}, "[b, 2]"},
      {"SequenceAt", {"seq{[a], [b]}", "2"}, fails("within the sequence")},
      {"SequenceAt", {"seq([a], n)", "2"}, "[a]", needs("n >= 3")},
      {"SequenceInsert", {"seq{[a], [b]}", "[3]", "1"}, "seq{[a], [3], [b]}"},
      {"SequenceErase", "seq{[a], [b]}", "seq{[a]}"},
      {"SequenceErase", {"seq([a], n)", "0"}, "seq([a], n - 1)"},
      {"SequenceLength", "seq([a], n)", "n"},
      {"ConcatFromSequence<axis=0>", "seq{[a, 2], [b, c]}", "[a + b, 2]", needs("c == 2")},
      {"ConcatFromSequence<axis=0>", "seq{[0, 5], [b, c]}", "[b, c]"},
      {"ConcatFromSequence<axis=0, new_axis=1>", "seq{[0, 5], [b, c]}", "[2, b, c]"},
      {"ConcatFromSequence<axis=0>", "seq{[1, 5], [2, 4]}", fails("length 2 [1, 5] [2, 4]")},
      {"s = SequenceConstruct(p, {4, 5}); y = ConcatFromSequence<axis=0>(s)", "p: {n}",
       "y: {n, 4, 5}"},
      {"ConcatFromSequence<axis=-1, new_axis=1>", "seq([a], n)", "[a, n]"},
      {"y = SequenceMap<body=(v, w) => (o) { o = Concat<axis=0>(v, w) }>(s, x)",
       {"s: seq([a], n)", "x: [b]"},
       "y: seq([a + b], n)"},
  });
}

TEST(Sequences, SplitAndJoinAgain) {
  check_rows({
      {"SplitToSequence<axis=1, keepdims=0>", "[a, n]", "seq([a], n)"},
      {"SplitToSequence", {"[n]", "{2, k}"}, "seq{[2], [k]}", needs("n == k + 2")},
      {"SplitToSequence<keepdims=0>",
       {"[n, 2]", "1"},
       "seq([2], n)",
       warns("drops the split axis")},
      {"SplitToSequence<keepdims=0>",
       {"[n, 2]", "3"},
       "seq([2], 1)",
       needs("n == 1"),
       warns("drops the split axis")},
      {"s = SplitToSequence(x, 3); last = SequenceAt(s, -1); y = ConcatFromSequence<axis=0>(s)",
       "x: [n]",
       {"last: [(n - 1) % 3 + 1]", "y: [n]"}},
  });
}

TEST(Optionals, KnowWhetherTheyAreFull) {
  check_rows({
      {"Optional", "[a]", "optional([a], 1)"},
      {"OptionalGetElement", "optional([a], 1)", "[a]"},
      {"OptionalGetElement", "optional([a], 0)", fails("not empty")},
      {"OptionalHasElement", "optional([a], 0)", "bool[] = {0}"},
      {"OptionalHasElement", "[a]", "bool[] = {1}"},
  });
}

TEST(Driver, WarnsOfADepartureOnlyIfItCanHappen) {
  check_rows({
      {"y = MaxPool<kernel_shape=[2], strides=[2]>(x)", "x: [1, 1, n]", "y: [1, 1, max(n//2, 1)]",
       warns("when n")},
      {"y = MaxPool<kernel_shape=[2], strides=[2]>(x); z = Reshape(x, {2, -1})", "x: [1, 1, n]",
       "y: [1, 1, n//2]", needs("n % 2 == 0")},
  });
}

}  // namespace
}  // namespace dimwise::rule_test
