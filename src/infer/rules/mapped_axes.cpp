#include "infer/rules/mapped_axes.hpp"

#include <algorithm>
#include <numeric>

#include "infer/containers.hpp"
#include "infer/formulas.hpp"
#include "infer/operators.hpp"
#include "symbolic/real.hpp"

namespace dimwise::infer {
namespace {

constexpr int end_of_ellipsis = 256 + max_rank;

int rank_of_items(const Value& value) {
  if (value.kind == TypeKind::tensor)
    return value.has_rank && !value.is_declared ? value.shape.rank() : -1;
  const auto shape = shape_of_items(value);
  return shape ? shape->rank() : -1;
}

Axes first_axes(int count) {
  Axes axes(static_cast<std::size_t>(std::max(count, 0)));
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes labels_in(std::string_view term, int rank) {
  const auto is_letter = [](char c) { return c != '.' && c != ' '; };
  Axes labels;
  int hidden = rank - static_cast<int>(std::ranges::count_if(term, is_letter));
  for (const char c : term) {
    if (is_letter(c)) labels.push_back(static_cast<unsigned char>(c));
    for (; c == '.' && hidden > 0; --hidden) labels.push_back(end_of_ellipsis - hidden);
  }
  return labels;
}

}  // namespace

std::optional<Shape> shape_of_items(const Value& value) {
  if (value.kind == TypeKind::tensor) {
    return value.has_rank && !value.is_declared ? std::optional(value.shape) : std::nullopt;
  }
  if (value.kind != TypeKind::sequence && value.kind != TypeKind::optional) return std::nullopt;
  const Value item = item_at(value, Expr::unknown());
  return item.kind == TypeKind::map ? Shape{value.extras->length} : shape_of_items(item);
}

MappedAxes::MappedAxes(const InferredNode& node, const Kinship& kinship)
    : node_(node), kinship_(kinship), family_(kinship.family) {
  for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
    ranks_.push_back(rank_of_items(node.input(i)));
    const bool is_needed = kinship.is_data(i) && node.has_input(i) && family_ != Family::items;
    if (is_needed && ranks_.back() < 0 && family_ != Family::measure && family_ < Family::branch)
      family_ = Family::unknown;
  }
  if (ranks_.empty()) ranks_.push_back(-1);
  output_rank_ = rank_of_items(node.output());
  constexpr int opset_with_softmax_on_one_axis = 13;
  if (family_ == Family::along_axis && node.op().name.ends_with("max") &&
      node.op().opset < opset_with_softmax_on_one_axis) {
    family_ = Family::from_axis;
  }
  if (habit() == Habit::keeps_first_shape && !node.shape(0).is(node.output_shape()))
    family_ = Family::unknown;
  named_ = read_named();
}

std::optional<Axes> MappedAxes::listed(std::size_t input, int rank, bool all_if_absent) const {
  Axes axes;
  const auto add = [&](std::int64_t axis) {
    axes.push_back(static_cast<int>(axis < 0 ? axis + rank : axis));
  };
  if (const graph::Attribute* const attribute = node_.attribute("axes")) {
    std::ranges::for_each(graph::Model::view(node_.model().integers, attribute->list), add);
  } else if (node_.has_input(input)) {
    const auto given = node_.constants(input);
    if (!given) return std::nullopt;
    for (const Expr axis : *given) add(axis.value().value_or(0));
  }
  return axes.empty() && all_if_absent ? first_axes(rank) : axes;
}

std::optional<Axes> MappedAxes::listed_by_attribute() const {
  constexpr int opset_with_listed_axes = 9;
  if (node_.op().opset < opset_with_listed_axes) return std::nullopt;
  Axes axes = listed(ranks_.size(), rank(0), family_ == Family::split).value_or(Axes{});
  // A normalization spares the channels by default.
  if (axes.empty() && family_ == Family::along_axis) axes = {0, 2, 3};
  const auto exists = [&](int axis) { return axis >= 0 && axis < rank(0); };
  return std::ranges::all_of(axes, exists) ? std::optional(axes) : std::nullopt;
}

std::optional<Axes> MappedAxes::read_named() const {
  if (habit() == Habit::lists_axes && family_ != Family::unknown) return listed_by_attribute();
  const auto one = [&](int rank, std::int64_t fallback) {
    const std::int64_t axis = node_.integer("axis", fallback);
    return Axes{static_cast<int>(axis < 0 ? axis + rank : axis)};
  };
  switch (family_) {
    case Family::along_axis:
      return habit() == Habit::takes_axis_as_input ? listed(1, rank(0), false)
                                                   : one(rank(0), kinship_.axis);
    case Family::from_axis: return one(rank(0), kinship_.family == family_ ? -1 : 1);
    case Family::concat:
    case Family::one_hot: return one(output_rank_, kinship_.axis);
    case Family::from_items: return one(output_rank_, 0);
    case Family::gather: return one(rank(0), node_.integer("gather_axis"));
    case Family::quantize:
    case Family::flatten:
    case Family::split:
    case Family::to_items:
    case Family::arg_reduce:
    case Family::gather_elements: return one(rank(0), kinship_.axis);
    case Family::reduce: return listed(1, rank(0), node_.integer("noop_with_empty_axes") == 0);
    case Family::unsqueeze: return listed(1, output_rank_, false);
    case Family::squeeze: {
      const auto axes = listed(1, rank(0), false);
      return axes && axes->empty() ? std::nullopt : axes;
    }
    case Family::pad: return listed(3, rank(0), true);
    case Family::resize: return listed(ranks_.size(), rank(0), true);
    case Family::slice: {
      auto axes = listed(3, rank(0), false);
      if (!axes || !axes->empty()) return axes;
      const graph::Attribute* const starts = node_.attribute("starts");
      const auto count = starts != nullptr ? starts->list.count : node_.shape(1).count().value();
      return count ? std::optional(first_axes(static_cast<int>(*count))) : std::nullopt;
    }
    default: return Axes{};
  }
}

int MappedAxes::count() const {
  if (!named_) return 0;
  return family_ == Family::fixed ? 1 : std::max(output_rank_, 0);
}

bool MappedAxes::is_named(int axis) const { return std::ranges::count(*named_, axis) != 0; }

bool MappedAxes::keeps_size(int axis) const {
  return node_.input(0).shape.at(axis).is(node_.output().shape.at(axis));
}

int MappedAxes::among_unnamed(int index) const {
  int axis = 0;
  for (; is_named(axis) || index > 0; ++axis) index -= is_named(axis) ? 0 : 1;
  return axis;
}

MappedAxis MappedAxes::of_data(int axis, int output_axis) const {
  MappedAxis mapped;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    mapped.inputs.push_back(
        {kinship_.is_data(i) && axis >= 0 && rank(i) > axis ? axis : MappedAxis::shared});
  }
  for (std::size_t i = 0; i < node_.node().outputs.count; ++i)
    mapped.outputs.push_back(output_axis);
  return mapped;
}

MappedAxis MappedAxes::broadcast(int axis) const {
  MappedAxis mapped = of_data(MappedAxis::shared, axis);
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    const int aligned = axis - (output_rank_ - rank(i));
    if (kinship_.is_data(i) && aligned >= 0)
      mapped.inputs[i] = {aligned, i != 0 || habit() != Habit::keeps_first_shape};
  }
  return mapped;
}

std::optional<MappedAxis> MappedAxes::at(int index) const {
  const auto only_if = [](bool is_mapped, MappedAxis mapped) {
    return is_mapped ? std::optional(std::move(mapped)) : std::nullopt;
  };
  const int before =
      static_cast<int>(std::ranges::count_if(*named_, [&](int one) { return one < index; }));
  switch (family_) {
    case Family::elementwise: return broadcast(index);
    case Family::cast_like: {
      MappedAxis mapped = broadcast(index);
      mapped.inputs.back().axis = MappedAxis::descriptive;
      return mapped;
    }
    case Family::quantize:
      return only_if(node_.shape(1).count().is(1) || (rank(1) == 1 && !is_named(index)),
                     of_data(index, index));
    case Family::leading: return only_if(index < rank(0) - kinship_.axis, of_data(index, index));
    case Family::fixed: return in_layout();
    case Family::items: return of_data(index, index);
    case Family::transpose: {
      const graph::Attribute* const order = node_.attribute("perm");
      if (order == nullptr) return of_data(output_rank_ - 1 - index, index);
      return of_data(
          static_cast<int>(graph::Model::view(node_.model().integers, order->list)[index]), index);
    }
    case Family::unsqueeze:
    case Family::one_hot: return only_if(!is_named(index), of_data(index - before, index));
    case Family::squeeze:
    case Family::reduce:
    case Family::arg_reduce:
    case Family::to_items:
      if (output_rank_ < rank(0)) return of_data(among_unnamed(index), index);
      [[fallthrough]];
    case Family::split:
    case Family::concat:
    case Family::along_axis: return only_if(!is_named(index), of_data(index, index));
    case Family::from_items:
      return only_if(!is_named(index),
                     of_data(output_rank_ > rank(0) ? index - before : index, index));
    case Family::from_axis: return only_if(index < named_->front(), broadcast(index));
    case Family::expand:
    case Family::tile:
    case Family::resize:
    case Family::pad:
    case Family::slice: return of_sizing(index);
    case Family::gather:
    case Family::gather_elements:
    case Family::gather_nd:
    case Family::scatter_nd: return of_indexing(index);
    case Family::matmul:
    case Family::gemm: return of_product(index);
    case Family::einsum: return of_einsum(index);
    default: return std::nullopt;
  }
}

std::optional<MappedAxis> MappedAxes::in_layout() const {
  const std::string_view op = node_.op().name;
  std::string layout(kinship_.layout);
  if (layout.starts_with('1') &&
      (node_.integer("layout") == 1 || node_.integer("batch_axis", 1) == 0))
    std::ranges::replace_if(layout, [](char c) { return c == '1' || c == '2'; }, '0');
  // Without positions, the tables have a row for each token.
  if (op == "RotaryEmbedding" && node_.op().domain.empty() && !node_.has_input(3)) layout = "000>0";
  if (op == "DFT") {
    const auto axis = node_.has_input(2) ? node_.constants(2) : Elements{node_.integer("axis", 1)};
    if (!axis || rank(0) < 3 || axis->front().is(0) || axis->front().is(-rank(0)))
      return std::nullopt;
  }
  if (rank(0) < 2 || node_.integer("training_mode") != 0 ||
      node_.integer("is_packed_batching") != 0 || node_.integer("dim", -1) % rank(0) == 0 ||
      (op.ends_with("Loss") && node_.text("reduction") != "none") ||
      (op == "BatchNormalization" && node_.integer("spatial", 1) == 0)) {
    return std::nullopt;
  }
  const std::size_t arrow = layout.find('>');
  MappedAxis mapped = of_data(MappedAxis::shared, 0);
  for (std::size_t i = 0; i < std::min(arrow, ranks_.size()); ++i) {
    const char role = layout[i];
    if (!node_.has_input(i) || role == '-') continue;
    if (rank(i) < 1 || role == '!') return std::nullopt;
    if (role <= '9') mapped.inputs[i] = {role - '0'};
    if (role == 't') mapped.inputs[i] = {.axis = 0, .has_rows = true};
    if (role == 'd') mapped.inputs[i] = {MappedAxis::descriptive};
    if (role == 'p' && rank(i) >= 2) mapped.inputs[i] = {0};
    if ((role == 'b' && rank(i) == rank(0)) || (role == 'm' && rank(i) == 4))
      mapped.inputs[i] = {0, true};
    if (mapped.inputs[i].axis >= rank(i)) return std::nullopt;
  }
  const auto outputs = node_.model().outputs_of(node_.node());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool is_listed = arrow + 1 + i < layout.size();
    if (!is_listed && outputs[i] != graph::none) return std::nullopt;
    if (is_listed) mapped.outputs[i] = layout[arrow + 1 + i] - '0';
  }
  return mapped;
}

std::optional<MappedAxis> MappedAxes::of_sizing(int axis) const {
  const auto place = static_cast<std::size_t>(std::ranges::find(*named_, axis) - named_->begin());
  // The entry for this axis in a list that is an input, or in older opsets an attribute.
  const auto entry = [&](std::size_t input, std::string_view name, std::size_t at) {
    if (const graph::Attribute* const list = node_.attribute(name)) {
      if (at >= list->list.count) return Expr::unknown();
      if (list->kind != graph::AttributeKind::reals)
        return Expr(node_.model().integers[list->list.first + at]);
      return Expr(node_.model().reals[list->list.first + at] == 1 ? 1 : 0);
    }
    Value list = node_.input(input);
    const bool is_known =
        load_elements(node_.model(), list, max_tracked_elements) && at < list.elements.size();
    return is_known ? list.elements[at] : Expr::unknown();
  };
  MappedAxis mapped = family_ == Family::expand ? broadcast(axis) : of_data(axis, axis);
  const auto describes = [&](std::size_t input) {
    if (input < mapped.inputs.size()) mapped.inputs[input].axis = MappedAxis::descriptive;
  };
  const bool is_untouched = place == named_->size();
  bool is_mapped = keeps_size(axis);
  switch (family_) {
    case Family::expand: is_mapped = true; [[fallthrough]];
    case Family::tile: describes(1); break;
    case Family::pad:
      is_mapped = is_untouched ||
                  (entry(1, "pads", place).is(0) && entry(1, "pads", place + named_->size()).is(0));
      break;
    case Family::slice:
      describes(2);
      is_mapped = is_untouched || (is_mapped && entry(1, "starts", place).is(0) &&
                                   (!node_.has_input(4) || entry(4, "steps", place).is(1)));
      break;
    default: {
      describes(3);
      const Expr scale = has_sizes() ? Expr(1) : entry(ranks_.size() == 2 ? 1 : 2, "scales", place);
      const std::string_view transform = node_.text("coordinate_transformation_mode");
      is_mapped = is_untouched || (is_mapped && (scale.is(1) || sym::real_value(scale) == 1.0) &&
                                   !transform.starts_with("tf_"));
    }
  }
  return is_mapped ? std::optional(mapped) : std::nullopt;
}

std::optional<MappedAxis> MappedAxes::of_indexing(int axis) const {
  MappedAxis mapped = of_data(MappedAxis::shared, axis);
  if (ranks_.size() < 2) return std::nullopt;
  const auto reads = [&](std::size_t input, int of) {
    mapped.inputs[input] = {of};
    return mapped;
  };
  if (family_ == Family::gather_elements) {
    const bool are_alike = node_.shape(0).at(axis).is(node_.shape(1).at(axis));
    return !is_named(axis) && are_alike ? std::optional(of_data(axis, axis)) : std::nullopt;
  }
  if (family_ == Family::gather) {
    const int first = named_->front();
    if (axis >= first && axis < first + rank(1)) return reads(1, axis - first);
    if (ranks_.size() > 2) return std::nullopt;
    return reads(0, axis < first ? axis : axis - rank(1) + 1);
  }
  const auto columns = node_.shape(1).at(-1).value();
  if (!columns) return std::nullopt;
  const int lists = rank(1) - 1;
  if (family_ == Family::scatter_nd) {
    if (axis < *columns || ranks_.size() < 3) return std::nullopt;
    reads(2, lists + axis - static_cast<int>(*columns));
    return reads(0, axis);
  }
  const auto batches = static_cast<int>(node_.integer("batch_dims"));
  if (axis < batches) return of_data(axis, axis);
  return axis < lists ? reads(1, axis)
                      : reads(0, axis - lists + batches + static_cast<int>(*columns));
}

std::optional<MappedAxis> MappedAxes::of_product(int axis) const {
  const std::size_t right = kinship_.is_data(1) ? 1 : 3;
  if (ranks_.size() <= right || node_.integer("transBatchA") != 0 ||
      node_.integer("transBatchB") != 0)
    return std::nullopt;
  const bool has_vector = rank(0) == 1 || rank(right) == 1;
  if (has_vector && node_.integer("transA") + node_.integer("transB") != 0) return std::nullopt;
  // A scale or a zero point for each row would have to grow with the batch.
  const bool has_own_scales = node_.op().name.ends_with("ToFloat");
  bool has_parameters = false;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    if (kinship_.is_data(i) || !node_.has_input(i)) continue;
    has_parameters = true;
    const bool is_of_left = right == 3 ? i < 3 : i == 2 || (has_own_scales && i == 4);
    if (rank(i) > 1 || (is_of_left && !node_.shape(i).count().is(1))) return std::nullopt;
  }
  const int rows = rank(0) > 1 ? output_rank_ - (rank(right) > 1 ? 2 : 1) : -1;
  const int columns = rank(right) > 1 ? output_rank_ - 1 : -1;
  MappedAxis mapped = broadcast(axis);
  mapped.inputs[0] = mapped.inputs[right] = {};
  if (axis == rows) {
    mapped.inputs[0] = {rank(0) - (node_.integer("transA") != 0 ? 1 : 2)};
  } else if (axis == columns) {
    if (has_parameters) return std::nullopt;
    mapped.inputs[right] = {rank(right) - (node_.integer("transB") != 0 ? 2 : 1)};
  } else {
    const int stacked = std::max(rank(0), rank(right));
    for (const std::size_t i : {std::size_t{0}, right}) {
      const int aligned = axis - (stacked - rank(i));
      if (rank(i) > 2 && aligned >= 0) mapped.inputs[i] = {aligned, true};
    }
  }
  return mapped;
}

Labels MappedAxes::labels() const {
  const std::string_view equation = node_.text("equation");
  const std::size_t arrow = equation.find('-');
  std::string_view terms = equation.substr(0, arrow);
  Labels found;
  std::vector<int> all;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    const std::size_t comma = std::min(terms.find(','), terms.size());
    found.inputs.push_back(labels_in(terms.substr(0, comma), rank(i)));
    all.insert(all.end(), found.inputs.back().begin(), found.inputs.back().end());
    terms.remove_prefix(std::min(comma + 1, terms.size()));
  }
  std::string result = "...";
  for (int letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) result += static_cast<char>(letter);
  }
  if (arrow != std::string_view::npos) result = equation.substr(equation.find('>') + 1);
  found.output = labels_in(result, output_rank_);
  return found;
}

std::optional<MappedAxis> MappedAxes::of_einsum(int axis) const {
  const Labels all = labels();
  if (std::ssize(all.output) != output_rank_) return std::nullopt;
  MappedAxis mapped = of_data(MappedAxis::shared, axis);
  for (std::size_t i = 0; i < all.inputs.size(); ++i) {
    const Axes& own = all.inputs[i];
    const auto found = std::ranges::find(own, all.output[axis]);
    if (std::ranges::count(own, all.output[axis]) > 1) return std::nullopt;
    if (found != own.end()) mapped.inputs[i] = {static_cast<int>(found - own.begin()), true};
  }
  return mapped;
}

bool MappedAxes::numbers_elements() const {
  const auto outputs = node_.model().outputs_of(node_.node());
  return habit() == Habit::unpools ||
         (habit() == Habit::pools && outputs.size() > 1 && outputs[1] != graph::none);
}

bool MappedAxes::combines(std::size_t input, int axis) const {
  if (!named_ || !kinship_.is_data(input)) return false;
  switch (family_) {
    case Family::whole: return true;
    case Family::along_axis:
    case Family::reduce:
    case Family::arg_reduce: return is_named(axis);
    case Family::from_axis: return input == 0 && axis >= named_->front();
    case Family::fixed:
      return node_.integer("training_mode") != 0 ||
             (has_trait(node_.op(), steps_through_time) && axis == node_.integer("layout"));
    case Family::matmul:
    case Family::gemm: {
      const bool is_left = input == 0;
      const bool is_last = is_left != (node_.integer(is_left ? "transA" : "transB") != 0);
      return input <= 1 && axis == std::max(rank(input) - (is_last ? 1 : 2), 0);
    }
    default: return false;
  }
}

}  // namespace dimwise::infer
