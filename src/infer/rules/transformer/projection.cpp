#include "infer/rules/transformer/projection.hpp"

#include "infer/rules/transformer/family.hpp"

namespace dimwise::infer::transformer {

Projection project(Site& site, Expr width) {
  const Expr heads = count_attribute(site, "num_heads");
  const Shape weights = site.shape(1, 2);
  site.require(weights[0] == width, "needs weights for an input of width {}", width);
  expect(site, 2, {weights[1]}, "the bias");

  const std::span<const std::int64_t> stated = site.integers("qkv_hidden_sizes");
  if (!stated.empty() && (stated.size() != 3 || stated[0] != stated[1])) {
    site.fail("needs three qkv_hidden_sizes, of which the first two are equal");
  }
  const Expr key_width = stated.empty() ? floor_div(weights[1], 3) : stated[1];
  const Expr value_width = stated.empty() ? key_width : stated[2];
  site.require(weights[1] == 2 * key_width + value_width,
               "needs the {} columns of the weights to split into a query, a key and a value",
               weights[1]);
  site.require(key_width >= 1 && value_width >= 1, "needs heads that are not empty");
  return {heads, head_size(site, key_width, heads, "the key"),
          head_size(site, value_width, heads, "the value")};
}

}  // namespace dimwise::infer::transformer
