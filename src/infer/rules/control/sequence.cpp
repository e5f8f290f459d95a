// Sequences and optionals.
#include <algorithm>
#include <utility>

#include "infer/containers.hpp"
#include "infer/formulas.hpp"
#include "infer/join.hpp"
#include "infer/rules/control/control.hpp"
#include "infer/rules/tensor/concat.hpp"
#include "infer/rules/tensor/elements.hpp"

namespace dimwise::infer {
namespace {

constexpr TypeKind sequence = TypeKind::sequence;

Expr new_position(Site& site) { return add_counter(site, "item", Expr::unknown()); }

// Input `i` as an index from the front, where there are `places` to choose from.
Expr index_from(Site& site, int i, Expr length, Expr places) {
  const Expr index = site.scalar(i);
  site.require(index >= -length && index < places, "needs its position to lie within the sequence");
  const Cond is_from_start = index >= 0;
  return sym::select(is_from_start, index, index + length);
}

Cond over_sizes(Cond cond) { return mentions_data(sym::as_operand(cond)) ? Cond::unknown() : cond; }

void sequence_empty(Site& site) {
  site.output(0) = container_of(sequence, site.dtype("dtype", DType::float32), {});
}

void sequence_construct(Site& site) {
  std::vector<Value> items;
  items.reserve(site.input_count());
  for (int i = 0; i < site.input_count(); ++i) items.push_back(site.input(i));
  site.output(0) = container_of(sequence, site.dtype(0), std::move(items));
}

void sequence_length(Site& site) {
  site.set_output(0, DType::int64, {}).set_elements({length_of(site.input(0))});
}

void sequence_at(Site& site) {
  const Expr length = length_of(site.input(0));
  const Expr index = index_from(site, 1, length, length);
  Value item = item_at(site.input(0), mentions_data(index) ? Expr::unknown() : index);
  if (site.input(0).is_fully_known()) {
    for (Expr& size : item.shape) {
      if (!size.known()) size = site.data_size("item_size", 0, Expr::unknown());
    }
  }
  if (!item.is_fully_known()) site.incomplete("takes an item from a sequence of differing shapes");
  site.output(0) = std::move(item);
}

void sequence_insert(Site& site) {
  const Value& before = site.input(0);
  const Value& added = site.input(1);
  if (before.dtype != added.dtype && before.dtype != DType::unknown &&
      added.dtype != DType::unknown) {
    site.fail("needs a tensor of the sequence's type, {}, not {}", dtype_name(before.dtype),
              dtype_name(added.dtype));
  }
  const Expr length = length_of(before);
  const Expr index = site.has_input(2) ? index_from(site, 2, length, length + 1) : length;
  if (lists_items(before) && (index.is_constant() || length.is(0))) {
    std::vector<Value> items = before.extras->items;
    items.insert(items.begin() + index.value().value_or(0), added);
    site.output(0) = container_of(sequence, added.dtype, std::move(items));
    return;
  }
  const Expr position = new_position(site);
  const Expr previous = position - 1;
  const Expr old_position =
      index.is(length) ? position : sym::select(over_sizes(position < index), position, previous);
  const Expr longer = length + 1;
  site.output(0) = container_of(
      sequence, longer, either(over_sizes(position == index), added, item_at(before, old_position)),
      position);
}

void sequence_erase(Site& site) {
  const Value& before = site.input(0);
  const Expr length = length_of(before);
  site.require(length >= 1, "needs an item to erase");
  const Expr index = site.has_input(1) ? index_from(site, 1, length, length) : length - 1;
  if (lists_items(before) && index.is_constant()) {
    std::vector<Value> items = before.extras->items;
    items.erase(items.begin() + *index.value());
    site.output(0) = container_of(sequence, before.dtype, std::move(items));
    return;
  }
  const Expr position = new_position(site);
  const Expr following = position + 1;
  const Expr old_position = index.is(length - 1)
                                ? position
                                : sym::select(over_sizes(position < index), position, following);
  site.output(0) = container_of(sequence, length - 1, item_at(before, old_position), position);
}

void share_out_elements(Site& site, int axis, std::vector<Value>& pieces) {
  const tensor::Grid whole(site, 0);
  std::int64_t first = 0;
  for (Value& piece : pieces) {
    if (!tensor::is_tracked(piece)) return;
    tensor::tabulate(piece, [&](Dims index) {
      index[axis] += first;
      return whole.at(index);
    });
    first += *piece.shape[axis].value();
  }
}

void split_to_sequence(Site& site) {
  const Shape& whole = site.shape(0, 1, max_rank);
  const int axis = site.axis("axis", 0, whole.rank());
  const bool keeps_axis = site.flag("keepdims", true);
  const auto piece = [&](Expr size) {
    Shape shape = whole;
    shape[axis] = size;
    return Value::tensor(site.dtype(0), std::move(shape));
  };
  if (site.has_input(1) && !site.shape(1, 0, 1).empty()) {
    if (!site.shape(1)[0].is_constant()) {
      site.incomplete("splits by a list of sizes whose length varies");
      site.output(0) = container_of(sequence, site.shape(1)[0], piece(Expr::unknown()));
      return;
    }
    std::vector<Value> items;
    Expr total = 0;
    for (const Expr size : site.elements(1)) {
      site.require(size >= 0, "needs sizes that are not negative");
      total += size;
      items.push_back(piece(size));
    }
    site.require(total == whole[axis], "needs its sizes to add up to axis {}", axis);
    if (tensor::is_readable(site, 0)) share_out_elements(site, axis, items);
    site.output(0) = container_of(sequence, site.dtype(0), std::move(items));
    return;
  }
  const Expr step = site.has_input(1) ? site.scalar(1) : Expr(1);
  site.require(step >= 1, "needs a positive size to split by");
  const Expr position = new_position(site);
  Value item = piece(step.is(1) ? step : sym::min(step, whole[axis] - step * position));
  if (!keeps_axis && (!site.has_input(1) || site.has(quirk::split_drops_the_axis_of_pieces))) {
    site.differs_from_specification(site.has_input(1),
                                    "drops the split axis though a size to split by is given");
    site.require_for_kernel(step == 1 || whole[axis] == 1 || whole.count() == 0,
                            "needs pieces of size 1, as it drops their axis");
    item.shape.erase(item.shape.begin() + axis);
  }
  site.output(0) =
      container_of(sequence, sym::ceil_div(whole[axis], step), std::move(item), position);
}

// The sum of a size over all items, if all but the last have the same.
Expr total_size(const Value& items, Expr size) {
  if (const auto count = length_of(items).value(); count && *count <= max_tracked_elements) {
    Expr total = 0;
    for (std::int64_t i = 0; i < *count; ++i) total += with_symbol(size, items.extras->position, i);
    return total;
  }
  const Expr position = items.extras->position;
  const Expr length = length_of(items);
  if (!mentions(size, position)) return size * length;
  const Expr first = with_symbol(size, position, 0);
  const Expr last = with_symbol(size, position, length - 1);
  if (const Expr slope = slope_in(size, position); slope.known()) {
    return sym::floor_div((first + last) * length, 2);
  }
  if (!sym::proves(position >= length - 1 || size == first)) return Expr::unknown();
  const sym::FactScope several;
  const Expr usual = sym::learn(length >= 2) ? sym::tidy(sym::simplify(first)) : first;
  return usual * (length - 1) + last;
}

// The items if they are listed, and otherwise the first and the last.
std::vector<Value> items_to_compare(const Value& items) {
  if (lists_items(items)) return items.extras->items;
  return {item_at(items, 0), item_at(items, length_of(items) - 1)};
}

// Along the outermost axis, joining is putting the elements end to end.
void join_elements(Site& site, std::vector<Value>& items, Value& joined, int axis) {
  const auto count = joined.shape.count().value();
  if (!count || *count > max_tracked_elements || !joined.shape.slice(0, axis).count().is(1)) return;
  Elements elements;
  for (Value& item : items) {
    if (!load_elements(site.model(), item, max_tracked_elements)) return;
    elements.append(item.elements);
  }
  if (std::cmp_equal(elements.size(), *count)) joined.set_elements(std::move(elements));
}

void concat_from_sequence(Site& site) {
  const Value& items = site.input(0);
  const Expr length = length_of(items);
  site.output(0) = Value::unranked(items.dtype);
  site.require(length >= 1, "needs at least one item");
  std::vector<Value> compared = items_to_compare(items);
  if (!std::ranges::all_of(compared, &Value::has_rank)) site.give_up("needs the rank of the items");
  const bool stacks = site.flag("new_axis");
  const int rank = compared[0].shape.rank() + (stacks ? 1 : 0);
  const int axis = site.wrap_axis(site.integer("axis"), rank);
  SmallVector<const Shape*, 8> parts;
  for (Value& item : compared) {
    if (stacks && axis <= item.shape.rank()) item.shape.insert(item.shape.begin() + axis, 1);
    site.require(item.shape.rank() == rank, "needs its items to have one rank");
    parts.push_back(&item.shape);
  }
  Shape joined = tensor::concatenated(site, parts, rank, axis);
  if (!lists_items(items)) {
    Shape any = items.extras->item->shape;
    if (stacks) any.insert(any.begin() + axis, 1);
    const Expr position = items.extras->position;
    for (int i = 0; i < rank; ++i) {
      if (i == axis) {
        joined[i] = total_size(items, any[i]);
      } else if (mentions(any[i], position) &&
                 !sym::proves(position >= length || any[i] == joined[i])) {
        site.incomplete("joins items of which only the first and the last are compared");
        // An item in between may be the first that is not empty, and so set the size.
        if (!sym::proves(compared[0].shape.count() >= 1)) joined[i] = Expr::unknown();
      }
    }
  }
  Value& result = site.set_output(0, compared[0].dtype, std::move(joined));
  if (lists_items(items)) join_elements(site, compared, result, axis);
}

void optional(Site& site) {
  if (site.has_input(0)) {
    site.output(0) = container_of(TypeKind::optional, 1, site.input(0));
    return;
  }
  const graph::Attribute* const type = site.attribute("type");
  if (type == nullptr || type->kind != graph::AttributeKind::type)
    site.fail("needs an input or a type");
  const graph::DeclaredType& declared = site.model().types[type->integer];
  site.output(0) =
      container_of(TypeKind::optional, 0,
                   declared.kind == TypeKind::tensor ? Value::unranked(declared.dtype) : Value{});
}

// From opset 18 both of these also take a plain value.
void optional_has_element(Site& site) {
  Expr is_full = 0;
  if (site.has_input(0)) {
    const TypeKind kind = site.input(0).kind;
    is_full = kind == TypeKind::optional || kind == TypeKind::unknown ? length_of(site.input(0))
                                                                      : Expr(1);
  }
  site.set_output(0, DType::boolean, {}).set_elements({is_full});
}

void optional_get_element(Site& site) {
  const Value& input = site.input(0);
  if (input.kind != TypeKind::optional) {
    site.output(0) = input;
    return;
  }
  site.require(length_of(input) == 1, "needs an optional that is not empty");
  site.output(0) = item_at(input, 0);
}

}  // namespace

void add_sequence_rules(OperatorTable& table) {
  table.add(domain::onnx, "SequenceEmpty", sequence_empty, no_products, no_traits);
  table.add(domain::onnx, "SequenceConstruct", sequence_construct, no_products, has_half_kernel);
  table.add(domain::onnx, "SequenceLength", sequence_length, no_products, no_traits);
  table.add(domain::onnx, "SequenceAt", sequence_at, no_products, has_half_kernel | sizes_from(1));
  table.add(domain::onnx, "SequenceInsert", sequence_insert, no_products, sizes_from(2));
  table.add(domain::onnx, "SequenceErase", sequence_erase, no_products, sizes_from(1));
  table.add(domain::onnx, "SplitToSequence", split_to_sequence, no_products,
            keeps_byte_count | has_half_kernel | sizes_from(1));
  table.add(domain::onnx, "ConcatFromSequence", concat_from_sequence, no_products, no_traits);
  table.add(domain::onnx, "Optional", optional, no_products, has_half_kernel | shares_its_input);
  table.add(domain::onnx, "OptionalHasElement", optional_has_element, no_products, has_half_kernel);
  table.add(domain::onnx, "OptionalGetElement", optional_get_element, no_products,
            has_half_kernel | shares_its_input);
}

}  // namespace dimwise::infer
