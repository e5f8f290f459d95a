// Attention as the ONNX specification defines it.
#include "infer/rules/transformer/family.hpp"

namespace dimwise::infer::transformer {
namespace {

/// The sizes of queries, keys and values that were found to fit each other.
struct Operands {
  Scores scores;
  Expr key_heads;
  Expr key_size;
  Expr value_size;
};

/// An input as [batch, heads, length, head size]. At rank 3, an attribute counts the heads.
Shape split_heads(Site& site, int input, int rank, std::string_view heads_name,
                  std::string_view what) {
  Shape shape = site.shape(input, rank);
  if (rank == 3) {
    const std::int64_t heads = count_attribute(site, heads_name);
    return {shape[0], heads, shape[1], head_size(site, shape[2], heads, what)};
  }
  if (const std::int64_t heads = site.integer(heads_name, 0); heads > 0) {
    site.require(shape[1] == heads, "needs {} to have {} = {} heads", what, heads_name, heads);
  }
  return shape;
}

Operands match_operands(Site& site, int rank) {
  const Shape query = split_heads(site, 0, rank, "q_num_heads", "the query");
  const Shape key = split_heads(site, 1, rank, "kv_num_heads", "the key");
  const Shape value = split_heads(site, 2, rank, "kv_num_heads", "the value");
  Expr batch = site.agree(query[0], key[0], "needs the query and the key to have one batch size");
  batch = site.agree(batch, value[0], "needs the query and the value to have one batch size");
  const Expr heads = site.agree(key[1], value[1], "needs as many key heads as value heads");
  const Expr keys = site.agree(key[2], value[2], "needs as many keys as values");
  const Expr size = site.agree(query[3], key[3], "needs query and key heads of one size");
  site.require(heads >= 1 && query[1] >= 1, "needs at least one head");
  site.require(divisible(query[1], heads),
               "needs the {} query heads to be a multiple of the {} key heads", query[1], heads);
  return {{batch, query[1], query[2], keys}, heads, size, value[3]};
}

/// The CPU kernel takes less than the specification allows: it neither pads nor broadcasts the
/// last two axes of a mask.
void fit_mask_to_kernel(Site& site, const Scores& scores, Expr key_heads) {
  const Shape& mask = site.shape(3, 2, 4);
  const int rank = mask.rank();
  site.require_for_kernel(mask[rank - 1] == scores.keys, "needs the mask to cover {} keys",
                          scores.keys);
  if (site.shape(0).rank() == 4) {
    site.require_for_kernel(mask[rank - 2] == scores.queries, "needs the mask to cover {} queries",
                            scores.queries);
  } else {
    site.caution(mask[rank - 2] == scores.queries,
                 "needs the mask to cover {} queries, in ONNX Runtime 1.32", scores.queries);
  }
  if (rank == 4) {
    site.require(mask[0] == scores.batch || mask[0] == 1,
                 "needs the mask to have a batch size of {} or 1", scores.batch);
  }
  if (rank == 2) return;
  const Expr heads = mask[rank - 3];
  site.require(heads == 1 || heads == scores.heads || heads == key_heads,
               "needs the mask to have {} heads or 1", scores.heads);
  site.caution(heads == 1 || scores.heads == key_heads,
               "needs one mask for all heads: ONNX Runtime 1.24.2 expects one for each key head, "
               "and 1.32 one for each query head");
}

/// In the operator's defining graph, the mask is cut or padded to the keys, and broadcasts in both
/// directions. ONNX Runtime 1.32 runs that graph from opset 25, where 1.24.2 still has a kernel.
void broadcast_with_mask(Site& site, Scores& scores, Expr key_heads) {
  const Shape& mask = site.shape(3, 1, 4);
  const int rank = mask.rank();
  const Shape rows = site.broadcast(scores.shape().slice(0, 3), mask.slice(0, rank - 1));
  Cond fits = rank >= 2 && mask[rank - 1] == scores.keys && rows[0] == scores.batch;
  if (rank >= 2) fits = fits && mask[rank - 2] == scores.queries;
  if (rank >= 3) fits = fits && (mask[rank - 3] == 1 || mask[rank - 3] == key_heads);
  site.caution(!has_kernel_type(site) || fits,
               "needs a mask that covers {} queries and {} keys, in ONNX Runtime 1.24.2",
               scores.queries, scores.keys);
  scores = {rows[0], rows[1], rows[2], scores.keys};
}

void attention(Site& site) {
  const int rank = site.shape(0, 3, 4).rank();
  const bool has_kernel = site.opset() < 25 && has_kernel_type(site);
  if (!has_kernel_type(site)) lacks_cpu_kernel(site, "this type");
  auto [scores, key_heads, key_size, value_size] = match_operands(site, rank);
  site.require_for_kernel(key_size >= 1 && value_size >= 1, "needs heads that are not empty");
  const Cond has_tokens = scores.batch >= 1 && scores.queries >= 1 && scores.keys >= 1;
  if (has_kernel) site.require_for_kernel(has_tokens, "needs at least one query and one key");
  site.caution(has_kernel || has_tokens, "needs a query and a key, in ONNX Runtime 1.24.2");

  if (has_pair(site, 4, 5, "a past key and a past value")) {
    const Expr past = site.shape(4, 4)[2];
    expect(site, 4, {scores.batch, key_heads, past, key_size}, "the past key");
    expect(site, 5, {scores.batch, key_heads, past, value_size}, "the past value");
    scores.keys += past;
    if (site.has_input(6)) site.fail("needs either a past or nonpad_kv_seqlen, not both");
    if (!site.has_output(1) || !site.has_output(2))
      lacks_cpu_kernel(site, "a past with no present");
  }
  site.set_output(1, {scores.batch, key_heads, scores.keys, key_size});
  site.set_output(2, {scores.batch, key_heads, scores.keys, value_size});
  expect(site, 6, {scores.batch}, "nonpad_kv_seqlen");

  const Shape product = scores.shape();
  if (site.has_input(3) && !has_kernel) broadcast_with_mask(site, scores, key_heads);
  site.set_output(0, rank == 3 ? Shape{scores.batch, scores.queries, scores.heads * value_size}
                               : Shape{scores.batch, scores.heads, scores.queries, value_size});
  // Modes 1 and 2 have changed places between opsets, on either side of adding the mask.
  const std::int64_t mode = site.integer("qk_matmul_output_mode", 0);
  const bool is_masked = mode == 3 || product.is(scores.shape());
  site.set_output(3, mode == 0 || !site.has_input(3) ? product
                     : is_masked                     ? scores.shape()
                                                     : Shape::unknown(4));
  if (site.has_input(3) && has_kernel) fit_mask_to_kernel(site, scores, key_heads);
}

/// Its bodies only rewrite the scores, and must keep their shape.
void flex_attention(Site& site) {
  const Operands operands = match_operands(site, 4);
  const Scores& scores = operands.scores;
  site.set_output(0, {scores.batch, scores.heads, scores.queries, operands.value_size});
  lacks_cpu_kernel(site);
}

}  // namespace

void add_attention_rules(RuleTable& table) {
  table.add(domain::onnx, "Attention", attention);
  table.add("ai.onnx.preview", "FlexAttention", flex_attention);
}

}  // namespace dimwise::infer::transformer
