// If, Scan and SequenceMap, and what all operators with bodies share.
#include "infer/rules/control/control.hpp"

#include <algorithm>
#include <utility>

#include "infer/branches.hpp"
#include "infer/containers.hpp"
#include "infer/formulas.hpp"

namespace dimwise::infer {
namespace {

// Then it holds for every counter between two for which it holds.
bool is_convex_in(Cond cond, Expr counter) {
  if (!mentions(sym::as_operand(cond), counter)) return true;
  const sym::Node node = sym::node_of(cond);
  if (node.kind == sym::Kind::all) {
    return std::ranges::all_of(
        node.operands(), [&](Expr part) { return is_convex_in(sym::as_cond(part), counter); });
  }
  if (node.kind != sym::Kind::non_negative && node.kind != sym::Kind::zero) return false;
  return slope_in(node.operands()[0], counter).known();
}

bool have_like_shapes(const Outcome& one, const Outcome& other) {
  return one.can_succeed() && other.can_succeed() &&
         std::ranges::equal(one.values, other.values, &Shape::is, &Value::shape, &Value::shape);
}

void conditional(Site& site) {
  const Cond taken = site.scalar(0) != 0;
  Driver& driver = site.driver();
  const sym::SymbolId first_local = driver.ledger().mark().symbols;
  std::vector<Outcome> outcomes;
  for (const bool is_then : {true, false}) {
    const auto body =
        body_of(site, is_then ? "then_branch" : "else_branch", 0, site.output_count());
    outcomes.push_back(driver.attempt_body(body, is_then ? taken : !taken,
                                           [&] { return driver.run_body(body, {}); }));
  }
  if (site.opset() < 11 && site.has(all_releases) && !driver.is_for_rewriting() &&
      !have_like_shapes(outcomes[0], outcomes[1])) {
    site.incomplete("has branches whose shapes may differ, which onnx merges before opset 11");
  }
  merge_branches(site, outcomes, first_local);
}

Value without_axis(const Value& value, int axis) {
  Shape shape = value.shape;
  shape.erase(shape.begin() + axis);
  return Value::tensor(value.dtype, std::move(shape));
}

bool is_as_declared(Site& site, graph::GraphId body, int output, const Shape& shape) {
  const Value declared = site.driver().declared_type_of(site.model().graphs[body].outputs[output]);
  return declared.has_rank && std::ranges::equal(declared.shape, shape, [](Expr stated, Expr size) {
           return !stated.is_constant() || sym::proves(stated == size);
         });
}

// In opset 8 every tensor has a batch axis in front, and the first input holds sequence lengths.
void scan(Site& site) {
  const int batch_axes = site.opset() < 9 ? 1 : 0;
  const int fed = site.input_count() - batch_axes;
  const std::int64_t scanned = site.integer("num_scan_inputs");
  if (scanned < 1 || scanned > fed || fed - scanned > site.output_count()) {
    site.fail("needs num_scan_inputs to fit its inputs and outputs");
  }
  const int states = fed - static_cast<int>(scanned);
  const auto body = body_of(site, "body", fed, site.output_count());
  const auto axis_in = [&](std::string_view name, int i, int rank) {
    const auto axes = site.integers(name);
    return site.wrap_axis(std::cmp_less(i, axes.size()) ? axes[i] : 0, rank);
  };

  for (const auto& [prefix, count] : {std::pair<std::string, std::int64_t>{"scan_input_", scanned},
                                      {"scan_output_", site.output_count() - states}}) {
    for (const std::string& name : {prefix + "axes", prefix + "directions"}) {
      site.refuse(site.has_attribute(name) && std::ssize(site.integers(name)) != count,
                  "needs {} of length {}", name, count);
    }
  }

  Expr batch;
  Expr length;
  std::vector<Value> inputs;
  for (int i = 0; i < fed; ++i) {
    Value input =
        Value::tensor(site.dtype(i + batch_axes), site.shape(i + batch_axes, batch_axes, max_rank));
    if (batch_axes != 0) {
      batch = i == 0 ? input.shape[0] : site.agree(batch, input.shape[0], "needs one batch size");
      input = without_axis(input, 0);
    }
    if (i >= states) {
      const int axis = axis_in("scan_input_axes", i - states, input.shape.rank());
      length = i == states ? input.shape[axis]
                           : site.agree(length, input.shape[axis],
                                        "needs its scanned inputs to have one length");
      input = without_axis(input, axis);
      if (axis != 0)
        site.caution_in(all_releases, input.shape.count() >= 1, "needs slices that are not empty");
    }
    inputs.push_back(std::move(input));
  }
  site.require_for_kernel(length >= 1, "needs at least one step");

  Driver& driver = site.driver();
  const sym::SymbolId first_local = driver.ledger().mark().symbols;
  const Outcome outcome =
      driver.attempt_body(body, true, [&] { return driver.run_body(body, inputs); });
  driver.visit(outcome.visit).passes = batch_axes != 0 ? batch * length : length;
  adopt_for_each(site, outcome, Expr::unknown(), length, first_local);
  for (int i = 0; i < site.output_count(); ++i) {
    const Value& made = outcome.values[i];
    site.output(i) = Value::unranked(made.dtype);
    site.output(i).gap = made.gap;
    if (!made.has_rank && i >= states) continue;
    if (site.has(quirk::sizes_stacks_on_loading) && !is_as_declared(site, body, i, made.shape)) {
      site.incomplete(
          "has a body that does not declare the shapes it gives, which ONNX Runtime must know in "
          "advance");
    }
    Shape shape = made.shape;
    for (Expr& size : shape) size = size_on_every_pass(site, size, Expr::unknown(), first_local);
    if (i < states) {
      const Shape& before = inputs[i].shape;
      if (!made.has_rank) shape = Shape::unknown(before.rank());
      site.require_for_kernel(shape.rank() == before.rank(), "needs state {} to keep its rank", i);
      for (int axis = 0; axis < before.rank(); ++axis) {
        site.require_for_kernel(shape[axis] == before[axis], "needs state {} to keep its shape", i);
      }
      shape = before;
    } else {
      const int axis = axis_in("scan_output_axes", i - states, shape.rank() + 1);
      if (axis != 0)
        site.caution_in(all_releases, shape.count() >= 1, "needs slices that are not empty");
      shape.insert(shape.begin() + axis, length);
    }
    if (batch_axes != 0) shape.insert(shape.begin(), batch);
    site.set_output(i, std::move(shape));
  }
}

void sequence_map(Site& site) {
  const auto body = body_of(site, "body", site.input_count(), site.output_count());
  Expr length = length_of(site.input(0));
  for (int i = 1; i < site.input_count(); ++i) {
    if (site.input(i).kind != TypeKind::sequence) continue;
    site.require(length_of(site.input(i)) >= length, "needs input {} to be as long as the first",
                 i);
  }
  Driver& driver = site.driver();
  const sym::SymbolId first_local = driver.ledger().mark().symbols;
  Expr position;
  const Cond has_items = length >= 1;
  const Outcome outcome = driver.attempt_body(body, has_items, [&] {
    position = add_counter(site, "item", length);
    std::vector<Value> inputs;
    for (int i = 0; i < site.input_count(); ++i) {
      const Value& input = site.input(i);
      inputs.push_back(input.kind == TypeKind::sequence ? item_at(input, position) : input);
    }
    return driver.run_body(body, inputs);
  });
  driver.visit(outcome.visit).passes = length;
  adopt_for_each(site, outcome, position, length, first_local);
  for (int i = 0; i < site.output_count(); ++i) {
    Value item =
        outcome.can_succeed()
            ? outcome.values[i]
            : Value::unranked(driver.declared_type_of(site.model().graphs[body].outputs[i]).dtype);
    if (item.kind != TypeKind::tensor && item.kind != TypeKind::unknown) {
      site.fail("needs its body to give tensors");
    }
    // Were a branch's container kept, a chain of these nodes would nest values without end.
    if (item.kind == TypeKind::unknown) item.extras = nullptr;
    change_formulas(item, [&](Expr expr) {
      return mentions_newer(expr, first_local + 1) ? Expr::unknown() : expr;
    });
    site.output(i) = container_of(TypeKind::sequence, length, std::move(item), position);
  }
}

}  // namespace

graph::GraphId body_of(Site& site, std::string_view attribute, int inputs, int outputs) {
  const graph::Attribute* const found = site.attribute(attribute);
  if (found == nullptr || found->kind != graph::AttributeKind::graph) {
    site.fail("needs a graph as its {}", attribute);
  }
  const auto id = static_cast<graph::GraphId>(found->integer);
  const graph::Graph& body = site.model().graphs[id];
  if (body.owner != site.id()) site.give_up("takes its body from a function's attribute");
  if (std::cmp_not_equal(body.inputs.size(), inputs) ||
      std::cmp_not_equal(body.outputs.size(), outputs)) {
    site.fail("needs its {} to take {} values and give {}, not {} and {}", attribute, inputs,
              outputs, body.inputs.size(), body.outputs.size());
  }
  return id;
}

Expr add_counter(Site& site, std::string_view name, Expr count) {
  Driver& driver = site.driver();
  return driver.ledger().add_symbol(name, sym::Origin::iteration, 0, count - 1,
                                    driver.place_of(site.id()));
}

Expr slope_in(Expr expr, Expr counter) {
  const Expr at_zero = with_symbol(expr, counter, 0);
  const Expr slope = with_symbol(expr, counter, 1) - at_zero;
  return (at_zero + slope * counter).is(expr) ? slope : Expr::unknown();
}

// What holds on every pass holds on the first and on the last.
void adopt_for_each(Site& site, Outcome outcome, Expr counter, Expr count,
                    sym::SymbolId first_local) {
  std::vector<Demand> at_ends;
  for (Demand& demand : outcome.demands) {
    const Expr holds = sym::as_operand(demand.holds);
    if (!is_convex_in(demand.holds, counter)) {
      site.incomplete("has a body whose demands are checked on its first and last pass only");
    }
    for (const Expr pass : {Expr(0), count - 1}) {
      const Expr on_pass = counter.known() ? with_symbol(holds, counter, pass) : holds;
      const bool is_local = std::ranges::any_of(sym::symbols_in(holds), [&](sym::SymbolId id) {
        return id >= first_local && id != sym::node_of(counter).only_symbol;
      });
      demand.holds = is_local ? Cond::unknown() : sym::as_cond(on_pass);
      at_ends.push_back(demand);
      if (on_pass.is(holds)) break;
    }
  }
  outcome.demands = std::move(at_ends);
  adopt_demands(site, outcome);
}

Expr size_on_every_pass(Site& site, Expr size, Expr counter, sym::SymbolId first_local) {
  if (!mentions_newer(size, first_local)) return size;
  site.incomplete("needs a size that may vary to be the same on every pass");
  const Expr first = counter.known() ? with_symbol(size, counter, 0) : size;
  return mentions_newer(first, first_local) ? site.data_size("stacked", 0, Expr::unknown()) : first;
}

void add_control_rules(OperatorTable& table) {
  table.add(domain::onnx, "If", conditional, no_products,
            takes_a_branch | is_total | has_half_kernel | sizes_from(0));
  table.add(domain::onnx, "Scan", scan, no_products, has_half_kernel);
  table.add(domain::onnx, "SequenceMap", sequence_map, no_products, no_traits);
  add_loop_rules(table);
  add_sequence_rules(table);
}

}  // namespace dimwise::infer
