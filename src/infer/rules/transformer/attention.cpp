// Attention as the ONNX specification defines it.
#include "infer/rules/tensor/concat.hpp"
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
    site.caution_in(release_1_32, mask[rank - 2] == scores.queries,
                    "needs the mask to cover {} queries", scores.queries);
  }
  if (rank == 4) {
    site.prefer_equal(mask[0], scores.batch);
    site.require(mask[0] == scores.batch || mask[0] == 1,
                 "needs the mask to have a batch size of {} or 1", scores.batch);
  }
  if (rank == 2) return;
  const Expr heads = mask[rank - 3];
  site.require(heads == 1 || heads == scores.heads || heads == key_heads,
               "needs the mask to have {} heads or 1", scores.heads);
  site.caution_in(release_1_24, heads == 1 || heads == key_heads,
                  "needs one mask or one for each key head");
  site.caution_in(release_1_32, heads == 1 || heads == scores.heads,
                  "needs one mask or one for each query head");
}

/// In the operator's defining graph, the mask is cut or padded to the keys, and broadcasts in both
/// directions. ONNX Runtime 1.32 runs that graph from opset 25, where 1.24.2 still has a kernel.
void broadcast_with_mask(Site& site, Scores& scores, Expr key_heads) {
  const Shape& mask = site.shape(3, 1, 4);
  const int rank = mask.rank();
  site.caution_in(all_releases, mask.count() >= 1, "needs a mask that is not empty");
  const Shape rows = site.broadcast(scores.shape().slice(0, 3), mask.slice(0, rank - 1));
  Cond fits = rank >= 2 && mask[rank - 1] == scores.keys && rows[0] == scores.batch;
  if (rank >= 2) fits = fits && mask[rank - 2] == scores.queries;
  if (rank >= 3) fits = fits && (mask[rank - 3] == 1 || mask[rank - 3] == key_heads);
  site.caution_in(release_1_24, !has_kernel_type(site) || fits,
                  "needs a mask that covers {} queries and {} keys", scores.queries, scores.keys);
  scores = {rows[0], rows[1], rows[2], scores.keys};
}

Shape attended(int rank, const Scores& scores, Expr value_size) {
  if (rank == 3) return {scores.batch, scores.queries, scores.heads * value_size};
  return {scores.batch, scores.heads, scores.queries, value_size};
}

void plain_attention(Site& site, int rank) {
  auto [scores, key_heads, key_size, value_size] = match_operands(site, rank);
  site.require_for_kernel(key_size >= 1 && value_size >= 1, "needs heads that are not empty");
  site.require_for_kernel(scores.batch >= 1 && scores.queries >= 1 && scores.keys >= 1,
                          "needs at least one query and one key");
  if (site.has_input(4)) {
    const Expr past = site.shape(4, 4)[2];
    expect(site, 4, {scores.batch, key_heads, past, key_size}, "the past key");
    expect(site, 5, {scores.batch, key_heads, past, value_size}, "the past value");
    scores.keys += past;
    site.lacks_kernel(!site.has_output(1) || !site.has_output(2), "a past with no present");
  }
  site.set_output(0, attended(rank, scores, value_size));
  site.set_output(1, {scores.batch, key_heads, scores.keys, key_size});
  site.set_output(2, {scores.batch, key_heads, scores.keys, value_size});
  site.set_output(3, scores.shape());
  expect(site, 6, {scores.batch}, "nonpad_kv_seqlen");
  if (site.has_input(6)) {
    site.caution(indices_within(site, 6, 0, scores.keys),
                 "needs nonpad_kv_seqlen of at most {} keys", scores.keys);
  }
  if (!site.has_input(3)) return;
  if (site.has(quirk::attention_has_a_kernel)) return fit_mask_to_kernel(site, scores, key_heads);
  const Shape& mask = site.shape(3, 1, 4);
  site.require(mask.back() <= scores.keys, "needs a mask of at most {} keys", scores.keys);
  site.require_broadcast_to(mask.slice(0, mask.rank() - 1), scores.shape().slice(0, 3), "the mask");
}

/// The specification demands these, but the defining graph does not always notice.
void expect_agreement(Site& site, Cond holds) {
  site.caution(holds,
               "needs queries, keys and values whose sizes agree, as the specification says");
}

/// The defining graph reshapes a key or a value of rank 3 by the query's batch and the key's
/// length.
Shape regroup(Site& site, int input, int rank, Expr batch) {
  if (rank == 4) return site.shape(input, 4);
  const Shape flat = site.shape(input, 3);
  const Expr keys = site.shape(1, 3)[1];
  const Cond agrees = flat[0] == batch && flat[1] == keys;
  if (proves(agrees)) return split_heads(site, input, rank, "kv_num_heads", "a key or a value");
  expect_agreement(site, agrees);
  const Expr heads = count_attribute(site, "kv_num_heads");
  const Expr rows = batch * keys * heads;
  const Expr elements = flat.count();
  site.require(rows >= 1 && divisible(elements, max(rows, 1)), "needs as many keys as values");
  return {batch, heads, keys, floor_div(flat.count(), rows)};
}

/// Concat takes an empty part of any shape.
Shape extend(Site& site, int past_input, const Shape& added) {
  if (!site.has_input(past_input)) return added;
  const Shape past = site.shape(past_input, 4);
  Shape present = tensor::concatenated(site, {&past, &added}, 4, 2);
  expect_agreement(site, past[0] == added[0] && past[1] == added[1] && past[3] == added[3]);
  return present;
}

void attention_by_graph(Site& site, int rank) {
  const Shape query = split_heads(site, 0, rank, "q_num_heads", "the query");
  const Shape new_keys = regroup(site, 1, rank, query[0]);
  const Shape new_values = regroup(site, 2, rank, query[0]);
  const Shape key = extend(site, 4, new_keys);
  const Shape value = extend(site, 5, new_values);
  const Expr key_heads = new_keys[1];
  Scores scores{query[0], query[1], query[2], key[2]};
  site.set_output(1, key);
  site.set_output(2, value);

  const Cond has_tokens = scores.batch >= 1 && scores.queries >= 1 && new_keys[2] >= 1;
  site.caution(has_tokens, "needs a query and a key");
  site.require(key_heads >= 1, "needs at least one head");
  site.require(implies(has_tokens, divisible(scores.heads, key_heads)),
               "needs the {} query heads to be a multiple of the {} key heads", scores.heads,
               key_heads);
  site.caution(query[1] >= 1 && query[3] >= 1 && new_values[3] >= 1,
               "needs heads that are not empty");
  const auto expand = [&](const Shape& from, const Shape& to, std::string_view what) {
    for (int axis = 0; axis < 4; ++axis) {
      site.prefer_equal(from[axis], to[axis]);
      site.require(implies(has_tokens, from[axis] == to[axis] || from[axis] == 1),
                   "needs {} to have the shape {}", what, to);
      expect_agreement(site, from[axis] == to[axis]);
    }
  };
  expand(key, {scores.batch, key_heads, scores.keys, query[3]}, "all keys");
  expand(value, {scores.batch, key_heads, scores.keys, new_values[3]}, "all values");
  if (site.has_input(6)) expect_agreement(site, site.shape(6, 1)[0] == scores.batch);

  const Shape product = scores.shape();
  if (site.has_input(3)) broadcast_with_mask(site, scores, key_heads);
  site.set_output(0, attended(rank, scores, new_values[3]));
  // Modes 1 and 2 have changed places between opsets, on either side of adding the mask.
  const std::int64_t mode = site.integer("qk_matmul_output_mode", 0);
  if (mode == 0 || product.is(scores.shape())) {
    site.set_output(3, product);
  } else {
    site.set_output(3, mode == 3 ? scores.shape() : Shape::unknown(4));
  }
}

void attention(Site& site) {
  const int rank = site.shape(0, 3, 4).rank();
  if (has_pair(site, 4, 5, "a past key and a past value") && site.has_input(6)) {
    site.fail("needs either a past or nonpad_kv_seqlen, not both");
  }
  site.lacks_kernel(!has_kernel_type(site), "this type");
  const bool is_function =
      has_kernel_type(site)
          ? site.opset() >= 25 && site.has(quirk::attention_is_a_function_from_opset_25)
          : site.has(all_releases);
  site.refuse(site.has_output(1) != site.has_output(2) && site.opset() >= 25,
              "needs both a present key and a present value, or neither");
  site.refuse(!is_function && site.real("scale", 1) <= 0, "needs a scale above 0");
  site.lacks_kernel(site.dtype(0) != site.dtype(2), "values of another type");
  const DType precision = site.dtype("softmax_precision", site.dtype(0));
  site.lacks_kernel(is_function && site.has_attribute("softmax_precision") &&
                        (site.integer("softmax_precision") == 0 || !is_floating(precision) ||
                         precision == DType::bfloat16),
                    "this softmax_precision");
  (is_function ? attention_by_graph : plain_attention)(site, rank);
}

/// Its bodies only rewrite the scores, and must keep their shape.
void flex_attention(Site& site) {
  const Operands operands = match_operands(site, 4);
  const Scores& scores = operands.scores;
  site.set_output(0, {scores.batch, scores.heads, scores.queries, operands.value_size});
  site.lacks_kernel(true);
}

Products attention_products(const InferredNode& node) {
  constexpr int past = 4;
  constexpr int unpadded_lengths = 6;
  Products products =
      attending(node, node.shape(0), key_count(node, past), node.integer("q_num_heads"));
  products.is_upper_bound = node.has_input(unpadded_lengths);
  return products;
}

/// The defining graph masks the scores, normalises them and blanks empty rows, each into a new
/// tensor.
Buffers attention_buffers(const InferredNode& node, Releases releases) {
  const Shape scores = *attention_products(node).scratch;
  const int bits = dtype_bits(node.input(0).dtype);
  const Shape mask = node.has_input(3) ? node.shape(3) : scores.slice(2, 4);
  if (node.op().opset < 25 || !releases.meets(quirk::attention_is_a_function_from_opset_25)) {
    return {{scores, bits}, {mask}, {node.output_shape()}};
  }
  const Expr elements = node.shape(0).count();
  const Shape keys{scores[0], scores[1], scores[3],
                   floor_div(elements, max(scores.slice(0, 3).count(), 1))};
  Buffers buffers{{scores}, {scores}, {scores}, {mask}, {mask}, {keys}, {keys}, {node.shape(0)}};
  for (Buffer& buffer : buffers) buffer.source = Buffer::Source::graph;
  return buffers;
}

InputList empty_key_or_past(const InferredNode& node) {
  return node.differ(1, 0, 4, 0) || node.differ(2, 0, 5, 0) ? InputList{1, 2, 4, 5} : InputList{};
}

}  // namespace

void add_attention_rules(OperatorTable& table) {
  table.add(domain::onnx, "Attention", attention,
            OperatorCost{attention_products}.with(attention_buffers), has_half_kernel,
            empty_key_or_past);
  table.add("ai.onnx.preview", "FlexAttention", flex_attention, uncounted, no_traits);
}

}  // namespace dimwise::infer::transformer
