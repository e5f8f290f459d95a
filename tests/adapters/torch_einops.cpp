#include "dimwise/adapters/torch_einops.hpp"

#include <ATen/ops/rand.h>

#include "check.hpp"

namespace {

using namespace dimwise;
using at::Tensor;

Tensor leaf(at::IntArrayRef shape) { return at::rand(shape, at::kDouble).set_requires_grad(true); }

// Random weights tell apart gradients that a plain sum would make equal.
bool agree(const Tensor& ours, const Tensor& by_hand, const std::vector<Tensor>& leaves) {
  if (ours.sizes() != by_hand.sizes() || !ours.allclose(by_hand)) return false;
  const Tensor weights = at::rand(ours.sizes(), at::kDouble);
  const auto gradient = [&](const Tensor& result, const Tensor& of) {
    result.backward(weights, true);
    return std::exchange(of.mutable_grad(), Tensor());
  };
  bool is_same = true;
  for (const Tensor& of : leaves) {
    for (const Tensor& each : leaves) each.mutable_grad().reset();
    const Tensor expected = gradient(by_hand, of);
    is_same = is_same && gradient(ours, of).allclose(expected);
  }
  return is_same;
}

}  // namespace

int main() {
  const Tensor x = leaf({2, 4, 6});
  const Tensor y = leaf({2, 4, 6});
  const Tensor heads = x.view({2, 4, 3, 2}).permute({0, 2, 1, 3});
  REQUIRE(agree(rearrange<"b n (h d) -> (b h) n d">(x, "h"_d = 3), heads.flatten(0, 1), {x}));
  REQUIRE(agree(repeat<"b n c -> b (3 n) c">(x), x.repeat({1, 3, 1}), {x}));
  REQUIRE(agree(reduce<"b (n 2) c -> b n", Reduction::max>(x), x.view({2, 2, 12}).amax(2), {x}));
  REQUIRE(agree(reduce<Reduction::prod>(x, "b ... -> b"), x.flatten(1).prod(1), {x}));
  REQUIRE(agree(reduce<Reduction::sum>(x, "... -> ..."), x.clone(), {x}));
  REQUIRE(agree(einops<"b mean(n) c -> b copy:4 c">(x), x.mean(1, true).expand({2, 4, 6}), {x}));
  REQUIRE(agree(rearrange<"k b n c -> b n (k c)">(std::vector{x, y}), at::cat({x, y}, 2), {x, y}));
  REQUIRE(agree(einsum<"b i (h d), b j (h d) -> b h i j">(x, y, "h"_d = 3),
                heads.matmul(y.view({2, 4, 3, 2}).permute({0, 2, 3, 1})), {x, y}));
  const Tensor z = leaf({4, 1});
  REQUIRE(
      agree(einsum("b i d, b j d, j k -> b i k", x, y, z), x.matmul(y.mT()).matmul(z), {x, y, z}));

  const auto [packed, shapes] = pack<"b *">(x, y);
  REQUIRE(agree(packed, at::cat({x.flatten(1), y.flatten(1)}, 1), {x, y}));
  REQUIRE(agree(unpack<"b *">(packed, shapes)[1], y.clone(), {y}));
  REQUIRE(add_axes(z, 3, {{1, 5}})->stride(1) == 0);

  const Tensor unused = leaf({2, 3});
  repeat<"r c -> r copy c">(unused, "copy"_d = 0).sum().backward();
  REQUIRE(unused.grad().defined() && unused.grad().equal(unused.mul(0)));

  REQUIRE(view<"b n c -> b copy:4 (n c)">(x).stride(1) == 0 && !try_view<"b n c -> (c n) b">(x));
  REQUIRE(rearrange<"b n c -> (c n) b">(x.detach().to(at::kMeta)).is_meta());
  REQUIRE(!try_rearrange<"a -> a">(x) && !try_rearrange<"a -> a">(Tensor()));

  const Tensor square = at::rand({3, 3});
  const Tensor transposed = square.t().clone();
  rearrange_into<"i j -> j i">(square, square);
  REQUIRE(square.equal(transposed));
}
