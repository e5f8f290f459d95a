// Attention over a batch from which the padding was removed. No CPU kernel runs any of these.
#include "infer/rules/transformer/family.hpp"
#include "infer/rules/transformer/projection.hpp"

namespace dimwise::infer::transformer {
namespace {

void remove_padding(Site& site) {
  const Shape input = site.shape(0, 3);
  expect(site, 1, {input[0]}, "the token counts");
  site.set_output(0, {site.data_size("tokens", 0, input[0] * input[1]), input[2]});
  site.set_output(1, input.slice(0, 2));
  site.set_output(2, {input[0] + 1});
  site.set_output(3, {1});
  site.lacks_kernel(true);
}

void restore_padding(Site& site) {
  Shape padded = site.shape(1, 2);
  padded.push_back(site.shape(0, 2)[1]);
  site.set_output(0, padded);
  site.lacks_kernel(true);
}

/// The offsets of tokens, which are followed by the cumulative lengths and the bias on scores.
void expect_packing(Site& site, int offsets, Expr heads) {
  const Shape padded = site.shape(offsets, 2);
  expect(site, offsets + 1, {padded[0] + 1}, "the cumulative lengths");
  expect_score_bias(site, offsets + 2, {padded[0], heads, padded[1], padded[1]});
  site.lacks_kernel(true);
}

void packed_attention(Site& site) {
  const Shape input = site.shape(0, 2);
  const Projection projection = project(site, input[1]);
  site.set_output(0, {input[0], projection.output_width()});
  expect_packing(site, 3, projection.heads);
}

void packed_multi_head_attention(Site& site) {
  const Expr heads = count_attribute(site, "num_heads");
  if (has_pair(site, 1, 2, "a key and a value")) {
    const Shape query = site.shape(0, 2);
    const Shape output{query[0], site.shape(2, 2)[1]};
    expect(site, 1, query, "the key");
    expect(site, 2, output, "the value");
    site.set_output(0, output);
  } else {
    const Shape packed = site.shape(0, 4);
    expect(site, 0, {packed[0], heads, 3, packed[3]}, "the packed query");
    site.set_output(0, {packed[0], heads * packed[3]});
  }
  expect_packing(site, 4, heads);
}

}  // namespace

void add_packed_attention_rules(OperatorTable& table) {
  table.add(domain::microsoft, "RemovePadding", remove_padding, no_products, sizes_from(1));
  table.add(domain::microsoft, "RestorePadding", restore_padding, no_products, no_traits);
  table.add(domain::microsoft, "PackedAttention", packed_attention, uncounted, no_traits);
  table.add(domain::microsoft, "PackedMultiHeadAttention", packed_multi_head_attention, uncounted,
            no_traits);
}

}  // namespace dimwise::infer::transformer
