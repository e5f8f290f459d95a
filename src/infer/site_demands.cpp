// What a rule says through its site: demands, errors, warnings and gaps.
#include <algorithm>

#include "infer/containers.hpp"
#include "infer/driver.hpp"
#include "infer/refusals.hpp"
#include "infer/site.hpp"
#include "symbolic/text.hpp"
#include "symbolic/work.hpp"

namespace dimwise::infer {
namespace {

// The contents of a short list of integers say more than its shape.
std::string describe_input(const Value& value) {
  constexpr std::size_t most_shown = 8;
  if (value.kind == TypeKind::sequence) {
    std::string text = "a sequence of length " + describe(length_of(value));
    if (!lists_items(value) || value.extras->items.size() > most_shown) return text;
    for (const Value& item : value.extras->items) text += " " + describe_input(item);
    return text;
  }
  if (!value.has_rank) return "an unknown shape";
  const bool shows_contents = value.has_elements && is_integer(value.dtype) &&
                              value.shape.rank() <= 1 && value.elements.size() <= most_shown &&
                              std::ranges::none_of(value.elements, [](Expr element) {
                                return !element.known() || sym::depends_on_contents(element);
                              });
  if (!shows_contents) return describe(value.shape);
  if (value.shape.empty()) return "the value " + describe(value.elements[0]);
  return "the values " + describe(Shape(value.elements.begin(), value.elements.end()));
}

std::string describe_inputs(std::span<Value* const> inputs) {
  constexpr std::size_t most_listed = 8;
  std::vector<std::string> parts;
  for (const Value* input : inputs) {
    if (input == nullptr) continue;
    parts.push_back(parts.size() < most_listed ? describe_input(*input) : "more");
    if (parts.size() > most_listed) break;
  }
  std::string text;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += i + 1 == parts.size() ? " and " : ", ";
    text += parts[i];
  }
  return text;
}

}  // namespace

std::string describe(Expr expr) { return sym::to_string(sym::tidy(expr)); }

std::string describe(const Shape& shape) {
  Shape tidied = shape;
  for (Expr& size : tidied) size = sym::tidy(size);
  return to_string(tidied);
}

void Site::demand(Cond holds, Strictness strictness, fmt::string_view why, fmt::format_args args,
                  Releases in) {
  if (sym::proves(holds)) return;
  if (!sym::spend(1)) give_up("lies past the limit on work");
  const auto text = [&] {
    return fmt::vformat(why, args) + (in.bits == 0 ? "" : " in " + describe(in));
  };
  Ledger& ledger = driver_.ledger();
  const Place place = driver_.place_of(id_);
  // An equation shows which sizes are one, and where a rounding matters.
  const sym::Node whole = sym::node_of(holds);
  const Expr alone = sym::as_operand(holds);
  for (const Expr part : whole.kind == sym::Kind::all ? whole.operands() : std::span(&alone, 1)) {
    if (const sym::Node node = sym::node_of(part); node.kind == sym::Kind::zero)
      prefer_equal(node.operands()[0], 0);
  }
  if (strictness == Strictness::caution) return ledger.caution(holds, place, text);
  if (!ledger.demand(holds, strictness == Strictness::kernel, place, text)) {
    reject(strictness == Strictness::kernel ? text() + " in ONNX Runtime" : text());
  }
}

void Site::reject(std::string why, std::string_view code) {
  if (const std::string inputs = describe_inputs(inputs_);
      code == shape_mismatch && !inputs.empty()) {
    why += ", but gets " + inputs;
  }
  driver_.ledger().report(Severity::error, code, driver_.place_of(id_), std::move(why));
  driver_.remarks().failed = true;
  throw RuleEnded{};
}

Expr Site::better_of(Expr a, Expr b) {
  const auto cost = [](Expr expr) {
    return std::tuple(!expr.known(), sym::depends_on_contents(expr), !expr.is_constant(),
                      sym::node_of(expr).weight);
  };
  return cost(b) < cost(a) ? b : a;
}

void Site::require_shape(int i, const Shape& expected, std::string_view what) {
  if (input(i).has_rank && shape(i).rank() != expected.rank()) {
    fail("needs {} to have the shape {}", what, expected);
  }
  const Shape actual = shape(i, expected.rank());
  for (int axis = 0; axis < expected.rank(); ++axis) {
    require(actual[axis] == expected[axis], "needs {} to have the shape {}", what, expected);
  }
}

Expr Site::broadcast_axis(Expr a, Expr b, int axis) {
  if (a.is(b) || b.is(1)) return a;
  if (a.is(1)) return b;
  const Cond fits = a == b || a == 1 || b == 1;
  if (!sym::proves(fits)) prefer_equal(a, b);
  require(fits, "needs its inputs to broadcast on axis {}", axis);
  // Now that they are compatible, either order gives the same size; prefer the simpler first.
  a = sym::simplify(a);
  b = sym::simplify(b);
  if (!better_of(a, b).is(a) || (better_of(b, a).is(b) && b.handle() < a.handle())) std::swap(a, b);
  // A long broadcast stays shallow only if it grows at its end.
  if (sym::is_crowded() && sym::node_of(b).is_tangled) std::swap(a, b);
  const Expr forward = sym::broadcast(a, b);
  const Expr backward = sym::broadcast(b, a);
  return better_of(forward, backward);
}

Shape Site::broadcast(const Shape& a, const Shape& b) {
  const bool is_a_longer = a.rank() >= b.rank();
  Shape result = is_a_longer ? a : b;
  const Shape& shorter = is_a_longer ? b : a;
  const int offset = result.rank() - shorter.rank();
  for (int axis = offset; axis < result.rank(); ++axis) {
    result[axis] = broadcast_axis(result[axis], shorter[axis - offset], axis);
  }
  return result;
}

void Site::require_broadcast_to(const Shape& from, const Shape& to, std::string_view what) {
  const int offset = to.rank() - from.rank();
  if (offset < 0) fail("needs {} to have a rank of at most {}", what, to.rank());
  for (int axis = offset; axis < to.rank(); ++axis) {
    const Expr size = from[axis - offset];
    if (size.is(1) || size.is(to[axis])) continue;
    prefer_equal(size, to[axis]);
    require(size == to[axis] || size == 1, "needs {} to broadcast on axis {}", what, axis);
  }
}

void Site::give_up(std::string_view reason) {
  incomplete(reason);
  throw RuleEnded{};
}

void Site::incomplete(std::string_view reason) {
  driver_.ledger().mark_incomplete(driver_.place_of(id_), reason);
  // What follows from an unknown input is explained by that input's gap.
  const bool is_consequence = std::ranges::any_of(
      inputs_, [](const Value* input) { return input != nullptr && input->gap != graph::none; });
  Remarks& remarks = driver_.remarks();
  if (!is_consequence && remarks.gap == graph::none) {
    remarks.gap = driver_.ledger().add_gap(driver_.place_of(id_), reason);
  }
}

void Site::differs_from_specification(Cond when, std::string_view how) {
  if (sym::refutes(when)) return;
  driver_.ledger().add_departure(when, driver_.place_of(id_), how);
  // ONNX Runtime sizes a body's outputs by onnx's inference, and fails if its kernel disagrees.
  if (driver_.is_guarded()) incomplete("departs from the specification inside a body");
}

void Site::lacks_kernel(bool is_so, std::string_view what) {
  if (is_so && has(all_releases)) driver_.report_missing_kernel(id_, what, all_releases);
}

void Site::report_refusal(std::string why) {
  why += " in ONNX Runtime";
  driver_.ledger().mark_incomplete(driver_.place_of(id_), why);
  if (std::exchange(driver_.remarks().is_refused, true) || driver_.releases().bits == 0) return;
  warn(refusal::refused, std::move(why));
}

void Site::warn(std::string_view code, std::string message) {
  driver_.ledger().report(Severity::warning, code, driver_.place_of(id_), std::move(message));
}

Expr Site::data_size(std::string_view name, Expr low, Expr high) {
  if (low.is(high)) return low;
  if (driver_.remarks().is_blind) return Expr::unknown();
  driver_.ledger().mark_open(driver_.place_of(id_));
  // With one input and one output there is no doubt which size is meant.
  const bool has_one_size = input_count() == 1 && output_count() == 1;
  Expr own;
  Expr* const shared = has_one_size ? driver_.shared_data_size(id_) : nullptr;
  Expr& size = shared != nullptr ? *shared : own;
  if (!size.known()) {
    size = driver_.ledger().add_symbol(name, sym::Origin::data, low.known() ? low : Expr(0), high,
                                       driver_.place_of(id_));
  }
  return size;
}

}  // namespace dimwise::infer
