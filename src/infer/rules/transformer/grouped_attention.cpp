// Attention over a cache in which groups of query heads share a key head, as language models use.
#include "infer/rules/transformer/family.hpp"

namespace dimwise::infer::transformer {
namespace {

/// A query, alone or packed with its key and value along the last axis.
struct Groups {
  Expr heads;
  Expr key_heads;
  Expr size;
};

Groups match_groups(Site& site, Expr query_width) {
  const std::int64_t heads = count_attribute(site, "num_heads");
  const std::int64_t key_heads = count_attribute(site, "kv_num_heads");
  if (heads % key_heads != 0) {
    site.fail("needs the {} query heads to be a multiple of the {} key heads", heads, key_heads);
  }
  const std::int64_t packed_heads = site.has_input(1) ? heads : heads + 2 * key_heads;
  return {heads, key_heads, head_size(site, query_width, packed_heads, "the query")};
}

/// The number of new keys.
Expr match_key_and_value(Site& site, const Shape& query, const Groups& groups) {
  if (!has_pair(site, 1, 2, "a key and a value")) return query[1];
  const Expr keys = site.shape(1, 3)[1];
  const Shape expected{query[0], keys, groups.key_heads * groups.size};
  expect(site, 1, expected, "the key");
  expect(site, 2, expected, "the value");
  // No keys at all mean that the cache is another layer's, which has already extended it.
  site.require(keys == query[1] || keys == 0, "needs a key for each query");
  site.caution_in(release_1_24, keys == query[1], "needs a key for each query");
  return keys;
}

void fit_rotary_tables(Site& site, const Groups& groups, const Scores& scores) {
  if (!has_pair(site, 7, 8, "a cosine and a sine table")) {
    if (site.flag("do_rotary")) site.fail("needs cosine and sine tables for do_rotary");
    return;
  }
  const Shape cosines = site.shape(7, 2);
  const Shape sines = site.shape(8, 2);
  site.require_for_kernel(divisible(groups.size, 16),
                          "needs heads of a multiple of 16 elements to rotate, not {}",
                          groups.size);
  site.require(cosines[1] == sines[1], "needs cosine and sine tables of one width");
  site.require_for_kernel(
      divisible(cosines[1], 8) && 2 * cosines[1] <= groups.size,
      "needs rotary tables whose width is a multiple of 8, at most half a head");
  const Expr rows = min(cosines[0], sines[0]);
  site.require_for_kernel(scores.keys <= rows,
                          "needs the total length to fit the {} rows of its rotary tables", rows);
  site.caution(cosines[0] == sines[0], "needs rotary tables of one shape");
}

/// The cache is either a buffer with room for the total, or grows by exactly the new keys.
Expr present_length(Site& site, const Scores& scores, Expr past, Expr new_keys) {
  const Expr total = scores.keys;
  const bool is_windowed = site.flag("sliding_window_cache");
  if (is_windowed) {
    const std::int64_t window = site.integer("local_window_size", -1);
    if (window <= 0 || !site.has_input(3) || !site.has_output(1)) {
      site.fail("needs local_window_size, a past and a present to keep a sliding window");
    }
    site.lacks_kernel(site.has_output(3), "scores beside a sliding window");
    site.refuse(site.surely_has(release_1_24), "needs a later release for sliding_window_cache");
    site.require(past >= window, "needs a cache that holds its window of {}", window);
    site.require(new_keys >= 1, "needs new keys for a sliding window");
  }
  if (site.has_input(16)) {
    site.incomplete("takes padded queries, whose limits are not modelled");
    return is_windowed ? past : max(total, past);
  }
  site.require_for_kernel(scores.batch == 1 || scores.queries <= 1 || scores.queries == total,
                          "needs a batch of 1 to add several tokens to a past");
  if (!site.has_input(3)) {
    site.require(total == new_keys, "needs a past, or a total length of {}", new_keys);
  }
  site.caution(total >= 1 && total >= new_keys, "needs the total length to count the new tokens");
  if (is_windowed) return past;
  site.prefer_equal(total, past + new_keys);
  site.caution(total == past + new_keys || total <= past,
               "needs the total length to be that of the past and the new tokens, or to fit in "
               "the past's buffer");
  return max(total, past);
}

/// Each sequence's last position in the cache, and the positions that its tokens are rotated by.
void fit_positions(Site& site, const Scores& scores, Expr cache_length) {
  site.caution(site.shape(5, 1, max_rank).count() == scores.batch,
               "needs one length in seqlens_k for each of {} sequences", scores.batch);
  const Expr last_query = scores.queries - 1;
  const Expr least = select(scores.queries == scores.keys || site.has_input(16), 0, last_query);
  const Expr end = site.flag("sliding_window_cache") ? scores.keys : cache_length;
  site.caution(indices_within(site, 5, least, end - 1),
               "needs seqlens_k to cover the new tokens and to fit the cache");
  if (!site.has_input(9)) return;
  const Shape& positions = site.shape(9, 2, max_rank);
  site.require(positions[0] == scores.batch && positions[1] >= scores.queries,
               "needs a position for each of [{}, {}] tokens", scores.batch, scores.queries);
  if (site.flag("do_rotary")) {
    site.caution(indices_within(site, 9, 0, site.shape(7, 2)[0] - 1),
                 "needs positions within its rotary tables");
  }
}

void group_query_attention(Site& site) {
  const Shape query = site.shape(0, 3);
  const Groups groups = match_groups(site, query[2]);
  site.set_output(0, {query[0], query[1], groups.heads * groups.size});
  site.require_for_kernel(groups.size >= 1 && divisible(groups.size, 8),
                          "needs heads of a multiple of 8 elements, not {}", groups.size);

  const Expr new_keys = match_key_and_value(site, query, groups);
  require_single(site, 6, "the total length");
  const Scores scores{query[0], groups.heads, query[1], site.scalar(6)};
  site.require_for_kernel(scores.batch >= 1 && (scores.queries >= 1 || scores.keys == 0),
                          "needs at least one token");

  const bool has_past = has_pair(site, 3, 4, "a past key and a past value");
  const bool is_four_bit = site.integer("kv_cache_bit_width", 0) == 4;
  Shape cache{scores.batch, groups.key_heads, has_past ? site.shape(3, 4)[2] : 0,
              is_four_bit ? ceil_div(groups.size, 2) : groups.size};
  expect(site, 3, cache, "the past key");
  expect(site, 4, cache, "the past value");
  cache[2] = present_length(site, scores, cache[2], new_keys);
  const DType cache_type = site.dtype(has_past ? 3 : 0);
  site.set_output(1, cache_type, cache);
  site.set_output(2, cache_type, cache);
  site.set_output(3, scores.shape());

  site.refuse(site.has_output(3) != (site.integer("qk_output", 0) != 0),
              "needs both qk_output and an output for the scores, or neither");
  site.refuse(site.has_output(1) != site.has_output(2),
              "needs both a present key and a present value, or neither");
  site.refuse(!site.has_input(12) &&
                  (cache_type != site.dtype(0) || site.integer("kv_cache_bit_width", 0) != 0),
              "needs scales for a quantized cache");
  fit_rotary_tables(site, groups, scores);
  expect_score_bias(site, 10, scores);
  expect(site, 11, {groups.heads}, "the head sinks");
  fit_positions(site, scores, cache[2]);
  if (site.has_input(12)) site.incomplete("quantizes its cache, whose scales are not checked");
  site.lacks_kernel(site.has_input(14) || site.has_input(15), "normalising queries and keys");
}

/// The cache is always a buffer that the present shares.
void sparse_attention(Site& site) {
  const Shape query = site.shape(0, 3);
  const Groups groups = match_groups(site, query[2]);
  const Shape cache{query[0], groups.key_heads, site.shape(3, 4)[2], groups.size};
  site.set_output(0, {query[0], query[1], groups.heads * groups.size});
  site.set_output(1, cache);
  site.set_output(2, cache);
  expect(site, 1, {query[0], query[1], groups.key_heads * groups.size}, "the key");
  expect(site, 2, {query[0], query[1], groups.key_heads * groups.size}, "the value");
  expect(site, 3, cache, "the past key");
  expect(site, 4, cache, "the past value");
  site.incomplete("takes a block layout, whose limits are not modelled");
}

/// Tokens of all sequences lie along one axis, and the caches are updated in place.
void paged_attention(Site& site) {
  const Shape query = site.shape(0, 2);
  const bool is_latent = site.text("kv_cache_layout", "") == "LATENT";
  const Groups groups = match_groups(site, query[1]);
  const std::int64_t value_size = count_attribute(site, "v_head_size", 0);
  site.set_output(0, {query[0], groups.heads * (value_size > 0 ? value_size : groups.size)});
  site.set_output(1, site.shape(3, 4));
  if (site.has_input(4)) site.set_output(2, site.shape(4, 4));
  const Shape key{query[0], groups.key_heads * groups.size};
  expect(site, 1, key, "the key");
  if (!is_latent) expect(site, 2, key, "the value");
  site.lacks_kernel(true);
}

Products group_query_products(const InferredNode& node) {
  Products products =
      attending(node, node.output_shape(), key_count(node, 3), node.integer("num_heads"));
  // The contents of an input say how much of the past is in use.
  products.is_upper_bound = true;
  return products;
}

/// Queries, keys and values are transposed, and then rotated. The scores span the whole cache,
/// unless the kernel can go block by block.
Buffers group_query_buffers(const InferredNode& node, Releases releases) {
  Buffers buffers;
  for (const std::size_t input : {0, 1, 2, 0, 1, 2}) {
    if (node.has_input(input)) buffers.push_back({node.shape(input)});
  }
  const graph::Attribute* const softcap = node.attribute("softcap");
  const bool is_plain = node.input(0).dtype == DType::float32 && node.node().outputs.count <= 3 &&
                        (softcap == nullptr || softcap->real == 0) && !node.has_input(10) &&
                        !node.has_input(11) && node.integer("smooth_softmax") <= 0;
  if (is_plain && !releases.meets(quirk::grouped_attention_keeps_all_scores)) return buffers;
  const Shape query = node.shape(0);
  const auto outputs = node.model().outputs_of(node.node());
  const Expr keys = outputs.size() > 1 && outputs[1] != graph::none
                        ? node.value(outputs[1]).shape.at(2)
                        : key_count(node, 3);
  buffers.push_back({{query.at(0), node.integer("num_heads"), query.at(1), keys}});
  return buffers;
}

}  // namespace

void add_grouped_attention_rules(OperatorTable& table) {
  table.add(domain::microsoft, "GroupQueryAttention", group_query_attention,
            OperatorCost{group_query_products}.with(group_query_buffers),
            sizes_from(6) | has_half_kernel);
  table.add(domain::microsoft, "SparseAttention", sparse_attention, uncounted, no_traits);
  table.add(domain::microsoft, "PagedAttention", paged_attention, uncounted, no_traits);
}

}  // namespace dimwise::infer::transformer
