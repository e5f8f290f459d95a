// The attention operators into which ONNX Runtime's optimizer fuses BERT, GPT-2 and their kin.
#include "infer/rules/transformer/family.hpp"
#include "infer/rules/transformer/projection.hpp"

namespace dimwise::infer::transformer {
namespace {

void expect_mask(Site& site, int input, const Scores& scores, bool is_projected) {
  if (!site.has_input(input)) return;
  const Shape& mask = site.shape(input, 1, is_projected ? 4 : 3);
  const Expr batch = scores.batch;
  if (mask.rank() == 1) {
    // Lengths; or ends and starts; or lengths, and the offsets of queries and of keys.
    site.require(
        mask[0] == batch || (is_projected && mask[0] == 2 * batch) || mask[0] == 3 * batch + 2,
        "needs mask indices for a batch of {}", batch);
    if (is_projected)
      site.caution(indices_within(site, input, 0, Expr::unknown()), "needs mask indices from 0");
  } else if (mask.rank() == 2) {
    const Cond is_ignored = is_projected && mask[1] == 1 && (mask[0] == batch || mask[0] == 1);
    site.require((mask[0] == batch && mask[1] == scores.keys) || is_ignored,
                 "needs the mask to be [{}, {}]", batch, scores.keys);
  } else if (mask.rank() == 3) {
    expect(site, input, {batch, scores.queries, scores.keys}, "the mask");
  } else {
    expect(site, input, {batch, 1, mask[2], mask[2]}, "the mask");
    site.lacks_kernel(true, "a mask of rank 4");
  }
}

void caution_no_tokens(Site& site, const Scores& scores) {
  site.caution_in(all_releases, scores.batch >= 1 && scores.queries >= 1,
                  "needs at least one token to avoid a crash");
}

/// The operators whose input is projected by merged weights, and whose past and present hold keys
/// and values stacked.
Scores attend_to_projection(Site& site, int mask, int past) {
  const Shape input = site.shape(0, 3);
  const Projection projection = project(site, input[2]);
  Scores scores{input[0], projection.heads, input[1], input[1]};
  site.set_output(0, {scores.batch, scores.queries, projection.output_width()});

  Shape present{2, scores.batch, scores.heads, scores.keys, projection.value_size};
  if (site.has_input(past)) {
    site.require(projection.key_size == projection.value_size,
                 "needs key and value heads of one size, to stack them in the past");
    present[3] = site.shape(past, 5)[3];
    expect(site, past, present, "the past");
    if (!site.has_output(1)) site.fail("needs a present output, since it has a past");
    if (site.flag("past_present_share_buffer")) {
      site.lacks_kernel(true, "a past that shares its buffer with the present");
      scores.keys = Expr::unknown();
    } else {
      present[3] = scores.keys += present[3];
    }
  }
  site.set_output(1, present);
  site.lacks_kernel(site.flag("do_rotary"), "do_rotary");
  if (site.has_input(past) || site.op() == "QAttention") caution_no_tokens(site, scores);
  expect_mask(site, mask, scores, true);
  return scores;
}

void fused_attention(Site& site) {
  expect_score_bias(site, 5, attend_to_projection(site, 3, 4));
  if (site.op() != "Attention") return site.lacks_kernel(true);
  site.lacks_kernel(site.has_input(4) && site.has_input(5), "a past with a bias on scores");
  site.caution_in(release_1_24, site.has_input(2), "needs a bias to avoid a crash");
}

void quantized_attention(Site& site) {
  attend_to_projection(site, 5, 8);
  require_single(site, 3, "the input's scale");
  require_single(site, 6, "the input's zero point");
  const Expr columns = site.shape(1, 2)[1];
  for (const int input : {4, 7}) {
    if (!site.has_input(input)) continue;
    const Expr count = site.shape(input, 0, 1).count();
    site.require(count == 1 || count == columns,
                 "needs one scale and zero point for the weights, or one for each of {} columns",
                 columns);
  }
}

/// Where an operator that takes its query, key and value ready-made has its other inputs.
struct MultiHeadInputs {
  int bias;
  int mask;
  int score_bias;
  int past_key;  ///< followed by the past value and the length of the past
};

struct Heads {
  Scores scores;
  Expr key_size;
  Expr value_size;
};

/// A query that also holds the key and the value.
Heads match_packed_query(Site& site, Expr heads) {
  if (site.has_input(2)) site.fail("needs a key, since it has a value");
  const Shape query = site.shape(0, site.op() == "MultiHeadAttention" ? 5 : 3);
  const Expr size =
      query.rank() == 5 ? query[4] : head_size(site, query[2], 3 * heads, "the query");
  if (query.rank() == 5) expect(site, 0, {query[0], query[1], heads, 3, size}, "the packed query");
  site.lacks_kernel(true, "a packed query, key and value");
  return {{query[0], heads, query[1], query[1]}, size, size};
}

Heads match_heads(Site& site) {
  const Expr heads = count_attribute(site, "num_heads");
  if (!site.has_input(1)) return match_packed_query(site, heads);

  const Shape query = site.shape(0, 3);
  const Expr batch = query[0];
  const Expr size = head_size(site, query[2], heads, "the query");
  const Shape& key = site.shape(1, 3, 5);
  Heads matched{{batch, heads, query[1], key[key.rank() == 4 ? 2 : 1]}, size, size};
  const Expr keys = matched.scores.keys;
  if (key.rank() == 3) {
    const Expr value_width = site.shape(2, 3)[2];
    expect(site, 1, {batch, keys, query[2]}, "the key");
    expect(site, 2, {batch, keys, value_width}, "the value");
    matched.value_size = head_size(site, value_width, heads, "the value");
  } else if (key.rank() == 4) {
    site.require_shape(1, {batch, heads, keys, size}, "the key");
    site.require_shape(2, {batch, heads, keys, size}, "the value");
  } else {
    expect(site, 1, {batch, keys, heads, 2, size}, "the packed key and value");
    site.lacks_kernel(true, "a packed key and value");
  }
  site.require_for_kernel(size >= 1 && matched.value_size >= 1, "needs heads that are not empty");
  return matched;
}

void attend_with_heads(Site& site, const MultiHeadInputs& at) {
  auto [scores, key_size, value_size] = match_heads(site);
  site.set_output(0, {scores.batch, scores.queries, scores.heads * value_size});
  expect(site, at.bias, {scores.heads * (2 * key_size + value_size)}, "the bias");
  caution_no_tokens(site, scores);

  const bool shares_buffer = site.has_input(at.past_key) && site.has_input(at.past_key + 2);
  Expr present = scores.keys;
  if (has_pair(site, at.past_key, at.past_key + 1, "a past key and a past value")) {
    const Expr past = site.shape(at.past_key, 4)[2];
    const Shape cache{scores.batch, scores.heads, past, key_size};
    expect(site, at.past_key, cache, "the past key");
    expect(site, at.past_key + 1, cache, "the past value");
    if (shares_buffer) {
      // The past is a buffer, filled up to a length that is given at run time.
      present = past;
      scores.keys += site.scalar(at.past_key + 2);
      site.incomplete("writes into a shared buffer, whose limits are not modelled");
    } else {
      present = scores.keys += past;
    }
  }
  site.set_output(1, {scores.batch, scores.heads, present, key_size});
  site.set_output(2, {scores.batch, scores.heads, present, value_size});
  site.set_output(3, scores.shape());
  // The schema leaves this type open; the CPU kernel, which takes only float32, does not.
  if (site.dtype(0) == DType::float32) site.output(3).dtype = DType::float32;
  // With a shared buffer, masks may span either the filled part or all of it.
  if (shares_buffer) return;
  expect_score_bias(site, at.score_bias, scores);
  expect_mask(site, at.mask, scores, false);
}

void multi_head_attention(Site& site) {
  if (site.has_output(3) || site.has_input(9))
    site.incomplete("serves a beam search, whose limits are not modelled");
  attend_with_heads(site, {.bias = 3, .mask = 4, .score_bias = 5, .past_key = 6});
}

void decoder_masked_attention(Site& site) {
  site.require(site.shape(0, 3)[1] == 1, "needs exactly one new token");
  site.incomplete("is a step of beam search, whose limits are not modelled");
  attend_with_heads(site, {.bias = 10, .mask = 3, .score_bias = 4, .past_key = 5});
}

/// Flags given at run time choose how long the new caches are.
void decoder_attention(Site& site) {
  const Shape query = site.shape(0, 3);
  const Expr heads = count_attribute(site, "num_heads");
  const Shape cache{query[1], heads, Expr::unknown(),
                    head_size(site, query[2], heads, "the query")};
  site.set_output(0, query);
  site.set_output(1, cache);
  site.set_output(2, cache);
  expect(site, 2, {query[2], query[2]}, "the query's weights");
  expect(site, 3, {query[2], 2 * query[2]}, "the key's and the value's weights");
  expect(site, 4, {3 * query[2]}, "the bias");
  site.lacks_kernel(true);
}

void longformer_attention(Site& site) {
  const Shape input = site.shape(0, 3);
  const std::int64_t block = 2 * count_attribute(site, "window");
  site.set_output(0, input);
  head_size(site, input[2], count_attribute(site, "num_heads"), "the input");
  site.require(divisible(input[1], block), "needs a length that is a multiple of {}", block);
  expect(site, 3, input.slice(0, 2), "the mask");
  expect(site, 6, input.slice(0, 2), "the global flags");
  site.lacks_kernel(true);
}

/// The table is [buckets, heads].
void relative_position_bias(Site& site) {
  site.set_output(0, {1, site.shape(0, 2)[1], site.scalar(1), site.scalar(2)});
  site.lacks_kernel(true);
}

void gated_relative_position_bias(Site& site) {
  const Expr heads = count_attribute(site, "num_heads");
  const Shape tokens = site.has_input(6) ? site.shape(6, 2) : site.shape(0, 3);
  site.set_output(0, {tokens[0], heads, tokens[1], tokens[1]});
  expect(site, 2, {1, heads, tokens[1], tokens[1]}, "the relative positions");
  expect(site, 1, {last_size(site, 0)}, "the query's bias");
  site.lacks_kernel(true);
}

template <int Past>
Products projecting_products(const InferredNode& node) {
  const Shape x = node.shape(0);
  const Expr projected = node.shape(1).at(1);
  const Expr query_width = floor_div(projected - node.output_shape().at(2), 2);
  const Expr keys = x.at(1) + (node.has_input(Past) ? node.shape(Past).at(-2) : 0);
  Products products =
      attending(node, {x.at(0), x.at(1), query_width}, keys, node.integer("num_heads"));
  products.terms.push_back(x.times({projected}));
  products.is_upper_bound = node.integer("past_present_share_buffer") != 0;
  return products;
}

/// The scores, a mask for each sequence, and the result before it is transposed.
Buffers scoring_buffers(const InferredNode& node, const Products& products) {
  const Shape& scores = *products.scratch;
  return {{{scores[0], scores[2], scores[3]}}, {scores}, {node.output_shape()}};
}

template <int Past>
Buffers projecting_buffers(const InferredNode& node, Releases /*releases*/) {
  Buffers buffers = scoring_buffers(node, projecting_products<Past>(node));
  buffers.insert(buffers.begin(),
                 {{node.shape(0).at(0), node.shape(0).at(1), node.shape(1).at(1)}});
  return buffers;
}

template <int Past>
constexpr OperatorCost projecting_cost{projecting_products<Past>, inputs_at(1)};

constexpr int multi_head_past = 6;

Products multi_head_products(const InferredNode& node) {
  constexpr int used_past_length = 8;
  const Shape queries = node.has_input(1) ? node.shape(0) : node.output_shape();
  Products products =
      attending(node, queries, key_count(node, multi_head_past), node.integer("num_heads"));
  products.is_upper_bound = node.has_input(used_past_length);
  return products;
}

/// Without masks and caches the kernel goes block by block, and keeps no scores.
Buffers multi_head_buffers(const InferredNode& node, Releases /*releases*/) {
  const bool is_plain = node.node().outputs.count == 1 && node.integer("unidirectional") == 0 &&
                        !node.has_input(4) && !node.has_input(5) &&
                        !node.has_input(multi_head_past);
  Buffers buffers = is_plain ? Buffers{} : scoring_buffers(node, multi_head_products(node));
  for (const std::size_t input : {0, 1, 2}) {
    if (node.has_input(input)) buffers.insert(buffers.begin(), {node.shape(input)});
  }
  return buffers;
}

/// With a past, ONNX Runtime infers the shape of a present that has no type, which a function
/// cannot take.
InputList untyped_present(const InferredNode& node) {
  return only_if(node.scope.frame != nullptr && node.shape(multi_head_past).constants(),
                 multi_head_past);
}

}  // namespace

void add_fused_attention_rules(OperatorTable& table) {
  table.add(domain::microsoft, "Attention", fused_attention,
            projecting_cost<4>.with(projecting_buffers<4>), no_traits);
  table.add(domain::microsoft, "DecoderMaskedSelfAttention", fused_attention, uncounted, no_traits);
  table.add(domain::microsoft, "QAttention", quantized_attention,
            projecting_cost<8>.with(projecting_buffers<8>), no_traits);
  table.add(domain::microsoft, "MultiHeadAttention", multi_head_attention,
            OperatorCost{multi_head_products}.with(multi_head_buffers), sizes_from(8),
            untyped_present);
  table.add(domain::microsoft, "DecoderMaskedMultiHeadAttention", decoder_masked_attention,
            uncounted, sizes_from(7));
  table.add(domain::microsoft, "DecoderAttention", decoder_attention, uncounted, no_traits);
  table.add(domain::microsoft, "LongformerAttention", longformer_attention, uncounted, no_traits);
  table.add(domain::microsoft, "RelativePositionBias", relative_position_bias, no_products,
            sizes_from(1, 2));
  table.add(domain::microsoft, "GatedRelativePositionBias", gated_relative_position_bias, uncounted,
            no_traits);
}

}  // namespace dimwise::infer::transformer
