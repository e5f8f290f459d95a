// Look-ups in embedding tables, fused with what follows them.
#include "infer/rules/tensor/ranges.hpp"
#include "infer/rules/transformer/family.hpp"

namespace dimwise::infer::transformer {
namespace {

/// Unlike Gather, it does not count negative indices from the end.
void look_up(Site& site, int indices, Expr rows) {
  const Cond has_tokens = tensor::is_filled(site.shape(0, 2));
  const Expr last = rows - 1;
  tensor::require_within(site, indices, tensor::range_of(site, indices), has_tokens, 0, last,
                         "needs its indices to lie within a table of {} rows");
}

/// The inputs that the plain and the quantized operator share. Gives [batch, length].
Shape embed(Site& site, DType type, bool has_positions) {
  Shape tokens = site.shape(0, 2);
  const Shape words = site.shape(2, 2);
  const Expr width = words[1];
  site.set_output(0, type, {tokens[0], tokens[1], width});
  site.set_output(1, DType::int32, {tokens[0]});
  site.set_output(2, type, {tokens[0], tokens[1], width});

  const Expr positions = site.shape(3, 2)[0];
  expect(site, 3, {positions, width}, "the position table");
  expect(site, 5, {width}, "the scale");
  expect(site, 6, {width}, "the bias");
  expect(site, 7, tokens, "the mask");
  look_up(site, 0, words[0]);
  if (has_positions) {
    look_up(site, 8, positions);
  } else {
    site.require(tokens[1] <= positions || tokens[0] == 0,
                 "needs no more tokens than the {} rows of its position table", positions);
  }
  if (has_pair(site, 1, 4, "segment ids and their table")) {
    const Expr segments = site.shape(4, 2)[0];
    expect(site, 1, tokens, "the segment ids");
    expect(site, 4, {segments, width}, "the segment table");
    look_up(site, 1, segments);
  }
  return tokens;
}

void embed_and_normalize(Site& site) {
  const Shape tokens = embed(site, site.dtype(2), site.has_input(8));
  if (!site.has_input(8)) return;
  const Shape& positions = site.shape(8, 2, max_rank);
  site.prefer_equal(positions[0], tokens[0]);
  site.require((positions[0] == tokens[0] || positions[0] == 1) && positions[1] == tokens[1],
               "needs a position for each of {} tokens", tokens[1]);
}

void quantized_embed_and_normalize(Site& site) {
  embed(site, DType::float32, false);
  for (int input = 8; input < site.input_count(); ++input) {
    require_single(site, input, "each scale and zero point");
  }
}

void torch_embedding(Site& site) {
  Shape output = site.shape(1);
  output.push_back(site.shape(0, 2)[1]);
  site.set_output(0, output);
  site.lacks_kernel(true);
}

}  // namespace

void add_embedding_rules(OperatorTable& table) {
  table.add(domain::microsoft, "EmbedLayerNormalization", embed_and_normalize, no_products,
            no_traits);
  table.add(domain::microsoft, "QEmbedLayerNormalization", quantized_embed_and_normalize,
            no_products, no_traits);
  table.add(domain::microsoft, "TorchEmbedding", torch_embedding, no_products, no_traits);
}

}  // namespace dimwise::infer::transformer
