#include "infer/formulas.hpp"

#include <algorithm>

#include "graph/tensor.hpp"
#include "symbolic/real.hpp"
#include "symbolic/work.hpp"

namespace dimwise::infer {
namespace {

template <class Change>
void change_range(ElementRange& range, const Change& change) {
  for (Expr* const expr : {&range.low, &range.high, &range.step}) {
    if (expr->known()) *expr = change(*expr);
  }
}

template <class Change>
void change_own(Value& value, const Change& change) {
  for (Expr& size : value.shape) size = change(size);
  for (Expr& element : value.elements) element = change(element);
  change_range(value.range, change);
}

template <class Change, class ChangeNested>
void change_extras(Value& value, const Change& change, const ChangeNested& change_nested) {
  const auto changed = [&](Value nested) {
    change_nested(nested);
    return std::make_shared<const Value>(std::move(nested));
  };
  Extras extras = *value.extras;
  sym::spend(20);
  for (const Value& item : extras.items) sym::spend(20 + std::ssize(item.elements));
  for (ElementRange& column : extras.columns) change_range(column, change);
  for (Alternative& alternative : extras.alternatives) {
    alternative.value = changed(*alternative.value);
  }
  if (extras.item) extras.item = changed(*extras.item);
  for (Value& item : extras.items) change_nested(item);
  extras.length = change(extras.length);
  value.extras = std::make_shared<const Extras>(std::move(extras));
}

void change_guards(Value& value, const std::function<Cond(Cond)>& change) {
  if (value.extras->alternatives.empty()) return;
  Extras extras = *value.extras;
  for (Alternative& alternative : extras.alternatives) alternative.when = change(alternative.when);
  std::erase_if(extras.alternatives, [](const Alternative& one) { return one.when.is_false(); });
  if (extras.alternatives.size() == 1) {
    value = *extras.alternatives.front().value;
  } else {
    value.extras = std::make_shared<const Extras>(std::move(extras));
  }
}

}  // namespace

void change_formulas(Value& value, const std::function<Expr(Expr)>& change) {
  change_own(value, change);
  if (!value.extras) return;
  change_extras(value, change, [&](Value& nested) { change_formulas(nested, change); });
  change_guards(value, [&](Cond when) { return sym::as_cond(change(sym::as_operand(when))); });
}

void refresh(Value& value) {
  const auto simplify = [](Expr expr) { return expr.is_inline() ? expr : sym::simplify(expr); };
  change_own(value, simplify);
  if (value.extras) {
    change_extras(value, simplify, refresh);
    change_guards(value, [](Cond when) { return sym::simplify(when); });
  }
  value.version = sym::facts_version();
}

void apply_facts(Value& value) {
  if (value.constant != graph::none) return;
  if (value.version != sym::facts_version()) refresh(value);
  change_formulas(value, [](Expr expr) { return sym::tidy(expr); });
}

Expr with_symbol(Expr expr, Expr symbol, Expr replacement) {
  const sym::SymbolId replaced = sym::node_of(symbol).only_symbol;
  return sym::substitute(expr, [&](sym::SymbolId id) {
    return id == replaced ? std::optional(replacement) : std::nullopt;
  });
}

bool mentions(Expr expr, Expr symbol) {
  return symbol.known() &&
         std::ranges::binary_search(sym::symbols_in(expr), sym::node_of(symbol).only_symbol);
}

bool mentions_newer(Expr expr, sym::SymbolId count) {
  return sym::depends_on_contents(expr) && sym::symbols_in(expr).back() >= count;
}

bool mentions_data(Expr expr) {
  return sym::depends_on_contents(expr) &&
         std::ranges::any_of(sym::symbols_in(expr), [](sym::SymbolId id) {
           return sym::Context::active().symbols()[id].origin == sym::Origin::data;
         });
}

// A file may pad a constant of few elements with any number of bytes, or keep it in another file.
std::int64_t steps_to_read(const graph::Tensor& tensor, std::int64_t count) {
  const graph::Tensor* const listed =
      tensor.source != nullptr ? tensor.source->sparse_values() : nullptr;
  const std::int64_t own = count + (std::ssize(tensor.bytes) / 16) + (tensor.is_external ? 500 : 0);
  if (listed == nullptr) return own;
  return own +
         steps_to_read(*listed, std::min<std::int64_t>(listed->dims[0], graph::max_readable_bytes));
}

Cond without_data(Cond guard) {
  if (guard.known() && !mentions_data(sym::as_operand(guard))) return guard;
  const sym::Node node = sym::node_of(guard);
  Cond kept = true;
  if (node.kind != sym::Kind::all) return kept;
  for (const Expr part : node.operands()) kept = kept && without_data(sym::as_cond(part));
  return kept;
}

bool load_elements(const graph::Model& model, Value& value, std::int64_t most) {
  if (value.has_elements) return true;
  if (value.constant == graph::none) return false;
  const auto count = graph::element_count(model.tensors[value.constant]);
  if (!count || *count > most) return false;
  sym::spend(steps_to_read(model.tensors[value.constant], *count));
  Elements elements;
  if (is_floating(value.dtype)) {
    SmallVector<double, 8> reals;
    if (!graph::read_reals(model, value.constant, reals)) return false;
    for (const double real : reals) elements.push_back(sym::real_constant(real));
  } else {
    Dims integers;
    if (!graph::read_integers(model, value.constant, integers)) return false;
    elements = Elements(integers.begin(), integers.end());
  }
  value.set_elements(std::move(elements));
  return true;
}

Value constant_value(const graph::Model& model, graph::TensorId id) {
  const graph::Tensor& tensor = model.tensors[id];
  // The graph's own checks report a size that is negative or overflows.
  if (!graph::element_count(tensor)) return Value::unranked(tensor.dtype);
  Value value = Value::tensor(tensor.dtype, Shape::of(tensor.dims));
  value.constant = id;
  return value;
}

}  // namespace dimwise::infer
