// Operators that read or write a tensor at given indices.
#include "infer/driver.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"
#include "infer/rules/tensor/ranges.hpp"
#include "infer/rules/workspaces.hpp"

namespace dimwise::infer::tensor {
namespace {

/// A constant index counted from the front, if it lies on the axis.
std::optional<std::int64_t> position_of(Expr index, std::int64_t size) {
  const auto number = index.value();
  if (!number || *number < -size || *number >= size) return std::nullopt;
  return *number < 0 ? *number + size : *number;
}

/// The element of `table` at `from`, with `index` as the coordinate on `axis`.
Expr looked_up(const Grid& table, Dims from, int axis, Expr index) {
  constexpr std::int64_t most_choices = 8;
  const std::int64_t size = table.dims()[axis];
  if (const auto position = position_of(index, size)) {
    from[axis] = *position;
    return table.at(from);
  }
  if (index.is_constant() || size == 0 || size > most_choices) return Expr::unknown();
  from[axis] = 0;
  Expr element = table.at(from);
  while (++from[axis] < size) {
    element = select(index == from[axis] || index == from[axis] - size, table.at(from), element);
  }
  return element;
}

/// Whether the result is small, and both the table and the indices are at hand. Indices that are
/// contents leave the result to be contents too.
bool can_look_up(Site& site, const Value& result) {
  return is_tracked(result) && is_readable(site, 0) && is_readable(site, 1) &&
         follows_from_sizes(site.elements(1));
}

void gather_from_grid(Site& site, Value& result, int axis) {
  const Grid table(site, 0);
  const Grid indices(site, 1);
  const auto index_rank = static_cast<int>(indices.dims().size());
  tabulate(result, [&](const Dims& index) {
    const std::int64_t* const inner = index.begin() + axis + index_rank;
    Dims from(index.begin(), index.begin() + axis);
    from.push_back(0);
    from.append(std::span(inner, index.end()));
    return looked_up(table, from, axis, indices.at({index.begin(), inner}));
  });
}

/// A ramp maps the bounds of its indices to bounds of the same firmness.
ElementRange gathered_range(Site& site, const ElementRange& indices, int axis) {
  const ElementRange table = range_of(site, 0);
  const Shape& shape = site.shape(0);
  if (!table.step.known() || is_uniform(table) || !shape.count().is(shape[axis])) {
    return subset(table);
  }
  const bool from_end = proves(indices.high < 0);
  if (!is_bounded(indices) || (!from_end && !proves(indices.low >= 0))) return subset(table);
  const Expr origin = element_at(table, from_end ? shape[axis] : 0);
  return range_sum({range_product({indices, uniform(table.step), true}), uniform(origin), true});
}

void gather(Site& site) {
  const Shape& table = site.shape(0);
  const int axis = site.axis("axis", 0, table.rank());
  const Shape& picks = site.shape(1);
  checked_rank(site, table.size() + picks.size() - 1);
  Shape shape = table.slice(0, axis);
  shape.append(picks);
  shape.append(std::span(table.begin() + axis + 1, table.end()));
  Value& result = site.set_output(0, std::move(shape));

  if (site.input(0).source != graph::none && count_up_to(picks, 1) == 1 && is_readable(site, 1)) {
    const Expr index = site.elements(1).front();
    const Cond is_from_end = index < 0;
    result.source = site.driver().ledger().sources().cut(
        site.input(0), axis, select(is_from_end, index + table[axis], index), 1);
  }

  // Picking one size from a shape is the commonest node of all.
  if (table.rank() == 1 && count_up_to(picks, 1) == 1 && site.input(0).has_elements &&
      is_readable(site, 1)) {
    const Elements& sizes = site.input(0).elements;
    if (const auto position = position_of(site.elements(1).front(), std::ssize(sizes))) {
      return result.set_elements({sizes[*position]});
    }
  }
  const ElementRange indices = range_of(site, 1);
  require_indices(site, indices, is_filled(picks), axis);
  if (can_look_up(site, result)) gather_from_grid(site, result, axis);
  if (wants_range(result)) result.range = gathered_range(site, indices, axis);
}

/// What GatherElements and ScatterElements demand of their indices. Gives the axis.
int require_element_indices(Site& site, const Shape& table, const Shape& indices) {
  const int axis = site.axis("axis", 0, table.rank());
  for (int k = 0; k < table.rank(); ++k) {
    if (k == axis) continue;
    site.require(indices[k] <= table[k],
                 "needs its indices to be no longer than its data on axis {}", k);
  }
  const Cond has_indices = is_filled(indices);
  require_indices(site, range_of(site, 1), has_indices, axis);
  return axis;
}

/// The rank that the data and the indices share.
int shared_rank(Site& site) { return site.shape(site.has_rank(0) ? 0 : 1, 1, any_rank).rank(); }

void gather_elements(Site& site) {
  const int rank = shared_rank(site);
  Value& result = site.set_output(0, site.shape(1, rank));
  const int axis = require_element_indices(site, site.shape(0, rank), result.shape);
  if (can_look_up(site, result)) {
    const Grid table(site, 0);
    const Grid indices(site, 1);
    tabulate(result,
             [&](const Dims& index) { return looked_up(table, index, axis, indices.at(index)); });
  }
  if (wants_range(result)) result.range = subset(range_of(site, 0));
}

/// How many axes of the data each row of the indices addresses, after the first `skipped`.
int coordinate_count(Site& site, int skipped) {
  const auto count = site.shape(1, 1, any_rank).back().value();
  if (!count) site.give_up("has indices whose last axis is not constant");
  const int most = site.shape(0, 1, any_rank).rank() - skipped;
  site.require(*count <= most, "needs at most {} coordinates in each index, but got {}", most,
               *count);
  return static_cast<int>(*count);
}

void require_coordinates(Site& site, int skipped, int count, Cond checked) {
  const std::vector<ElementRange> columns = columns_of(site, 1, count);
  for (int i = 0; i < count; ++i) {
    require_indices(site, columns[i], checked, skipped + i,
                    count == 1 ? std::nullopt : std::optional(i));
  }
}

/// Where in `table` the element at `index` of a GatherND's result, or a ScatterND's updates, lies.
std::optional<Dims> addressed(const Dims& table, const Grid& indices, const Dims& index,
                              int skipped) {
  const std::int64_t* const inner = index.begin() + indices.dims().size() - 1;
  Dims row(index.begin(), inner);
  Dims place(index.begin(), index.begin() + skipped);
  for (row.push_back(0); row.back() < indices.dims().back(); ++row.back()) {
    const auto position = position_of(indices.at(row), table[place.size()]);
    if (!position) return std::nullopt;
    place.push_back(*position);
  }
  place.append(std::span(inner, index.end()));
  return place;
}

void gather_nd(Site& site) {
  const Shape& table = site.shape(0);
  const Shape& indices = site.shape(1);
  const std::int64_t batch_dims = site.integer("batch_dims", 0);
  site.require(0 <= batch_dims && batch_dims < std::min(table.rank(), indices.rank()),
               "needs batch_dims to be below the rank of both inputs");
  const int skipped = static_cast<int>(batch_dims);
  const int count = coordinate_count(site, skipped);
  const Shape rows = indices.slice(0, indices.rank() - 1);
  Shape shape = rows;
  shape.append(table.slice(skipped + count, table.rank()));
  checked_rank(site, shape.size());
  const Cond filled = is_filled(shape);
  const Shape batches = table.slice(0, skipped);
  const bool has_same_batches = batches.is(indices.slice(0, skipped));
  if (!has_same_batches) {
    // The kernel deals the rows out evenly, whatever their shape.
    const Expr row_count = rows.count();
    site.require(implies(filled, is_filled(batches) && divisible(row_count, batches.count())),
                 "needs the same number of indices for each batch");
  }
  require_coordinates(site, skipped, count, filled);
  Value& result = site.set_output(0, std::move(shape));
  if (has_same_batches && can_look_up(site, result)) {
    const Grid source(site, 0);
    const Grid coordinates(site, 1);
    tabulate(result, [&](const Dims& index) {
      const auto place = addressed(source.dims(), coordinates, index, skipped);
      return place ? source.at(*place) : Expr::unknown();
    });
  }
  if (wants_range(result)) result.range = subset(range_of(site, 0));
}

/// Sets the contents of a scatter's result. `place_of` maps an index of the updates to the data.
template <class PlaceOf>
void write_updates(Site& site, Value& result, const PlaceOf& place_of) {
  if (site.text("reduction", "none") != "none") return;
  if (wants_range(result)) {
    const ElementRange kept = range_of(site, 0);
    result.range = hull(kept, range_of(site, 2));
  }
  if (!can_look_up(site, result) || !is_readable(site, 2)) return;
  const Grid table(site, 0);
  const Grid indices(site, 1);
  const Grid updates(site, 2);
  Elements elements = table.elements();
  Dims index(updates.dims().size());
  for (const Expr update : updates.elements()) {
    const std::optional<Dims> place = place_of(table.dims(), indices, index);
    if (!place) return;
    elements[offset_of(*place, table.dims())] = update;
    advance(index, updates.dims());
  }
  result.set_elements(std::move(elements));
}

void scatter_elements(Site& site) {
  const int rank = shared_rank(site);
  Value& result = site.set_output(0, site.shape(0, rank));
  const Shape indices = site.shape(1, rank);
  site.require_shape(2, indices, "the updates");
  const int axis = require_element_indices(site, result.shape, indices);
  write_updates(site, result, [&](const Dims& table, const Grid& picks, Dims index) {
    const auto position = position_of(picks.at(index), table[axis]);
    index[axis] = position.value_or(0);
    return position ? std::optional(index) : std::nullopt;
  });
}

void scatter_nd(Site& site) {
  Value& result = site.set_output(0, site.shape(0));
  const int count = coordinate_count(site, 0);
  Shape updates = site.shape(1);
  updates.pop_back();
  const Cond has_rows = is_filled(updates);
  updates.append(result.shape.slice(count, result.shape.rank()));
  site.require_shape(2, updates, "the updates");
  require_coordinates(site, 0, count, has_rows);
  write_updates(site, result, [](const Dims& table, const Grid& indices, const Dims& index) {
    return addressed(table, indices, index, 0);
  });
}

void tensor_scatter(Site& site) {
  const Shape& cache = site.set_output(0, site.shape(0)).shape;
  const int axis = site.axis("axis", -2, cache.rank());
  site.require(axis != 0, "needs an axis other than that of the batch");
  const std::string_view mode = site.text("mode", "linear");
  site.require(mode == "linear" || mode == "circular", "needs the mode linear or circular");
  const Shape update = site.shape(1, cache.rank());
  for (int k = 0; k < cache.rank(); ++k) {
    if (k == axis) continue;
    site.require(update[k] == cache[k], "needs the update and the cache to agree on axis {}", k);
  }
  site.require(update[axis] <= cache[axis], "needs the update to fit into the cache");
  if (!site.has_input(2)) return;
  site.require_shape(2, {cache[0]}, "the list of write indices");
  const Expr last = mode == "linear" ? cache[axis] - update[axis] : Expr::unknown();
  const Cond has_rows = cache[0] >= 1;
  require_within(site, 2, range_of(site, 2), has_rows, 0, last,
                 "needs write indices from 0 up to but not including {}");
}

}  // namespace

void add_indexing_rules(OperatorTable& table) {
  using domain::onnx;
  table.add(onnx, "Gather", gather, no_products,
            moves_elements | leaves_elements_out | has_half_kernel);
  table.add(onnx, "GatherElements", gather_elements, no_products, has_half_kernel);
  table.add(onnx, "GatherND", gather_nd, no_products.with(workspace::index_tuples),
            has_half_kernel);
  table.add(domain::microsoft, "GatherND", gather_nd, no_products, no_traits);
  table.add(onnx, {"Scatter", "ScatterElements"}, scatter_elements,
            no_products.with(workspace::per_element<1, 8>), has_half_kernel | may_work_in_place);
  table.add(onnx, "ScatterND", scatter_nd, no_products.with(workspace::index_tuples),
            has_half_kernel);
  table.add(onnx, "TensorScatter", tensor_scatter, no_products, has_half_kernel);
}

}  // namespace dimwise::infer::tensor
