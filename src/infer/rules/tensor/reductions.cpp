// Operators that combine the elements along axes: into one, or cumulatively.

#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"
#include "infer/rules/tensor/ranges.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer::tensor {
namespace {

enum class Fold : std::uint8_t { sum, product, min, max, mean, sum_abs, sum_square, other };

/// A tensor with some axes marked for reduction.
struct Reduction {
  Shape kept;      ///< the input's shape, with 1 on the reduced axes
  Shape result;    ///< the same, or without those axes
  Shape combined;  ///< the sizes of the reduced axes
};

Reduction reduction_of(Site& site, const Shape& shape, const AxisSet& reduced) {
  const bool keeps_axes = site.flag("keepdims", true);
  Reduction reduction;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    reduction.kept.push_back(reduced[axis] ? 1 : shape[axis]);
    if (reduced[axis]) reduction.combined.push_back(shape[axis]);
    if (keeps_axes || !reduced[axis]) reduction.result.push_back(reduction.kept.back());
  }
  return reduction;
}

/// On an empty tensor, some releases pass over negative axes, and take no axes for all.
Reduction reduction_as_run(Site& site, const Shape& shape, const AxisSet& reduced,
                           const Dims& axes) {
  Reduction plain = reduction_of(site, shape, reduced);
  constexpr Releases faulty = quirk::reduction_misreads_axes_if_empty;
  if (!site.has(faulty) || shape.empty()) return plain;
  AxisSet misread(shape.size(), axes.empty());
  for (const std::int64_t axis : axes) {
    if (axis >= 0) misread[axis] = true;
  }
  Reduction if_empty = reduction_of(site, shape, misread);
  if (if_empty.result.is(plain.result)) return plain;
  const Cond has_elements = is_filled(shape);
  if (!site.surely_has(faulty)) {
    site.caution_in(faulty, has_elements, "needs an input that is not empty to find its axes");
    return plain;
  }
  if (sym::proves(has_elements)) return plain;
  if (sym::proves(!has_elements)) return if_empty;
  if (if_empty.result.rank() != plain.result.rank()) {
    site.give_up("has another rank in this release if its input is empty");
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    plain.kept[axis] = select(has_elements, plain.kept[axis], if_empty.kept[axis]);
  }
  for (int axis = 0; axis < plain.result.rank(); ++axis) {
    plain.result[axis] = select(has_elements, plain.result[axis], if_empty.result[axis]);
  }
  const Expr terms = plain.combined.count();
  plain.combined = {select(has_elements, terms, if_empty.combined.count())};
  return plain;
}

void require_candidates(Site& site, const Reduction& reduction) {
  site.require(!is_filled(reduction.kept) || is_filled(reduction.combined),
               "needs at least one element to choose from");
}

Expr integer_fold(Fold fold, const Elements& items) {
  if (items.empty()) return fold == Fold::sum ? 0 : fold == Fold::product ? 1 : Expr::unknown();
  Expr total;
  for (const Expr& item : items) {
    const Expr term = fold == Fold::sum_abs      ? abs(item)
                      : fold == Fold::sum_square ? item * item
                                                 : item;
    total = &item == items.begin()  ? term
            : fold == Fold::product ? total * term
            : fold == Fold::min     ? min(total, term)
            : fold == Fold::max     ? max(total, term)
                                    : total + term;
  }
  return fold == Fold::mean ? trunc_div(total, items.size()) : total;
}

Expr real_fold(Fold fold, const Elements& items, DType type) {
  // From three terms on, rounding depends on the order in which the kernel takes them.
  const bool is_exact = fold == Fold::min || fold == Fold::max;
  if (items.empty() || (!is_exact && items.size() > 2)) return Expr::unknown();
  const auto function = fold == Fold::min       ? sym::real_min
                        : fold == Fold::max     ? sym::real_max
                        : fold == Fold::sum     ? sym::real_add
                        : fold == Fold::product ? sym::real_mul
                                                : nullptr;
  if (function == nullptr) return Expr::unknown();
  Expr total = items.front();
  for (std::size_t i = 1; i < items.size(); ++i) total = function(total, items[i]);
  return stored(total, type);
}

Expr folded(Fold fold, const Elements& items, DType type) {
  if (is_floating(type)) return real_fold(fold, items, type);
  // Kernels differ in whether a total that overflows wraps or saturates.
  const Expr total = integer_fold(fold, items);
  return type == DType::boolean || fits(total, type) ? total : Expr::unknown();
}

/// The elements of input 0 that go into each element of the result.
std::vector<Elements> groups_of(Site& site, const Reduction& reduction) {
  const Grid source(site, 0);
  const Dims kept = *reduction.kept.constants();
  std::vector<Elements> groups(*count_up_to(reduction.kept, max_tracked_elements));
  Dims index(kept.size());
  for (const Expr element : source.elements()) {
    groups[offset_of(index, kept)].push_back(element);
    advance(index, source.dims());
  }
  return groups;
}

ElementRange reduced_range(Site& site, Fold fold, const Reduction& reduction) {
  const ElementRange range = range_of(site, 0);
  if (!is_bounded(range)) return {};
  if (fold == Fold::sum) {
    return range_product({subset(range), uniform(reduction.combined.count()), true});
  }
  if ((fold != Fold::min && fold != Fold::max) || !is_filled(reduction.combined).is_true())
    return {};
  if (!range.attained || !reduction.kept.count().is(1)) return subset(range);
  return uniform(fold == Fold::min ? range.low : range.high);
}

/// Keeps the rank, and the axes of size 1, where the axes are no constants.
[[noreturn]] void reduce_at_run_time(Site& site, Shape shape, std::size_t axis_count) {
  if (site.flag("keepdims", true)) {
    for (Expr& size : shape) size = size.is(1) ? size : Expr::unknown();
    give_up_on_axes(site, std::move(shape));
  }
  if (axis_count == 1 && !shape.empty()) give_up_on_axes(site, Shape::unknown(shape.rank() - 1));
  site.give_up("takes its axes from a run-time input");
}

void reduce(Site& site, Fold fold) {
  require_list(site, 1);
  const Elements given = listed(site, "axes", 1);
  const bool reduces_all = given.empty() && !site.flag("noop_with_empty_axes");
  if (reduces_all && !site.flag("keepdims", true)) site.set_output(0, {});
  const Shape& shape = site.shape(0);
  const auto axes = as_constants(given);
  if (!axes) reduce_at_run_time(site, shape, given.size());
  // The kernel does not look at the axes of a scalar.
  site.refuse(shape.empty() && !site.integers("axes").empty(), "needs no axes for a scalar");
  const AxisSet reduced = reduces_all || shape.empty() ? AxisSet(shape.size(), true)
                                                       : axis_set(site, *axes, shape.rank());
  const Reduction reduction = reduction_as_run(site, shape, reduced, *axes);
  if (site.dtype(0) == DType::boolean && site.has(quirk::truths_have_no_empty_reduction)) {
    require_candidates(site, reduction);
  }
  Value& result = site.set_output(0, reduction.result);
  if (fold == Fold::other) return;
  if (is_tracked(result) && is_readable(site, 0)) {
    result.set_elements({});
    for (const Elements& group : groups_of(site, reduction)) {
      result.elements.push_back(folded(fold, group, result.dtype));
    }
  }
  if (!wants_range(result)) return;
  result.range = stored(reduced_range(site, fold, reduction), result.dtype);
  if (is_uniform(result.range) && is_tracked(result)) {
    tabulate(result, [&](const Dims&) { return result.range.low; });
  }
}

template <Fold fold>
void reduce_by(Site& site) {
  reduce(site, fold);
}

/// The position of the greatest or the least item.
Expr best_position(Site& site, const Elements& items) {
  if (items.empty()) return Expr::unknown();
  const bool wants_max = site.op() == "ArgMax";
  const bool takes_last = site.flag("select_last_index");
  Expr best = items.front();
  Expr position = 0;
  for (std::size_t i = 1; i < items.size(); ++i) {
    const Expr lower = wants_max ? best : items[i];
    const Expr higher = wants_max ? items[i] : best;
    const Cond wins = takes_last ? lower <= higher : lower < higher;
    position = select(wins, i, position);
    best = wants_max ? max(best, items[i]) : min(best, items[i]);
  }
  return position;
}

void arg_reduce(Site& site) {
  const Shape& shape = site.shape(0);
  const Dims axes{site.integer("axis", 0)};
  const AxisSet reduced = shape.empty() ? AxisSet{} : axis_set(site, axes, shape.rank());
  const Reduction reduction = reduction_as_run(site, shape, reduced, axes);
  require_candidates(site, reduction);
  Value& result = site.set_output(0, reduction.result);
  result.range = within(0, reduction.combined.count() - 1);
  if (is_integer(site.dtype(0)) && is_tracked(result) && is_readable(site, 0) &&
      follows_from_sizes(site.elements(0))) {
    result.set_elements({});
    for (const Elements& group : groups_of(site, reduction)) {
      result.elements.push_back(best_position(site, group));
    }
  }
}

void accumulate_elements(Site& site, Value& result, Fold fold, int axis) {
  const Grid source(site, 0);
  const bool is_exclusive = site.flag("exclusive");
  const std::int64_t direction = site.flag("reverse") ? 1 : -1;
  tabulate(result, [&](Dims index) {
    Elements items;
    if (is_exclusive) index[axis] += direction;
    for (; 0 <= index[axis] && index[axis] < source.dims()[axis]; index[axis] += direction) {
      items.push_back(source.at(index));
    }
    return stored(integer_fold(fold, items), result.dtype);
  });
}

ElementRange running_sum_range(Site& site, int axis) {
  const ElementRange terms = range_of(site, 0);
  const Shape& shape = site.shape(0);
  const int fewest = site.flag("exclusive") ? 0 : 1;
  ElementRange counts = ramp(fewest, shape[axis] - 1 + fewest, 1);
  if (site.flag("reverse") || !shape.count().is(shape[axis])) counts = reordered(counts);
  return range_product({counts, subset(terms), is_uniform(terms)});
}

void accumulate(Site& site, Fold fold) {
  require_single(site, 1, "its axis");
  Value& result = site.set_output(0, site.shape(0, 1, any_rank));
  const auto given = site.scalar(1).value();
  if (!given) return site.incomplete("takes its axis from a run-time input");
  const int rank = result.shape.rank();
  if (*given < -rank || *given >= rank) {
    // The kernel returns an empty tensor before it looks at the axis.
    site.require(result.shape.count() == 0, "needs axis {} to lie within rank {}", *given, rank);
    return;
  }
  const int axis = site.wrap_axis(*given, rank);
  if (is_integer(result.dtype) && is_tracked(result) && is_readable(site, 0)) {
    accumulate_elements(site, result, fold, axis);
  }
  if (fold == Fold::sum && wants_range(result)) {
    result.range = stored(running_sum_range(site, axis), result.dtype);
  }
}

}  // namespace

void add_reduction_rules(OperatorTable& table) {
  using domain::onnx;
  table.add(onnx, "ReduceSum", reduce_by<Fold::sum>, no_products, is_total_in_data | sizes_from(1));
  table.add(onnx, "ReduceProd", reduce_by<Fold::product>, no_products,
            is_total_in_data | sizes_from(1));
  table.add(onnx, "ReduceMin", reduce_by<Fold::min>, no_products, is_total_in_data | sizes_from(1));
  table.add(onnx, "ReduceMax", reduce_by<Fold::max>, no_products, is_total_in_data | sizes_from(1));
  table.add(onnx, "ReduceMean", reduce_by<Fold::mean>, no_products,
            is_total_in_data | sizes_from(1));
  table.add(onnx, "ReduceL1", reduce_by<Fold::sum_abs>, no_products,
            is_total_in_data | sizes_from(1));
  table.add(onnx, "ReduceSumSquare", reduce_by<Fold::sum_square>, no_products,
            is_total_in_data | sizes_from(1));
  table.add(onnx, {"ReduceL2", "ReduceLogSum", "ReduceLogSumExp"}, reduce_by<Fold::other>,
            no_products, is_total_in_data | sizes_from(1));
  table.add(onnx, {"ArgMax", "ArgMin"}, arg_reduce, no_products, no_traits);
  table.add(
      onnx, "CumSum", [](Site& site) { accumulate(site, Fold::sum); }, no_products, no_traits);
  table.add(
      onnx, "CumProd", [](Site& site) { accumulate(site, Fold::product); }, no_products, no_traits);
}

}  // namespace dimwise::infer::tensor
