#include "rewrite/editor/knowledge.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/tensor.hpp"
#include "infer/formulas.hpp"
#include "rewrite/editor/emitter.hpp"
#include "rewrite/editor/opaque_values.hpp"
#include "rewrite/failures.hpp"
#include "symbolic/polynomial.hpp"
#include "symbolic/real.hpp"

namespace dimwise::rewrite {
namespace {

void keep_common(infer::Value& common, const infer::Value& other) {
  if (common.kind != other.kind || common.dtype != other.dtype) common = {};
  if (!other.has_rank || common.shape.size() != other.shape.size()) common.has_rank = false;
  if (common.constant != other.constant) common.constant = none;
  if (!other.has_elements || common.elements.size() != other.elements.size()) {
    common.has_elements = false;
  }
  const auto forget_differences = [](auto& formulas, const auto& others) {
    for (std::size_t i = 0; i < std::min(formulas.size(), others.size()); ++i) {
      if (!formulas[i].is(others[i])) formulas[i] = Expr::unknown();
    }
  };
  forget_differences(common.shape, other.shape);
  forget_differences(common.elements, other.elements);
}

bool is_negative_zero(Expr bits, DType dtype) {
  return is_floating(dtype) &&
         bits.value() == static_cast<std::int64_t>(std::uint64_t{1} << (dtype_bits(dtype) - 1));
}

bool fits_float64(const Table& table) {
  constexpr std::int64_t exact_limit = std::int64_t{1} << 53;
  return is_floating(table.dtype) || std::ranges::all_of(table.elements, [&](Expr element) {
           const std::int64_t number = element.value().value_or(0);
           return number <= exact_limit &&
                  number >= (table.dtype == DType::uint64 ? 0 : -exact_limit);
         });
}

/// The normal form does not see that `n//2 + (n + 1)//2 - n` is 0, but the prover does.
Expr constant_if_possible(Expr formula) {
  const sym::Node node = sym::node_of(formula);
  if (node.kind != sym::Kind::sum || node.count < 2 || !node.has_one_symbol()) return formula;
  const std::int64_t least = std::max<std::int64_t>(
      sym::bounds(sym::Context::active().symbols()[node.only_symbol].expr).low, 0);
  const Expr sample = sym::substitute(formula, [&](sym::SymbolId) { return Expr(least); });
  return sample.is_constant() && sym::proves(formula == sample) ? sample : formula;
}

}  // namespace

Expr canonical(Expr formula) {
  return formula.is_inline() ? formula : sym::tidy(sym::simplify(formula));
}

bool are_equal(Expr a, Expr b) {
  if (a.is(b)) return true;
  if (!a.known() || !b.known() || (a.is_inline() && b.is_inline())) return false;
  if (canonical(a).is(canonical(b))) return true;
  const Expr first = sym::simplify(a);
  return sym::proves(first == sym::simplify(b));
}

Knowledge::Knowledge(const analysis::Study& study)
    : session_(study),
      model_(study.model()),
      inference_(study.inference()),
      values_(inference_.values),
      table_ids_(model_.values.size(), none),
      is_pinned_(model_.nodes.size()) {
  analysis::learn_all(study.conditions());
  for (infer::Value& value : values_) {
    // Folding has no use for these, and they are the hardest to simplify.
    value.range = {};
    infer::apply_facts(value);
  }
  if (!model_.functions.empty()) join_calls();
  is_opaque_ =
      model_.graphs.size() > 1 ? hidden_values(model_) : std::vector<bool>(table_ids_.size());
  is_fixed_ = values_fixed_by_loading(study);
  for (const GraphId id : graphs_in_use(model_)) {
    const graph::Graph& graph = model_.graphs[id];
    for (const ValueId input : graph.inputs) table_ids_[input] = tabulate(input);
    for (const ValueId weight : graph.initializers) table_ids_[weight] = tabulate(weight);
    for (const NodeId node : graph.nodes) {
      for (const ValueId output : outputs_of(model_, node)) {
        if (output != none) table_ids_[output] = tabulate(output);
        has_halves_ |= is_half(output);
      }
    }
  }
  std::vector<bool> is_unproved(model_.nodes.size());
  for (const GraphId id : graphs_in_use(model_)) {
    for (const NodeId node : model_.graphs[id].nodes) {
      is_unproved[node] =
          is_safeguard(model_, node) ||
          may_fail(model_, inference_, node, std::bind_front(&Knowledge::inferred, this));
      pin_computed_weights(node);
      if (has_halves_) pin_half_cast(node);
      // Another recipe for its result would need the same safeguard.
      const ValueId first = input_of(model_, node, 0);
      if (first != none && is_safeguard(model_, model_.values[first].producer)) pin(node);
    }
  }
  operators_.emplace(model_, std::move(is_unproved));
  const auto is_old = [](const graph::Operator& op) {
    return op.domain.empty() && op.opset < opset_with_integer_constants;
  };
  if (std::ranges::none_of(model_.operators, is_old)) return;
  for (TableId& id : table_ids_) {
    if (id != none && !fits_float64(tables_[id])) id = none;
  }
}

void Knowledge::join_calls() {
  const std::vector<bool> is_followed = fully_followed(model_, inference_, false);
  std::vector<bool> is_seen(values_.size());
  for (const infer::Call& call : inference_.calls) {
    if (!is_followed[model_.operators[model_.nodes[call.caller.node].op].function]) continue;
    for (auto [id, value] : call.values) {
      infer::apply_facts(value);
      if (is_seen[id]) {
        keep_common(values_[id], value);
      } else {
        values_[id] = std::move(value);
      }
      is_seen[id] = true;
    }
  }
}

// A kernel packs a constant operand in advance, and then sums in another order.
void Knowledge::pin_computed_weights(NodeId node) {
  const infer::OperatorRecord* const record =
      infer::record_of(model_.operators[model_.nodes[node].op]);
  if (record == nullptr || record->cost.count == nullptr) return;
  const auto inputs = inputs_of(model_, node);
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    if (i != 1 && !record->cost.packed.has(i)) continue;
    const ValueId weight = inputs[i];
    if (weight == none || is_literal(model_, weight)) continue;
    // Its producer may turn out to do nothing.
    const NodeId producer = model_.values[weight].producer;
    const ValueId source = producer == none ? none : input_of(model_, producer, 0);
    const auto is_constant = [this](ValueId id) {
      return id != none && inferred(id).constant != none;
    };
    if (table_of(weight) == none && !is_constant(weight) && !is_constant(source)) continue;
    table_ids_[weight] = none;
    pin(producer);
  }
}

// ONNX Runtime adds casts of its own around these, and cancels pairs by who else reads them.
void Knowledge::pin_half_cast(NodeId node) {
  const ValueId input = input_of(model_, node, 0);
  const NodeId producer = is_half(input) ? model_.values[input].producer : none;
  if (producer == none || table_of(input) != none) return;
  const auto casts = [this](NodeId one) { return has_trait(model_, one, infer::casts_elements); };
  if (casts(node)) pin(producer);
  if (casts(node) || (casts(producer) && !has_trait(model_, node, infer::reads_only_shape)))
    pin(node);
}

bool Knowledge::pin(NodeId node) {
  if (node >= is_pinned_.size() || is_pinned_[node]) return false;
  is_pinned_[node] = true;
  for (const ValueId output : outputs_of(model_, node)) {
    if (output != none) is_opaque_[output] = true;
  }
  return true;
}

const infer::Value& Knowledge::of(ValueId value) const {
  return inferred(is_fixed(value) ? none : value);
}

const infer::Value& Knowledge::inferred(ValueId value) const {
  return value < values_.size() ? values_[value] : nothing_;
}

const infer::Shape* Knowledge::shape_of(ValueId value) const {
  const infer::Value& known = of(value);
  return known.kind == graph::TypeKind::tensor && known.has_rank ? &known.shape : nullptr;
}

const Table* Knowledge::constant_of(ValueId value) const {
  const TableId id = table_of(value);
  return id != none && tables_[id].is_constant ? &tables_[id] : nullptr;
}

TableId Knowledge::tabulate(ValueId value) {
  const infer::Value& known = of(value);
  if (!known.has_elements && known.constant == none) return none;
  if (shape_of(value) == nullptr || !is_tabular(known.dtype)) return none;
  if (model_.values[value].is_input && model_.values[value].initializer != none) return none;
  const std::optional<Dims> dims = known.shape.constants();
  const auto count = dims ? graph::element_count({.dims = *dims}) : std::nullopt;
  if (!count || *count > infer::max_tracked_elements) return none;

  if (known.constant != none) {
    const graph::Tensor& tensor = model_.tensors[known.constant];
    if (tensor.dtype != known.dtype || graph::element_count(tensor) != count) return none;
    std::string buffer;
    const auto bytes = graph::read_raw(tensor, buffer);
    return bytes ? tables_.intern(known.dtype, *dims, elements_in(*bytes, known.dtype)) : none;
  }
  if (std::ssize(known.elements) != *count) return none;
  if (is_floating(known.dtype)) return tabulate_reals(value);
  Elements elements = known.elements;
  for (Expr& element : elements) {
    if (!element.known() || !sym::is_integer(element)) return none;
    element = constant_if_possible(canonical(element));
  }
  return tables_.intern(known.dtype, *dims, elements);
}

TableId Knowledge::tabulate_reals(ValueId value) {
  const infer::Value& known = of(value);
  const NodeId producer = model_.values[value].producer;
  if (known.dtype == DType::float16 || producer == none) return none;
  Elements bits;
  for (const Expr element : known.elements) {
    const std::optional<double> real = sym::real_value(element);
    if (!real) return none;
    bits.push_back(known.dtype == DType::float64
                       ? std::bit_cast<std::int64_t>(*real)
                       : std::bit_cast<std::uint32_t>(static_cast<float>(*real)));
  }
  if (!is_exact(producer, known.elements)) return none;
  return tables_.intern(known.dtype, *known.shape.constants(), bits);
}

// Formulas know nothing of the sign of a zero, nor of a kernel's order of summing or its
// approximations. So a computed float counts only if its node leaves no room for these.
bool Knowledge::is_exact(NodeId producer, const Elements& result) const {
  bool reads_negative_zero = false;
  for (const ValueId input : inputs_of(model_, producer)) {
    if (input == none) continue;
    const Table* const table = constant_of(input);
    if (table == nullptr || table->dtype == DType::float16) return false;
    reads_negative_zero |= std::ranges::any_of(
        table->elements, [&](Expr bits) { return is_negative_zero(bits, table->dtype); });
  }
  const auto has = [&](infer::Traits wanted) { return has_trait(model_, producer, wanted); };
  const bool has_zero = infer::has_size(result, 0);
  if (has(infer::fills_shape)) return !has_zero || fills_with_plain_zeros(model_, producer);
  if (has(infer::moves_elements | infer::joins_inputs | infer::picks_by_mask))
    return !has_zero || !reads_negative_zero;
  if (has(infer::casts_elements))
    return !has_zero || !is_floating(of(input_of(model_, producer, 0)).dtype);
  if (has_zero) return false;
  if (has(infer::rounds_exactly)) return true;
  if (result.size() != 1) return false;
  if (has(infer::rounds_one_exactly)) return true;
  if (standard_op(model_, producer) != "Pow") return false;
  const auto float_in = [&](std::size_t index) {
    const Table& table = *constant_of(input_of(model_, producer, index));
    const auto bits = static_cast<std::uint32_t>(*table.elements.front().value());
    return table.dtype == DType::float32 ? std::bit_cast<float>(bits) : std::nanf("");
  };
  return std::pow(float_in(0), float_in(1)) == sym::real_value(result.front());
}

}  // namespace dimwise::rewrite
