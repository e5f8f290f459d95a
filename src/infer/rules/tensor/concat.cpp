#include "infer/rules/tensor/concat.hpp"

#include <algorithm>

#include "infer/driver.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"
#include "infer/rules/tensor/ranges.hpp"

namespace dimwise::infer::tensor {
namespace {

/// One input of a Concat; null if its rank is unknown.
using Part = const Shape*;
using Parts = SmallVector<Part, 8>;

Expr size_of(Part part, int axis) { return part != nullptr ? (*part)[axis] : Expr::unknown(); }
Cond has_elements(Part part) { return part != nullptr ? is_filled(*part) : Cond::unknown(); }

bool are_all(const Parts& parts, int axis, Expr size) {
  return std::ranges::all_of(parts, [&](Part part) { return proves(size_of(part, axis) == size); });
}

constexpr std::string_view must_agree = "needs its inputs to agree on axis {}";

/// The size comes from the first input that is not empty, or else from the very first.
Expr size_among_filled(Site& site, const Parts& parts, int axis) {
  Expr size = size_of(parts.front(), axis);
  const auto* const model =
      std::ranges::find_if(parts, [](Part part) { return has_elements(part).is_true(); });
  if (model != parts.end()) {
    size = size_of(*model, axis);
  } else if (site.driver().is_for_rewriting() && !are_all(parts, axis, size)) {
    // Which input gives the size would be a choice in the formulas of every later layer.
    site.driver().ledger().mark_incomplete({}, "");
    return site.data_size("size", 0, Expr::unknown());
  } else {
    // All that are not empty agree, so the last will do. In a decoder, that makes the choice the
    // same in every layer.
    for (const Part part : std::span(parts).subspan(1)) {
      const Cond counts = has_elements(part);
      size = select(counts, size_of(part, axis), size);
    }
    size = plain_size(site, size, "size", {});
  }
  for (const Part part : parts) {
    const Expr own = size_of(part, axis);
    const Cond filled = has_elements(part);
    if (filled.is_true()) {
      size = site.agree(size, own, must_agree, axis);
    } else if (!size.is(own)) {
      site.require(implies(filled, own == size), must_agree, axis);
    }
  }
  return size;
}

/// The size on an axis other than the joined one.
Expr shared_size(Site& site, const Parts& parts, int axis) {
  Expr size = size_of(parts.front(), axis);
  if (std::ranges::all_of(parts, [&](Part part) { return size_of(part, axis).is(size); }))
    return size;
  for (const Part part : parts) site.prefer_equal(size, size_of(part, axis));
  if (site.has(quirk::concat_skips_empty_inputs)) return size_among_filled(site, parts, axis);
  for (const Part part : parts) size = site.agree(size, size_of(part, axis), must_agree, axis);
  return size;
}

/// The kernel lets an empty input pass whatever its rank, if loading the model did not notice.
[[noreturn]] void allow_other_rank(Site& site, int one, int other) {
  site.require(site.has(quirk::concat_skips_empty_inputs) &&
                   (!is_filled(site.shape(one)) || !is_filled(site.shape(other))),
               "needs input {} to have rank {}", other, site.shape(one).rank());
  site.give_up("joins tensors of different ranks, which can work only if some are empty");
}

/// Whether the inputs differ on the joined axis only. If not, the result holds stray elements.
bool inputs_line_up(Site& site, const Shape& joined, int axis) {
  for (int i = 0; i < site.input_count(); ++i) {
    if (!site.has_rank(i)) return false;
    const Shape& shape = site.shape(i);
    for (int k = 0; k < joined.rank(); ++k) {
      if (k != axis && !shape[k].is(joined[k]) && !proves(shape[k] == joined[k])) return false;
    }
  }
  return true;
}

void join_elements(Site& site, Value& result, int axis) {
  const std::int64_t rows = axis == 0 ? 1 : result.shape.slice(0, axis).count().value().value_or(0);
  const std::int64_t count = *count_up_to(result.shape, max_tracked_elements);
  Elements joined;
  bool knows_any = count == 0;
  for (std::int64_t row = 0; row < rows && count > 0; ++row) {
    for (int i = 0; i < site.input_count(); ++i) {
      const auto part = count_up_to(site.shape(i), count);
      if (!part) return;
      const std::int64_t width = *part / rows;
      if (!is_readable(site, i)) {
        joined.resize(joined.size() + width);
        continue;
      }
      knows_any = true;
      joined.append(std::span(site.elements(i).data() + row * width, width));
    }
  }
  if (knows_any) result.set_elements(std::move(joined));
}

void join_ranges(Site& site, Value& result, int axis) {
  std::optional<ElementRange> whole;
  bool all_occur = true;
  for (int i = 0; i < site.input_count(); ++i) {
    const Expr size = site.shape(i)[axis];
    if (size.is(0)) continue;
    all_occur = all_occur && proves(size >= 1);
    whole = whole ? hull(*whole, range_of(site, i), all_occur) : range_of(site, i);
  }
  result.range = whole.value_or(ElementRange{});

  if (axis == 0 || axis != result.shape.rank() - 1) return;
  // No table has more axes than this, so a longer row is no coordinate.
  if (result.shape[axis].value().value_or(max_rank + 1) > max_rank) return;
  Extras extras;
  for (int i = 0; i < site.input_count(); ++i) {
    const auto width = site.shape(i)[axis].value();
    if (!width) return;
    for (const ElementRange& column : columns_of(site, i, *width)) extras.columns.push_back(column);
  }
  if (std::ranges::any_of(extras.columns, is_bounded)) {
    result.extras = std::make_shared<const Extras>(std::move(extras));
  }
}

void concat(Site& site) {
  Value& result = site.set_output(0, concatenated(site, 0, 1));
  if (!is_tracked(result) && !wants_range(result)) return;
  const int axis = site.wrap_axis(site.integer("axis"), result.shape.rank());
  if (!inputs_line_up(site, result.shape, axis)) return;
  if (is_tracked(result)) join_elements(site, result, axis);
  // A rewrite's symbols are sizes, which are seldom indices.
  if (result.has_elements && site.driver().is_for_rewriting()) return;
  if (wants_range(result)) join_ranges(site, result, axis);
}

}  // namespace

Shape concatenated(Site& site, int first, int step) {
  int ranked = first;
  while (ranked + step < site.input_count() && !site.has_rank(ranked)) ranked += step;
  const int rank = site.shape(ranked, 1, any_rank).rank();
  const int axis = site.wrap_axis(site.integer("axis"), rank);
  Parts parts;
  for (int i = first; i < site.input_count(); i += step) {
    if (site.has_rank(i) && site.shape(i).rank() != rank) allow_other_rank(site, ranked, i);
    parts.push_back(site.has_rank(i) ? &site.shape(i) : nullptr);
  }
  return concatenated(site, parts, rank, axis);
}

Shape concatenated(Site& site, const Parts& parts, int rank, int axis) {
  Expr length = 0;
  for (const Part part : parts) length += size_of(part, axis);
  Shape joined;
  for (int k = 0; k < rank; ++k) joined.push_back(k == axis ? length : shared_size(site, parts, k));
  return joined;
}

InputList unequal_parts(const InferredNode& node, std::size_t first, std::size_t step) {
  const std::int64_t joined = node.integer("axis");
  InputList parts;
  std::optional<Shape> common;
  bool are_unequal = false;
  for (std::size_t i = first; i < node.node().inputs.count; i += step) {
    parts.push_back(i);
    if (!node.input(i).has_rank) continue;
    const Shape& shape = node.input(i).shape;
    if (!common) common = shape;
    are_unequal |= shape.rank() != common->rank();
    for (int axis = 0; axis < shape.rank() && !are_unequal; ++axis) {
      if (!shape[axis].is_constant() || axis == joined || axis - shape.rank() == joined) continue;
      are_unequal = (*common)[axis].is_constant() && !(*common)[axis].is(shape[axis]);
      (*common)[axis] = shape[axis];
    }
  }
  return are_unequal ? parts : InputList{};
}

void add_concat_rules(OperatorTable& table) {
  table.add(domain::onnx, "Concat", concat, no_products, joins_inputs | is_total | has_half_kernel,
            [](const InferredNode& node) { return unequal_parts(node, 0, 1); });
}

}  // namespace dimwise::infer::tensor
