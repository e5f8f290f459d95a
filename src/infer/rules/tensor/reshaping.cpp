// Operators that keep the elements in their order and change only the shape.
#include <algorithm>

#include "infer/formulas.hpp"
#include "infer/join.hpp"
#include "infer/rules/tensor/arguments.hpp"
#include "infer/rules/tensor/elements.hpp"
#include "infer/rules/tensor/families.hpp"

namespace dimwise::infer::tensor {
namespace {

/// The ratio of two element counts, with common factors taken out before anything is multiplied:
/// a polynomial once expanded does not factor again.
class Ratio {
 public:
  Ratio(Shape above, Shape below) : above_(std::move(above)), below_(std::move(below)) {
    cancel([](Expr a, Expr b) { return a.is(b) ? std::optional<Expr>(1) : std::nullopt; });
    if (!has_formula(below_)) return;
    cancel(sym::exact_quotient);
    std::swap(above_, below_);
    cancel(sym::exact_quotient);
    std::swap(above_, below_);
    if (!has_formula(below_)) return;
    cancel([](Expr a, Expr b) { return proves(a == b) ? std::optional<Expr>(1) : std::nullopt; });
  }

  [[nodiscard]] Expr numerator() const { return above_.count(); }
  [[nodiscard]] Expr denominator() const { return below_.count(); }

  [[nodiscard]] Cond is_one() const {
    const Expr above = numerator();
    const Expr below = denominator();
    return above.is(below) ? true : above == below || !is_filled(common_);
  }

 private:
  static bool has_formula(const Shape& factors) {
    return !std::ranges::all_of(factors, &Expr::is_constant);
  }

  void cancel(std::optional<Expr> (*quotient_of)(Expr, Expr)) {
    for (Expr& divisor : below_) {
      for (Expr& dividend : above_) {
        if (divisor.is_constant() || !divisor.known()) break;
        if (dividend.is_constant() || !dividend.known()) continue;
        if (const auto quotient = quotient_of(dividend, divisor)) {
          common_.push_back(divisor);
          dividend = *quotient;
          divisor = 1;
        }
      }
    }
  }

  Shape above_;
  Shape below_;
  Shape common_;
};

constexpr std::string_view keeps_count = "needs the new shape to hold as many elements as the old";

Shape without_axis(Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

/// The size that makes up the element count of `input` together with `others`, where `when` holds.
Expr missing_size(Site& site, const Shape& input, const Shape& others, Cond when) {
  const Ratio ratio(input, others);
  const Expr count = ratio.numerator();
  const Expr rest = ratio.denominator();
  if (rest.is(1)) return count;
  if (const auto quotient = exact_quotient(count, rest)) return *quotient;
  const Cond divides = implies(when, divisible(count, rest));
  site.require(divides, "needs the element count to be a multiple of {}", others.count());
  return floor_div(count, rest);
}

Shape without_zeros(Shape shape) {
  for (Expr& size : shape) size = max(size, 1);
  return shape;
}

/// The size that a -1 beside `others` stands for, where `when` holds.
Expr inferred_size(Site& site, const Shape& input, const Shape& others, Cond when) {
  const Cond filled = is_filled(others);
  if (filled.is_true() || !filled.known() || !site.flag("allowzero") ||
      !site.has(quirk::reshape_infers_beside_zero)) {
    site.require(implies(when, filled), "needs the sizes beside -1 not to be 0");
    return missing_size(site, input, others, when);
  }
  // The zeros on both sides are left out of the count.
  site.require(!(when && !filled) || !is_filled(input), keeps_count);
  site.caution_in(release_1_24, implies(when, filled), "needs the sizes beside -1 not to be 0");
  const Expr when_empty =
      missing_size(site, without_zeros(input), without_zeros(others), when && !filled);
  if (filled.is_false()) return when_empty;
  return select(filled, missing_size(site, input, others, when && filled), when_empty);
}

/// A requested size, after 0 has been taken to mean "as the input on this axis".
Expr with_zero_copied(Site& site, Expr size, const Shape& input, int axis) {
  if (size.is_constant() && !size.is(0)) return size;
  if (axis >= input.rank()) {
    site.require(size != 0, "needs a size other than 0 for axis {}, which the input lacks", axis);
    return size;
  }
  const Expr copied = input[axis];
  if (size.is(0)) return copied;
  if (size.is(copied) || proves(size != 0)) return size;
  if (exact_quotient(copied, size) || proves(size != 0 || copied == 0)) return size;
  return select(size == 0, copied, size);
}

/// Settles a target in which any of the sizes at `open` may turn out to be -1.
void settle_open_sizes(Site& site, const Shape& input, Shape& target, const Dims& open) {
  const Shape requested = target;
  Expr inferred_count = 0;
  for (const std::int64_t axis : open) {
    const Cond is_inferred = requested[axis] == -1;
    const Shape others = without_axis(requested, static_cast<int>(axis));
    const Expr inferred = inferred_size(site, input, others, is_inferred);
    // With nothing else open, the count dictates this size whether it is -1 or not.
    const bool is_dictated = open.size() == 1 && is_filled(others).is_true();
    target[axis] = is_dictated ? inferred : select(is_inferred, inferred, requested[axis]);
    inferred_count += indicator(is_inferred);
  }
  site.require(inferred_count <= 1, "needs at most one size to be -1");
  site.require(inferred_count == 1 || Ratio(input, requested).is_one(), keeps_count);
}

/// The same where those sizes are contents, or unknown.
void settle_run_time_sizes(Site& site, const Shape& input, Shape& target, const Dims& open) {
  const Expr most = is_filled(input).is_true() ? input.count() : Expr::unknown();
  for (const std::int64_t axis : open) {
    if (target[axis].known()) target[axis] = site.data_size("size", most.known() ? 1 : 0, most);
  }
  site.require(Ratio(input, target).is_one(), keeps_count);
}

/// As in `mask.view(batch, -1)`, where the batch is another input's.
void prefer_same_batch(Site& site, const Shape& input, const Shape& target) {
  if (input.empty() || target.empty() || input[0].is_constant() || input[0].is(target[0])) return;
  const bool is_own =
      sym::node_of(target[0]).kind != sym::Kind::symbol ||
      std::ranges::any_of(input, [&](Expr size) { return mentions(size, target[0]); });
  if (!is_own) site.prefer_to_fit(target[0], 0, 0);
}

Shape reshaped(Site& site, const Shape& input, Shape target) {
  prefer_same_batch(site, input, target);
  const bool copies_zero = !site.flag("allowzero");
  const auto minus_one = std::ranges::find_if(target, [](Expr size) { return size.is(-1); });
  const bool has_minus_one = minus_one != target.end();
  Dims open;
  for (int axis = 0; axis < target.rank(); ++axis) {
    Expr& size = target[axis];
    if (&size == minus_one) continue;
    const bool is_settled = size.is_constant() || has_minus_one;
    site.require(size >= (is_settled ? 0 : -1),
                 "needs the size given for axis {} not to be negative, apart from one -1", axis);
    if (!is_settled && !proves(size >= 0)) open.push_back(axis);
    if (copies_zero) size = with_zero_copied(site, size, input, axis);
  }
  const auto is_run_time = [&](std::int64_t axis) {
    return !target[axis].known() || mentions_data(target[axis]);
  };
  if (open.size() == 1 && is_run_time(open[0])) {
    const Expr size = target[open[0]];
    const Shape others = without_axis(target, static_cast<int>(open[0]));
    if (is_filled(others).is_true()) {
      target[open[0]] = missing_size(site, input, others, true);
      site.require(size == -1 || size == target[open[0]], keeps_count);
      return target;
    }
  }
  if (std::ranges::any_of(open, is_run_time)) {
    settle_run_time_sizes(site, input, target, open);
  } else if (!open.empty()) {
    settle_open_sizes(site, input, target, open);
  }
  for (Expr& size : target) size = plain_size(site, size, "size", {});
  if (has_minus_one) {
    const Shape others = without_axis(target, static_cast<int>(minus_one - target.begin()));
    *minus_one = inferred_size(site, input, others, true);
  } else if (open.empty()) {
    site.require(Ratio(input, target).is_one(), keeps_count);
  }
  return target;
}

void reshape(Site& site) {
  require_list(site, 1);
  const Elements& sizes = site.elements(1);
  const int rank = checked_rank(site, sizes.size());
  // An input of unknown rank may have any axis that a 0 copies, and any element count.
  const Shape& input = site.has_rank(0) ? site.shape(0) : Shape::unknown(rank + 1);
  set_reshaped(site, reshaped(site, input, {sizes.begin(), sizes.end()}));
}

void flatten(Site& site) {
  if (!site.has_rank(0)) site.set_output(0, Shape::unknown(2));
  const Shape& shape = site.shape(0);
  const std::int64_t given = site.integer("axis", 1);
  site.refuse(given < 0 && site.opset() < 11, "needs opset 11 for a negative axis");
  const int axis = given == shape.rank() ? shape.rank() : site.wrap_axis(given, shape.rank());
  set_reshaped(site, {shape.slice(0, axis).count(), shape.slice(axis, shape.rank()).count()});
}

/// Without axes, the rank depends on which sizes are 1: there is an alternative for each choice.
void squeeze_all(Site& site) {
  constexpr std::size_t most_choices = 16;
  std::vector<std::pair<Cond, Shape>> choices{{true, {}}};
  for (const Expr size : site.shape(0)) {
    const Cond is_one = size == 1;
    if (!is_one.known()) site.give_up("has no axes, and an input of unknown size");
    std::vector<std::pair<Cond, Shape>> longer;
    for (auto& [when, shape] : choices) {
      if (!refutes(when && is_one)) longer.emplace_back(when && is_one, shape);
      shape.push_back(size);
      if (!refutes(when && !is_one)) longer.emplace_back(when && !is_one, shape);
    }
    if (longer.size() > most_choices) site.give_up("has no axes, and too many sizes that may be 1");
    choices = std::move(longer);
  }
  std::vector<Alternative> cases;
  Cond drops_any = false;
  for (auto& [when, shape] : choices) {
    if (shape.rank() < site.shape(0).rank()) drops_any = drops_any || when;
    set_reshaped(site, std::move(shape));
    cases.push_back({when, std::make_shared<const Value>(site.output(0))});
  }
  if (cases.size() > 1) site.output(0) = join(site, cases, sym::Node::no_symbol);
  if (site.has_input(1)) {
    site.differs_from_specification(drops_any,
                                    "drops every axis of size 1 when its list of axes is empty");
  }
}

void squeeze(Site& site) {
  require_list(site, 1);
  const Shape& shape = site.shape(0);
  const Elements given = listed(site, "axes", 1);
  const auto axes = as_constants(given);
  if (!axes) {
    // Several axes might repeat each other, and so leave the rank open too.
    if (given.size() > 1 || shape.empty()) site.give_up("takes its axes from a run-time input");
    give_up_on_axes(site, Shape::unknown(shape.rank() - 1));
  }
  if (axes->empty() && (!site.has_input(1) || site.has(quirk::squeeze_drops_all_for_no_axes)))
    return squeeze_all(site);
  const AxisSet dropped = axis_set(site, *axes, shape.rank());
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (dropped[axis]) {
      site.require(shape[axis] == 1, "needs axis {} to have size 1", axis);
    } else {
      result.push_back(shape[axis]);
    }
  }

  set_reshaped(site, std::move(result));
}

void unsqueeze(Site& site) {
  if (site.has_rank(1)) site.shape(1, 0, 1);
  const Shape& shape = site.shape(0);
  const Elements given = listed(site, "axes", 1);
  const int rank = checked_rank(site, shape.size() + given.size());
  const auto axes = as_constants(given);
  if (!axes) give_up_on_axes(site, Shape::unknown(rank));
  site.refuse(site.domain().empty() && site.opset() < 11 &&
                  std::ranges::any_of(*axes, [](auto axis) { return axis < 0; }),
              "needs opset 11 for negative axes");
  const AxisSet added = axis_set(site, *axes, rank);
  site.require(std::ranges::count(added, false) == shape.rank(), "needs its axes to differ");
  Shape result;
  const Expr* next = shape.begin();
  for (const bool is_added : added) result.push_back(is_added ? 1 : *next++);
  set_reshaped(site, std::move(result));
}

InputList minus_one_beside_zero(const InferredNode& node) {
  const auto target = node.integer("allowzero") != 0 ? node.constants(1) : std::nullopt;
  return only_if(target && has_size(*target, 0) && has_size(*target, -1), 1);
}

/// For onnx that drops no axis.
InputList empty_list_of_axes(const InferredNode& node) {
  const graph::Attribute* const axes = node.attribute("axes");
  const bool is_empty = axes != nullptr ? axes->list.count == 0 : node.shape(1).count().is(0);
  const auto is_more = [](Expr size) { return sym::proves(size != 1); };
  return only_if(is_empty && !std::ranges::all_of(node.shape(0), is_more), 0);
}

}  // namespace

void add_reshaping_rules(OperatorTable& table) {
  using domain::onnx;
  table.add(onnx, "Reshape", reshape, no_products,
            moves_elements | no_op_at_same_shape | is_total | has_half_kernel | sizes_from(1) |
                shares_its_input,
            minus_one_beside_zero);
  table.add(onnx, "Flatten", flatten, no_products,
            moves_elements | no_op_at_same_shape | is_total | has_half_kernel | shares_its_input);
  table.add(onnx, "Squeeze", squeeze, no_products,
            moves_elements | has_half_kernel | sizes_from(1) | shares_its_input,
            empty_list_of_axes);
  table.add(onnx, "Unsqueeze", unsqueeze, no_products,
            moves_elements | has_half_kernel | sizes_from(1) | shares_its_input);
  table.add(domain::microsoft, "ExpandDims", unsqueeze, no_products,
            sizes_from(1) | shares_its_input);
}

}  // namespace dimwise::infer::tensor
