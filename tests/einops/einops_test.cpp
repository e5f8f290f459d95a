#include "dimwise/einops.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <complex>
#include <numeric>

namespace {

/// A tensor of another library, which holds its elements.
struct Matrix {
  std::vector<int> elements{1, 2, 3, 4};
};

}  // namespace

template <>
struct dimwise::TensorAdapter<Matrix> {
  static std::array<int, 2> shape(const Matrix& /*matrix*/) { return {2, 2}; }
  static auto* data(auto& matrix) { return matrix.elements.data(); }
};

namespace dimwise {
namespace {

using Ints = std::vector<int>;

Array<int> counting(const Dims& shape) {
  const Array<int> array(shape);
  std::iota(array.data(), array.data() + array.size(), 1);
  return array;
}

template <class T>
std::vector<std::remove_const_t<T>> values(const Strided<T>& tensor) {
  const AnyArray copy = tensor.erased().clone();
  const auto* const first = static_cast<const T*>(copy.data());
  return {first, first + copy.size()};
}

std::string error_of(const std::function<void()>& call) {
  const auto result = attempt(call);
  return result ? "no error" : std::string(result.error().code()) + ": " + result.error().what();
}

#define EXPECT_ERROR(call, text) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, error_of([&] { (void)(call); }))

TEST(Rearrange, GivesAViewIfStridesAllowAndElseOneAlignedCopy) {
  const Array<int> memory = counting({1, 2, 2, 3});
  const View<const int> x = memory;
  const ViewOrCopy<const int> moved = rearrange<"b c h w -> b (h w) c">(x);
  EXPECT_TRUE(moved.is_view() && moved.data() == x.data());
  EXPECT_EQ(moved.strides(), (Dims{12, 1, 6}));
  const auto mixed = rearrange<"b c h w -> b (w h c)">(x);
  EXPECT_FALSE(mixed.is_view());
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(mixed.data()) % 64, 0U);
  EXPECT_EQ(values(mixed), (Ints{1, 7, 4, 10, 2, 8, 5, 11, 3, 9, 6, 12}));
  EXPECT_EQ(values(rearrange(x, "b c h w -> b (w h c)")), values(mixed));
  EXPECT_STREQ(try_view<"b c h w -> b (w h c)">(x).error().code(), "not-a-view");
  EXPECT_EQ(contiguous(x).data(), x.data());
  EXPECT_TRUE(contiguous(moved).is_contiguous());
}

TEST(Rearrange, MovesElementsOfAnyType) {
  using Pixel = std::array<char, 3>;
  const Pixel pixels[] = {{1}, {2}, {3}, {4}};
  EXPECT_EQ(rearrange<"i j -> (j i)">(View(pixels, {2, 2}))(1)[0], 3);
  const std::complex<double> numbers[] = {1, 2, {3, 1}, 4};
  EXPECT_EQ(einsum<"i j -> j i">(View(numbers, {2, 2}))(0, 1), numbers[2]);
  EXPECT_ERROR(einsum<"i ->">(View(numbers, {4})), "not complex128");
  EXPECT_ERROR((reduce<"i ->", Reduction::sum>(View(pixels, {4}))), "no sum of a type of 3 bytes");
}

TEST(Results, DoNotDangle) {
  const Array<int> shared = rearrange<"i j -> j i">(counting({2, 2}));
  EXPECT_EQ(values(shared), (Ints{1, 3, 2, 4}));
  const Array<int> copied = rearrange<"i j -> j i">(Matrix());
  EXPECT_EQ(values(copied), (Ints{1, 3, 2, 4}));
  EXPECT_EQ(values(unpack<"*">(counting({3}), {{}, {-1}})[1]), (Ints{2, 3}));

  Matrix named;
  const ViewOrCopy<int> borrowed = rearrange<"i j -> j i">(named);
  EXPECT_EQ(borrowed.data(), named.elements.data());
  EXPECT_NE(Array<int>(borrowed).data(), named.elements.data());
  static_assert(!std::is_constructible_v<View<int>, Array<int>>);
  static_assert(!std::is_constructible_v<View<int>, View<const int>&>);
}

TEST(Repeat, IsAZeroStrideViewThatKeepsTheOtherStrides) {
  const Array<int> transposed = view<"r c -> c r">(counting({3, 2}));
  EXPECT_EQ(view<"r c -> r copy:4 c">(transposed).strides(), (Dims{1, 0, 2}));
  for (const int copies : {0, 1}) {
    const auto repeated = repeat<"r c -> r copy c">(transposed, "copy"_d = copies);
    EXPECT_EQ(repeated.shape(), (Dims{2, copies, 3}));
    EXPECT_EQ(repeated.strides(), (Dims{1, 0, 2}));
  }
  EXPECT_EQ(values(einops<"r c -> r (copy:3 c)">(counting({2, 2}))),
            (Ints{1, 2, 1, 2, 1, 2, 3, 4, 3, 4, 3, 4}));
}

TEST(AddAxes, TakesPositionsInAnyOrder) {
  const Array<int> x = counting({2, 3});
  const Array<int> wide = add_axes(x, 4, {{3, 5}, {1, 4}}).value();
  EXPECT_EQ(wide.shape(), (Dims{2, 4, 3, 5}));
  EXPECT_EQ(wide.strides(), (Dims{3, 0, 1, 0}));
  EXPECT_STREQ(add_axes(x, 4, {{1, 5}, {1, 4}}).error().code(), "binding-conflict");
  EXPECT_STREQ(add_axes(x, 3, {{3, 5}}).error().code(), "out-of-range");
  EXPECT_STREQ(add_axes(x, 3, {{-1, 5}}).error().code(), "out-of-range");
  EXPECT_STREQ(add_axes(x, 3, {{0, -1}}).error().code(), "negative-size");
  EXPECT_STREQ(add_axes(x, 4, {{0, 5}}).error().code(), "wrong-rank");
}

TEST(Reduce, HasNumPysResultTypes) {
  const Array<int> x = counting({2, 2});
  const Array<std::int64_t> sums = reduce<"i j -> j", Reduction::sum>(x);
  const Array<double> means = reduce<Reduction::mean>(x, "i j -> i");
  const Array<bool> any = reduce<"... ->", Reduction::any>(x);
  EXPECT_EQ(values(sums), (std::vector<std::int64_t>{4, 6}));
  EXPECT_EQ(values(means), (std::vector{1.5, 3.5}));
  EXPECT_TRUE(any());
  const float with_nan[] = {1, NAN, 3};
  EXPECT_TRUE(std::isnan(reduce<"i ->", Reduction::max>(View(with_nan, {3}))()));
}

TEST(Einops, MixesReductionsAndRepeats) {
  const Array<double> means = einops<"b mean(h w) c -> b copy:4 c">(counting({1, 2, 2, 2}));
  EXPECT_EQ(values(means), (std::vector<double>{4, 5, 4, 5, 4, 5, 4, 5}));
  EXPECT_EQ(values(einops<"(h max(2)) -> h">(counting({6}))), (Ints{2, 4, 6}));
  // The sum runs first, being further right: max(1 + 5, 4 + 3).
  const int crossed[] = {1, 5, 4, 3};
  const Array<std::int64_t> out({2});
  einops_into<"max(i) sum(j) -> 2">(out, View(crossed, {2, 2}));
  EXPECT_EQ(values(out), (std::vector<std::int64_t>{7, 7}));
}

TEST(Into, HandlesOverlapAndRefusesABadOutput) {
  const Array<int> x = counting({2, 2});
  rearrange_into<"i j -> j i">(x, x);
  EXPECT_EQ(values(x), (Ints{1, 3, 2, 4}));
  einsum_into<"i j, j k -> i k">(x, x, x);
  EXPECT_EQ(values(x), (Ints{7, 15, 10, 22}));
  reduce_into<"i j -> i", Reduction::max>(View(x.data() + 3, {2}, {-1}), x);
  EXPECT_EQ(values(x), (Ints{7, 15, 22, 15}));
  repeat_into<"i -> i 2">(x, View(x.data(), {2}));
  EXPECT_EQ(values(x), (Ints{7, 7, 15, 15}));

  int other[6];
  EXPECT_ERROR(rearrange_into<"i j -> j i">(View(other, {2, 2}, {1, 1}), x), "may overlap itself");
  EXPECT_ERROR(rearrange_into<"i j -> j i">(View(other, {2, 3}), x),
               "the result is [2, 2], but the output is [2, 3]");
  EXPECT_ERROR(rearrange_into<"i j -> j i">(Array<float>({2, 2}).erased(), x),
               "the output holds float32");
  const View<const int> fixed(other, {2, 2});
  EXPECT_ERROR(rearrange_into(fixed.erased(), x, "i j -> j i"), "read-only");
}

TEST(Lists, AreStackedPackedAndUnpacked) {
  const std::vector list{counting({2}), rearrange<"i 1 -> i">(counting({2, 1}))};
  EXPECT_EQ(values(rearrange<"n i -> (i n)">(list)), (Ints{1, 1, 2, 2}));
  const auto [packed, shapes] = pack<"b *">(counting({2}), counting({2, 1, 2}));
  EXPECT_EQ(values(packed), (Ints{1, 1, 2, 2, 3, 4}));
  EXPECT_EQ(shapes, (std::vector<Dims>{{}, {1, 2}}));
  EXPECT_EQ(values(unpack(packed, shapes, "b *")[1]), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(pack(list, "* i").tensor.shape(), (Dims{2, 2}));
  EXPECT_ERROR(unpack<"b *">(packed, {{2}, {2}}), "is 3, but the shapes add up to 4");
  EXPECT_ERROR(unpack<"b *">(packed, {{-1}, {-1}}), "only one size can be -1");
  EXPECT_ERROR(pack<"b *">(packed, counting({3})), "[2, 3] and [3] differ outside '*'");
  EXPECT_ERROR(rearrange<"n i -> i n">(std::vector{counting({2}), counting({3})}), "item 1 is [3]");
  EXPECT_ERROR(rearrange<"n -> n">(std::vector<Array<int>>()), "an empty list");
}

TEST(ParseShape, GivesSizesForLaterPatterns) {
  const ParsedShape sizes = parse_shape<"b _ ... w">(counting({2, 9, 1, 1, 3}));
  EXPECT_EQ(sizes["w"], 3);
  EXPECT_ERROR(sizes["h"], "unknown-name");
  EXPECT_EQ(rearrange(counting({6}), "(n w) -> n w", sizes.bindings()).shape(), (Dims{2, 3}));
  EXPECT_ERROR(parse_shape(Dims{2, 3}, "b 4"), "is 3, but '4' needs 4");
}

TEST(Einsum, SplitsGroupsAndChoosesAnOrder) {
  const Array<int> x = counting({1, 4});
  EXPECT_EQ(values(einsum<"i (h d), j (h d) -> h i j">(x, x, "h"_d = 2)), (Ints{5, 25}));
  EXPECT_EQ(values(einsum("i (h d), d -> h", x, counting({2}))), (Ints{5, 11}));
  EXPECT_EQ(einsum<"i i ->">(counting({3, 3}))(), 15);
  const EinopsRecipe chain(Operation::einsum, "i j, j k, k l -> i l");
  EXPECT_EQ(chain.plan_einsum(std::vector<Dims>{{99, 99}, {99, 99}, {99, 2}}).path,
            (Dims{1, 2, 0, 1}));
  EXPECT_EQ(chain.plan_einsum(std::vector<Dims>{{2, 99}, {99, 99}, {99, 99}}).path,
            (Dims{0, 1, 0, 1}));
}

template <class T>
void expect_sums_to_wrap() {
  const T most = std::numeric_limits<T>::max();
  const Array<T> x = contiguous(repeat<"-> 2 3000">(Array<T>(View(&most, Dims{}))));
  // In wrapping arithmetic, the square of the largest value is 1, and twice that value is -2.
  EXPECT_EQ(values(einsum<"i j, i j -> j">(x, x)), std::vector<T>(3000, 2));
  EXPECT_EQ(values(einsum<"i j -> j">(x)), std::vector<T>(3000, static_cast<T>(-2)));
}

TEST(Einsum, KeepsTheTypeOfIntegers) {
  expect_sums_to_wrap<std::int8_t>();
  expect_sums_to_wrap<std::uint16_t>();
  expect_sums_to_wrap<std::int64_t>();
}

TEST(Errors, SayWhatIsWrongWithAShape) {
  const Array<int> x = counting({2, 3});
  EXPECT_EQ(
      error_of([&] { rearrange(x, "a (b c) -> a b c", {{"c", 2}}); }),
      "wrong-size: rearrange \"a (b c) -> a b c\": axis 1 of [2, 3] is 3, but '(b c)' needs a "
      "multiple of 2");
  EXPECT_ERROR(rearrange(x, "a -> a"), "'a' needs rank 1, but the shape is [2, 3]");
  EXPECT_ERROR(rearrange(x, "a b -> b a", {{"a", -1}}), "negative-size");
  EXPECT_ERROR(rearrange(x, "a:2 b -> b a", {{"a", 3}}), "binding-conflict");
  EXPECT_ERROR(rearrange(counting({0}), "(a b) -> a b", {{"a", 0}}), "'b' could have any size");
  EXPECT_ERROR(repeat(x, "a b -> a b c", {{"c", INT64_MAX}}), "too-large");
  EXPECT_ERROR(reduce<Reduction::min>(counting({0}), "a ->"), "min needs an element");
  EXPECT_ERROR(einsum("i j, j k -> i k", x, x), "axis 0 of operand 1 [2, 3] is 2, but 'j' is 3");
  EXPECT_ERROR(einsum("i i -> i", counting({1, 3})), "'i' is 1 beside it");
  EXPECT_ERROR(einsum("i -> i", {{"i", 4}}, counting({1})), "it is 1 in every operand");
  EXPECT_ERROR(einsum("i j, j -> i", x), "tensor-count");
  EXPECT_ERROR(einsum("i j, j -> i", x, Array<float>({3}).erased()), "tensor 1 holds float32");
  EXPECT_ERROR(x(2, 0), "[2, 3] has no element [2, 0]");
  EXPECT_ERROR(View(x.data(), {2, -1}), "negative-size");
  EXPECT_ERROR(View(x.data(), {2, 3}, {1}), "wrong-rank");
  EXPECT_ERROR(View(x.data(), {2}, {INT64_MIN}), "too-large");
  EXPECT_ERROR(View<int>(nullptr, {2}), "has no data");
  EXPECT_ERROR(View<float>(x.erased()), "the elements are int32, not float32");
  EXPECT_ERROR(EinopsRecipe(Operation::pack, "*").apply(x.erased()), "another operation");
}

TEST(Errors, SayWhatIsWrongWithAPattern) {
  using enum Operation;
  const std::tuple<Operation, const char*, const char*> rows[] = {
      {rearrange, "a b", "rearrange needs a '->'"},
      {rearrange, "a, b -> a b", "describes one tensor"},
      {rearrange, "a a -> a", "column 3: 'a' appears twice"},
      {rearrange, "a b -> a", "'b' is not in the result"},
      {rearrange, "a -> a b", "'b' is only in the result"},
      {rearrange, "2 a -> a 2", "each '2' is an axis of its own"},
      {rearrange, "(a ...) -> a ...", "in parentheses"},
      {rearrange, "_ a -> a", "belongs to parse_shape"},
      {rearrange, "a_ -> a_", "underscore"},
      {rearrange, "a:2 -> a:3", "another size"},
      {rearrange, "(a b) -> a b", "unsolvable"},
      {repeat, "a -> a b", "give the size of the new axis 'b'"},
      {repeat, "a -> a ...", "only in the result"},
      {reduce, "sum(a) ->", "only einops"},
      {einops, "a b -> a", "put it in a reduction"},
      {einops, "sum(a) -> a", "and yet in the result"},
      {einops, "a -> a sum(2)", "belongs before"},
      {einops, "a sum() -> a", "reduces no axis"},
      {einsum, "i -> i i", "appears twice"},
      {einsum, "* -> *", "belongs to pack"},
      {pack, "a b", "needs a '*'"},
      {pack, "(a) *", "only names"},
      {parse_shape, "(a b)", "cannot split"},
  };
  for (const auto& row : rows) {
    EXPECT_ERROR(EinopsRecipe(std::get<0>(row), std::get<1>(row)).checked(), std::get<2>(row));
  }
}

TEST(Threads, HaveALimit) {
  const int usual = thread_limit();
  set_thread_limit(1);
  EXPECT_EQ(thread_limit(), 1);
  set_thread_limit(0);
  EXPECT_EQ(thread_limit(), usual);
}

}  // namespace
}  // namespace dimwise
