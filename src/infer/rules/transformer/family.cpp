#include "infer/rules/transformer/family.hpp"

#include <limits>

#include "infer/driver.hpp"
#include "infer/rules/tensor/ranges.hpp"

namespace dimwise::infer::transformer {
namespace {

std::int64_t checked_count(Site& site, std::string_view name, std::int64_t count,
                           std::int64_t least) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  if (count < least || count > most) {
    site.fail("needs {} to lie between {} and {}, not {}", name, least, most, count);
  }
  return count;
}

}  // namespace

std::int64_t count_attribute(Site& site, std::string_view name) {
  return checked_count(site, name, site.integer(name), 1);
}

std::int64_t count_attribute(Site& site, std::string_view name, std::int64_t fallback) {
  return checked_count(site, name, site.integer(name, fallback), fallback == 0 ? 0 : 1);
}

Expr head_size(Site& site, Expr width, Expr heads, std::string_view what) {
  site.require(divisible(width, heads), "needs the width of {}, {}, to split into {} heads", what,
               width, heads);
  return floor_div(width, heads);
}

void expect(Site& site, int input, const Shape& shape, std::string_view what) {
  if (site.has_input(input)) site.require_shape(input, shape, what);
}

bool has_pair(Site& site, int first, int second, std::string_view what) {
  if (site.has_input(first) != site.has_input(second)) site.fail("needs both {} or neither", what);
  return site.has_input(first);
}

void expect_score_bias(Site& site, int input, const Scores& scores) {
  if (!site.has_input(input)) return;
  const Shape bias = site.shape(input, 4);
  site.prefer_equal(bias[0], scores.batch);
  site.require(bias[0] == scores.batch || bias[0] == 1,
               "needs the attention bias to have a batch size of {} or 1", scores.batch);
  site.require(bias[1] == scores.heads || bias[1] == 1,
               "needs the attention bias to have {} heads or 1", scores.heads);
  site.require(bias[2] == scores.queries && bias[3] == scores.keys,
               "needs the attention bias to cover {} queries and {} keys", scores.queries,
               scores.keys);
}

Products attending(const InferredNode& node, const Shape& queries, Expr keys, Expr heads) {
  const Shape output = node.output_shape();
  return {
      .terms = {queries.times({keys}), output.times({keys})},
      .scratch = Shape{output.at(0), output.rank() == 4 ? output[1] : heads, output.at(-2), keys}};
}

Expr key_count(const InferredNode& node, std::size_t past) {
  const Shape keys = node.shape(node.has_input(1) ? 1 : 0);
  return keys.at(keys.rank() == 4 ? 2 : 1) + (node.has_input(past) ? node.shape(past).at(-2) : 0);
}

Expr last_size(Site& site, int input) { return site.shape(input, 1, max_rank).back(); }

Shape with_last_size(Site& site, int input, Expr size) {
  Shape shape = site.shape(input, 1, max_rank);
  shape.back() = size;
  return shape;
}

Cond indices_within(Site& site, int input, Expr low, Expr high) {
  const ElementRange range = tensor::range_of(site, input);
  if (tensor::is_left_to_contents(site, input, range))
    site.limit_contents(input, tensor::is_filled(site.shape(input)), low, high);
  Cond holds = !high.known() || low <= high;
  for (const Cond bound : {low <= range.low, range.high <= high}) {
    // A mere bound that is too wide at every size says nothing about sizes.
    const bool is_telling = range.attained || !refutes(bound);
    if (!is_telling) site.driver().ledger().note_caution();
    if (bound.known() && !depends_on_contents(bound) && is_telling) holds = holds && bound;
  }
  return holds.is_true() ? holds : implies(tensor::is_filled(site.shape(input)), holds);
}

void lacks_cpu_kernel(Site& site, std::string_view form) { site.lacks_kernel(true, form); }

}  // namespace dimwise::infer::transformer
