// Operators that select elements by their contents, so that a size of the result may be data.
#include <algorithm>

#include "infer/formulas.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"
#include "infer/rules/tensor/ranges.hpp"
#include "infer/rules/workspaces.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::tensor {
namespace {

/// How many of the first `limit` elements of input `i` are not zero, if sizes alone decide that.
std::optional<Expr> count_nonzero(Site& site, int i, Expr limit) {
  if (is_readable(site, i) && follows_from_sizes(site.elements(i))) {
    Expr count = 0;
    std::int64_t position = 0;
    for (const Expr element : site.elements(i)) {
      count += indicator(is_nonzero(element, site.dtype(i)) && position++ < limit);
    }
    return count;
  }
  const ElementRange range = range_of(site, i);
  if (proves(range.low >= 1) || proves(range.high <= -1)) return limit;
  if (range.low.is(0) && range.high.is(0)) return 0;
  return std::nullopt;
}

Expr count_of(Site& site, int i) {
  return site.has_rank(i) ? site.shape(i).count() : Expr::unknown();
}

void non_zero(Site& site) {
  const Expr count = count_of(site, 0);
  const auto known = count_nonzero(site, 0, count);
  const Expr found = known ? *known : site.data_size("nonzero", 0, count);
  const bool has_a_row = site.has(quirk::nonzero_takes_a_scalar_for_a_list);
  const Expr rows =
      site.has_rank(0) ? std::max(site.shape(0).rank(), has_a_row ? 1 : 0) : Expr::unknown();
  Value& result = site.set_output(0, {rows, found});
  if (site.has_rank(0) && has_a_row) {
    site.differs_from_specification(site.shape(0).empty(), "gives a scalar one coordinate");
  }
  if (!rows.is(1)) return;
  result.range = found.is(count) ? ramp(0, count - 1, 1) : within(0, count - 1);
  if (!known || !is_tracked(result) || !is_readable(site, 0)) return;
  Elements positions;
  const Elements& elements = site.elements(0);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (proves(is_nonzero(elements[i], site.dtype(0)))) positions.push_back(i);
  }
  if (found.is(positions.size())) result.set_elements(std::move(positions));
}

/// The input and the axis to select along: without an axis, the flattened input.
std::pair<Shape, int> selection_axis(Site& site) {
  if (!site.has_attribute("axis")) return {{count_of(site, 0)}, 0};
  const Shape& shape = site.shape(0);
  return {shape, site.axis("axis", 0, shape.rank())};
}

void compress(Site& site) {
  auto [shape, axis] = selection_axis(site);
  // The kernel ignores the longer one's excess.
  const Expr mask_count = count_of(site, 1);
  const Expr candidates = min(shape[axis], mask_count);
  const auto known = count_nonzero(site, 1, candidates);
  const Expr most = candidates.known() ? candidates : mask_count.known() ? mask_count : shape[axis];
  shape[axis] = known ? *known : site.data_size("kept", 0, most);
  Value& result = site.set_output(0, std::move(shape));
  if (wants_range(result)) result.range = subset(range_of(site, 0));
}

/// How many slices along `axis` differ, if the input is constant.
std::optional<Expr> count_distinct(Site& site, const Shape& shape, int axis) {
  if (!count_up_to(shape, max_tracked_elements) || !is_readable(site, 0)) return std::nullopt;
  const Dims dims = *shape.constants();
  if (site.elements(0).empty()) return std::nullopt;
  // Equal constants of one type share a handle once the two zeros are one.
  std::vector<std::vector<std::uint32_t>> slices(dims[axis]);
  Dims index(dims.size());
  for (const Expr element : site.elements(0)) {
    const auto number = real_value(element);
    if (!number) return std::nullopt;
    slices[index[axis]].push_back((*number == 0 ? Expr(0) : element).handle());
    advance(index, dims);
  }
  std::ranges::sort(slices);
  return std::unique(slices.begin(), slices.end()) - slices.begin();
}

void unique(Site& site) {
  auto [shape, axis] = selection_axis(site);
  const Expr length = shape[axis];
  site.caution_in(all_releases, length == 0 || is_filled(shape), "needs slices that are not empty");
  const auto known = proves(length <= 1) && is_filled(shape).is_true()
                         ? length
                         : count_distinct(site, shape, axis);
  const Expr least = proves(length >= 1) ? 1 : 0;
  const Expr distinct = known ? *known : site.data_size("unique", least, length);
  shape[axis] = distinct;
  Value& values = site.set_output(0, std::move(shape));
  if (wants_range(values)) values.range = reordered(range_of(site, 0));
  site.set_output(1, {distinct}).range = within(0, length - 1);
  site.set_output(2, {length}).range = within(0, distinct - 1);
  site.set_output(3, {distinct}).range = within(1, length);
}

void unique_with_counts(Site& site) {
  const Expr length = site.shape(0, 1)[0];
  const Expr distinct = site.data_size("unique", proves(length >= 1) ? 1 : 0, length);
  site.set_output(0, {distinct});
  site.set_output(1, {length});
  site.set_output(2, {distinct});
}

void top_k(Site& site) {
  Expr k;
  if (site.has_input(1)) {
    site.require_shape(1, {1}, "k");
    k = site.scalar(1);
  } else {
    k = site.integer("k");
    site.require(k >= 1, "needs k to be at least 1");
  }
  Shape shape = site.shape(0);
  const int axis = site.axis("axis", -1, shape.rank());
  const Expr length = shape[axis];
  const bool is_any_number = !k.known() || (mentions_data(k) && !proves(k >= 0));
  site.require(k >= 0, "needs k not to be negative");
  site.require(site.has(quirk::top_k_takes_zero) || k >= 1, "needs k to be at least 1");
  site.require(k <= length, "needs k, which is {}, not to exceed the size of axis {}", k, axis);
  shape[axis] = 1;
  const Cond has_rows = is_filled(shape);
  if (!has_rows.is_true()) {
    site.caution_in(release_1_24, has_rows || k == 0, "needs an input that is not empty");
  }
  shape[axis] = is_any_number ? site.data_size("k", 0, length) : plain_size(site, k, "k", length);
  Value& values = site.set_output(0, shape);
  if (wants_range(values)) values.range = subset(range_of(site, 0));
  site.set_output(1, std::move(shape)).range = {0, length - 1, k.is(length), {}};
}

InputList scalar_for_list(const InferredNode& node) { return only_if(node.shape(0).empty(), 0); }

}  // namespace

void add_selection_rules(OperatorTable& table) {
  using domain::onnx;
  table.add(onnx, "NonZero", non_zero, no_products.with(workspace::coordinates), sizes_from(0),
            scalar_for_list);
  table.add(onnx, "Compress", compress, no_products, has_half_kernel | sizes_from(1));
  table.add(onnx, "Unique", unique, no_products.with(workspace::per_element<0, 128>),
            sizes_from(0));
  table.add(domain::microsoft, "Unique", unique_with_counts, no_products, sizes_from(0));
  table.add(onnx, "TopK", top_k, no_products, sizes_from(1));
}

}  // namespace dimwise::infer::tensor
