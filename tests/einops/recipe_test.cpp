// What a recipe tells a caller that allocates its own results.
#include <gtest/gtest.h>

#include "dimwise/einops/runtime.hpp"

namespace dimwise {
namespace {

TEST(Recipe, GivesAViewOnlyWhereNothingIsCopied) {
  const AnyArray x = AnyArray::allocate(DType::int32, {2, 6});
  const auto view =
      EinopsRecipe(Operation::rearrange, "a (b c) -> c (a b)").try_view(x, {{"c", 3}});
  ASSERT_TRUE(view);
  EXPECT_EQ(view->data(), x.data());
  EXPECT_EQ(view->shape(), (Dims{3, 4}));
  EXPECT_EQ(view->strides(), (Dims{1, 3}));
  EXPECT_FALSE(EinopsRecipe(Operation::rearrange, "a b -> (b a)").try_view(x));
  EXPECT_FALSE(EinopsRecipe(Operation::reduce, "a b -> a").try_view(x));
}

TEST(Recipe, KnowsTheTypeOfItsResult) {
  const auto type = [](Operation operation, const char* pattern, DType input) {
    return EinopsRecipe(operation, pattern).result_type(input).value_or(DType::unknown).dtype;
  };
  EXPECT_EQ(type(Operation::rearrange, "a -> a", DType::float16), DType::float16);
  EXPECT_EQ(type(Operation::reduce, "a ->", DType::uint8), DType::uint64);
  EXPECT_EQ(type(Operation::reduce, "a ->", DType::float16), DType::unknown);
  EXPECT_EQ(type(Operation::einops, "mean(a) max(b) ->", DType::int8), DType::float64);
  EXPECT_EQ(type(Operation::einsum, "a, a ->", DType::int8), DType::int8);
  EXPECT_EQ(type(Operation::einsum, "a, a ->", DType::boolean), DType::unknown);
}

}  // namespace
}  // namespace dimwise
