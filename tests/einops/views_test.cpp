// Slices, flips, conversions, and what else a view offers besides patterns.
#include <gtest/gtest.h>

#include <numeric>
#include <sstream>

#include "dimwise/contract.hpp"
#include "dimwise/einops.hpp"

namespace dimwise {
namespace {

Array<std::uint8_t> image(const Dims& shape) {
  const Array<std::uint8_t> array(shape);
  std::iota(array.data(), array.data() + array.size(), 0);
  return array;
}

std::string code_of(const auto& call) {
  const auto result = attempt(call);
  return result ? "no error" : std::string(result.error().code());
}

TEST(Views, AreSlicedAndFlipped) {
  const auto x = image({4, 5});
  const auto part = slice(flip(x, 0), -1, {1, {}, 2});
  EXPECT_EQ(part.shape(), (Dims{4, 2}));
  EXPECT_EQ(&part(0, 1), &x(3, 3));
  EXPECT_EQ(slice(x, 0, {-3, -1})(1, 0), 10);
  EXPECT_EQ(flip(slice(x, 0, {4}), 0).shape(), (Dims{0, 5}));
  EXPECT_EQ(slice(x, 0, {0, {}, INT64_MAX}).shape(), (Dims{1, 5}));
  for (const Slice wrong : {Slice{0, 5}, Slice{3, 2}, Slice{-5}, Slice{0, 2, 0}}) {
    EXPECT_EQ(code_of([&] { return slice(x, 0, wrong); }), "out-of-range");
  }
  EXPECT_EQ(code_of([&] { return flip(x, 2); }), "out-of-range");
}

TEST(Views, CheckEveryIndexAndTheRank) {
  const auto x = image({2, 3});
  EXPECT_EQ(code_of([&] { return x(0, 3); }), "out-of-range");
  EXPECT_EQ(code_of([&] { return x(-1, 0); }), "out-of-range");
  EXPECT_EQ(code_of([&] { return x(0); }), "out-of-range");
  EXPECT_EQ(code_of([&] { return x(0, 0, 0); }), "out-of-range");
  EXPECT_EQ(image({})(), 0);
  EXPECT_EQ(flip(x, 1).unchecked(1, 0), 5);
  EXPECT_EQ(image({1, 1, 1, 1, 1, 1, 1, 2, 2})(0, 0, 0, 0, 0, 0, 0, 1, 1), 3);
}

TEST(Views, TakeSizesFromAMatchAndPrintTheirShape) {
  const auto x = image({2, 6});
  const auto sizes = match<"*batch (h p)">(x, "p"_d = 2);
  std::ostringstream text;
  text << rearrange<"b (h p) -> b h p">(x, sizes) << ' ' << x.shape();
  EXPECT_EQ(text.str(), "uint8[2, 3, 2] [2, 6]");
  EXPECT_EQ(code_of([&] { return rearrange<"h w -> w h">(x, sizes); }), "wrong-size");
}

TEST(Convert, NormalisesAnImageInOnePass) {
  const auto bgr = image({2, 2, 3});
  const Convert convert{.along = "c", .scale = {1, 2, 4}, .bias = {0.5}};
  const Array<float> planes({1, 3, 2, 2});
  rearrange_into<"h w c -> 1 c h w">(planes, flip(bgr, 2), convert);
  EXPECT_EQ(planes(0, 0, 1, 1), 11.5F);
  EXPECT_EQ(planes(0, 2, 1, 0), 24.5F);
  const Array<Float16> halves({2, 3, 2, 2});
  rearrange_into(halves, std::vector{bgr, flip(bgr, 2)}, "b h w c -> b c h w", convert);
  EXPECT_EQ(float{halves(1, 2, 1, 0)}, 24.5F);
  const Array<BFloat16> rough({2, 2, 3});
  rearrange_into<"h w c -> h w c">(rough, bgr, {.bias = {256}});
  EXPECT_EQ(float{rough(0, 1, 0)}, 260);
}

/// Like a DLPack tensor with the flag.
struct Locked {
  int* elements;
};

}  // namespace

template <>
struct TensorAdapter<Locked> {
  static Dims shape(const Locked& /*tensor*/) { return {1}; }
  static int* data(const Locked& tensor) { return tensor.elements; }
  static bool is_writable(const Locked& /*tensor*/) { return false; }
};

TEST(Views, OfAReadOnlyTensorAreNotWritten) {
  int element = 1;
  const int other = 2;
  const Locked locked{&element};
  EXPECT_EQ(code_of([&] { rearrange_into<"a -> a">(locked, View<const int>(&other, {1})); }),
            "read-only");
  EXPECT_EQ(element, 1);
}

}  // namespace dimwise
