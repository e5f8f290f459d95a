// Rotary position embeddings. Each yields the shape of its input.
#include "infer/rules/transformer/family.hpp"

namespace dimwise::infer::transformer {
namespace {

/// An input of [batch, length, width] or [batch, heads, length, head size].
struct Tokens {
  Expr batch;
  Expr length;
  Expr head_size;
  std::int64_t rotated;  ///< how many elements of a head turn; 0 for all
};

/// At rank 3, `fallback_size` is the size of a head if no attribute counts them.
Tokens match_tokens(Site& site, Expr fallback_size) {
  const Shape& input = site.shape(0, 3, 4);
  site.set_output(0, input);
  Tokens tokens{input[0], input[input.rank() - 2], input.back(),
                count_attribute(site, "rotary_embedding_dim", 0)};
  if (input.rank() == 3) {
    const bool is_counted = site.domain() == domain::onnx || site.integer("num_heads", 0) != 0;
    const Expr part = is_counted ? count_attribute(site, "num_heads") : fallback_size;
    site.require(part >= 1, "needs tables that are not empty");
    site.caution(divisible(input[2], part), "needs the width of the input to split into heads");
    tokens.head_size = is_counted ? floor_div(input[2], part) : part;
  }
  site.require(tokens.rotated <= tokens.head_size,
               "needs heads of at least rotary_embedding_dim = {} elements", tokens.rotated);
  return tokens;
}

/// `reach` is how far past each position the kernel reads.
void fit_positions(Site& site, int input, const Tokens& tokens, Expr rows, Expr reach) {
  if (site.integer("is_packed_batching", 0) != 1 && has_kernel_type(site)) {
    site.require_for_kernel(tokens.length <= rows,
                            "needs no more tokens than the {} rows of its tables", rows);
  }
  site.caution(indices_within(site, input, 0, rows - 1 - reach),
               "needs positions within the {} rows of its tables", rows);
}

void standard_rotary(Site& site) {
  const Tokens tokens = match_tokens(site, Expr::unknown());
  site.lacks_kernel(!has_kernel_type(site), "this type");
  const Expr width = floor_div(tokens.rotated > 0 ? tokens.rotated : tokens.head_size, 2);
  if (site.has_input(3)) {
    const Expr rows = site.shape(1, 2)[0];
    expect(site, 1, {rows, width}, "the cosine table");
    expect(site, 2, {rows, width}, "the sine table");
    expect(site, 3, {tokens.batch, tokens.length}, "the positions");
    fit_positions(site, 3, tokens, rows, 0);
    return;
  }
  const Shape cosines = site.shape(1, 3);
  expect(site, 2, cosines, "the sine table");
  site.require(cosines[2] == width, "needs tables of width {}", width);
  // The operator's defining graph broadcasts them instead.
  if (!has_kernel_type(site)) return;
  site.require_for_kernel(cosines[0] == tokens.batch && cosines[1] == tokens.length,
                          "needs tables with a row for each of [{}, {}] tokens", tokens.batch,
                          tokens.length);
}

/// Demands the cosine and sine tables (inputs 2 and 3) of ONNX Runtime's own operators.
Tokens match_tables(Site& site) {
  const Shape table = site.shape(2, 2);
  expect(site, 3, table, "the sine table");
  const Tokens tokens = match_tokens(site, 2 * table[1]);
  const Cond spans_head = table[1] == floor_div(tokens.head_size, 2);
  if (tokens.rotated == 0) {
    site.caution(spans_head, "needs tables half as wide as a head");
    return tokens;
  }
  const std::int64_t heads = count_attribute(site, "num_heads");
  const Cond spans_part = table[1] == tokens.rotated / 2;
  site.require(spans_head || spans_part,
               "needs tables half as wide as a head or as rotary_embedding_dim");
  if (site.shape(0).rank() == 4) {
    site.caution_in(release_1_24, spans_part || site.shape(0)[1] == heads,
                    "needs num_heads = {} heads", heads);
  }
  return tokens;
}

void rotary(Site& site) {
  const Tokens tokens = match_tables(site);
  // A single position is that of the first token, and the others follow it.
  const bool is_offset = site.shape(1, 0, 2).rank() < 2;
  if (is_offset) {
    require_single(site, 1, "a first position");
  } else {
    expect(site, 1, {tokens.batch, tokens.length}, "the positions");
  }
  fit_positions(site, 1, tokens, site.shape(2, 2)[0], is_offset ? tokens.length - 1 : 0);
}

/// Positions in time, height and width each turn one section of a head.
void multimodal_rotary(Site& site) {
  const Tokens tokens = match_tables(site);
  const std::span<const std::int64_t> sections = site.integers("mrope_section");
  if (sections.size() != 3) site.fail("needs three sizes in mrope_section");
  const Expr pairs = floor_div(tokens.rotated > 0 ? tokens.rotated : tokens.head_size, 2);
  site.require(Expr(sections[0]) + sections[1] + sections[2] == pairs,
               "needs mrope_section to add up to {}", pairs);
  expect(site, 1, {3, tokens.batch, tokens.length}, "the positions");
  fit_positions(site, 1, tokens, site.shape(2, 2)[0], 0);
}

void gemma_rotary(Site& site) {
  const Shape query = site.shape(1, 4);
  site.set_output(0, query);
  site.set_output(1, query);
  expect(site, 0, {query[0], query[2], query[3]}, "the angles");
  site.lacks_kernel(true);
}

}  // namespace

void add_rotary_rules(OperatorTable& table) {
  table.add(domain::onnx, "RotaryEmbedding", standard_rotary, no_products, has_half_kernel);
  table.add(domain::microsoft, "RotaryEmbedding", rotary, no_products, has_half_kernel);
  table.add(domain::microsoft, "MRotaryEmbedding", multimodal_rotary, no_products, no_traits);
  table.add(domain::microsoft, "GemmaRotaryEmbedding", gemma_rotary, uncounted, no_traits);
}

}  // namespace dimwise::infer::transformer
