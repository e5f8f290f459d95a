#include "row_run.hpp"

#include <cctype>
#include <stdexcept>

#include "graph/from_builder.hpp"
#include "infer/driver.hpp"
#include "infer/refusals.hpp"
#include "infer/site.hpp"
#include "symbolic/text.hpp"

namespace dimwise::rule_test {
namespace {

using infer::Value;
using sym::Expr;

/// A custom operator yields the row's inputs, since a graph input cannot have formulas as sizes.
constexpr const char* source_domain = "test";

sym::NameLookup names_at(const Point& point) {
  return [&point](std::string_view name) -> std::optional<Expr> {
    if (const auto size = point.find(name); size != point.end()) return size->second;
    for (const sym::Symbol& symbol : sym::Context::active().symbols()) {
      if (symbol.name == name) return symbol.expr;
    }
    return std::nullopt;
  };
}

sym::Substitution sizes_at(const Point& point) {
  return [&point](sym::SymbolId id) -> std::optional<Expr> {
    const sym::Symbol& symbol = sym::Context::active().symbols()[id];
    const auto size = point.find(symbol.name);
    if (symbol.origin != sym::Origin::input || size == point.end()) return std::nullopt;
    return size->second;
  };
}

Value tensor_from(const ValueText& text, const Point& point) {
  Value value = Value::unranked(text.input_dtype());
  if (text.sizes) {
    infer::Shape shape;
    for (const std::string& size : *text.sizes) shape.push_back(read_expr(size, point));
    value = Value::tensor(text.input_dtype(), shape);
  }
  if (text.elements) {
    infer::Elements elements;
    for (const std::string& element : *text.elements) elements.push_back(read_expr(element, point));
    value.set_elements(elements);
  }
  if (const auto& range = text.range) {
    value.range = {read_expr(range->low, point), read_expr(range->high, point), range->attained,
                   read_expr(range->step, point)};
  }
  return value;
}

Value value_from(const ValueText& text, const Point& point) {
  if (text.kind == graph::TypeKind::unknown) return {};
  if (text.kind == graph::TypeKind::tensor) return tensor_from(text, point);

  infer::Extras extras;
  extras.length = read_expr(text.length, point);
  Value common = text.items.empty() ? Value::unranked(DType::float32) : Value();
  for (const ValueText& item_text : text.items) {
    const Value item = value_from(item_text, point);
    if (text.is_itemised) extras.items.push_back(item);
    if (&item_text == text.items.data()) {
      common = item;
    } else if (item.shape.rank() != common.shape.rank() || !common.has_rank) {
      common = Value::unranked(item.dtype);
    } else {
      common = Value::tensor(item.dtype, common.shape);
      for (int axis = 0; axis < item.shape.rank(); ++axis) {
        if (!item.shape[axis].is(common.shape[axis])) common.shape[axis] = Expr::unknown();
      }
    }
  }
  Value value;
  value.kind = text.kind;
  value.dtype = text.kind == graph::TypeKind::map ? text.dtype : common.dtype;
  extras.item = std::make_shared<const Value>(std::move(common));
  value.extras = std::make_shared<const infer::Extras>(std::move(extras));
  return value;
}

std::vector<ValueText> read_values(const Texts& texts, const std::string& default_name) {
  std::vector<ValueText> values;
  for (std::size_t i = 0; i < texts.count; ++i) {
    ValueText& value = values.emplace_back(read_value(texts.items[i]));
    if (value.name.empty() && !value.is_left_out) value.name = default_name + std::to_string(i);
  }
  return values;
}

std::vector<std::string> names_of(const std::vector<ValueText>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const ValueText& value : values) names.push_back(value.name);
  return names;
}

}  // namespace

Case::Case(const Row& source)
    : row(source),
      inputs(read_values(source.inputs, "input")),
      outputs(read_values(source.outputs, "output")) {
  std::size_t output_count = outputs.empty() ? 1 : 0;
  for (const Clause& stated : row.clauses) {
    if (stated.kind == Clause::Kind::outputs) output_count = stated.count;
  }
  while (outputs.size() < output_count) {
    outputs.push_back(read_value("output" + std::to_string(outputs.size()) + ": _"));
  }

  for (const ValueText& input : inputs) {
    if (input.constant()) continue;
    for (const std::string& formula : input.formulas()) {
      for (const std::string& word : words_in(formula)) {
        if (std::isdigit(static_cast<unsigned char>(word[0])) == 0) ranges[word].low = 1;
      }
    }
  }
  for (const std::string& stated : split(clause(Clause::Kind::sizes, ""), ",")) {
    const std::vector<std::string> sides = split(stated, "=");
    const std::vector<std::string> ends = split(sides.at(1), "..");
    sym::Interval& range = ranges[sides[0]];
    range.low = std::stoll(ends.at(0));
    if (!ends.at(1).empty()) range.high = std::stoll(ends[1]);
  }
}

const char* Case::clause(Clause::Kind kind) const {
  for (const Clause& stated : row.clauses) {
    if (stated.kind == kind) return stated.text;
  }
  return nullptr;
}

Expr read_expr(const std::string& text, const Point& point) {
  return text.empty() || text == "?" ? Expr::unknown() : sym::parse_expr(text, names_at(point));
}

sym::Cond read_cond(const std::string& text, const Point& point) {
  return text.empty() ? sym::Cond(true) : sym::parse_cond(text, names_at(point));
}

Expr at_point(Expr expr, const Point& point) { return sym::substitute(expr, sizes_at(point)); }

sym::Cond at_point(sym::Cond cond, const Point& point) {
  return sym::substitute(cond, sizes_at(point));
}

Run::Run(const Case& tested, const Point& point) {
  GraphBuilder graph;
  infer::Options options;
  for (const auto& [name, range] : tested.ranges) {
    if (point.contains(name)) continue;
    graph.input("size." + name, DType::float32, {name});
    options.dims.push_back({name, range});
  }
  if (const char* fact = tested.clause(Clause::Kind::assuming); fact != nullptr && point.empty()) {
    options.assumptions.emplace_back(fact);
  }

  for (const ValueText& input : tested.inputs) {
    if (input.is_left_out) continue;
    if (std::optional<GraphBuilder::Tensor> constant = input.constant()) {
      graph.constant(input.name, std::move(*constant));
      continue;
    }
    graph.node(std::string(source_domain) + '.' + input.name, {}, {input.name});
    options.rules.push_back({source_domain, input.name, [&input, &point](infer::Site& site) {
                               site.output(0) = value_from(input, point);
                               site.output(0).from_contents = true;
                               const graph::Node& own = site.model().nodes[site.id()];
                               site.output(0).source = site.driver().ledger().sources().of_input(
                                   site.model().outputs_of(own)[0]);
                             }});
  }
  graph.opset(source_domain, 1);
  add_program(graph, tested.row.program, names_of(tested.inputs), names_of(tested.outputs));
  for (std::size_t i = 0; i < tested.row.outputs.count; ++i) {
    if (!tested.outputs[i].is_left_out) graph.output(tested.outputs[i].name);
  }

  model_ = graph::build_model(graph);
  result_ = infer::infer(model_, options);
}

const Value& Run::value(const std::string& name) const {
  for (std::size_t id = 0; id < model_.values.size(); ++id) {
    const graph::Value& value = model_.values[id];
    if (value.name == name && value.graph == graph::main_graph) return result_.values[id];
  }
  throw std::invalid_argument("no value is named " + name);
}

std::string Run::findings(Severity severity) const {
  std::string messages;
  for (const infer::Finding& finding : result_.findings) {
    if (finding.problem.severity == severity && finding.problem.code != infer::refusal::no_kernel)
      messages += finding.problem.message + '\n';
  }
  return messages;
}

std::string Run::missing_kernels() const {
  std::string text;
  for (const infer::Finding& one : result_.findings) {
    if (one.problem.code == infer::refusal::no_kernel) text += one.problem.message + "\n";
  }
  return text;
}

std::string Run::gaps() const {
  std::string reasons;
  for (const infer::Gap& gap : result_.gaps) {
    const bool is_source =
        gap.place.node == graph::none ||
        model_.operators[model_.nodes[gap.place.node].op].domain == source_domain;
    if (!is_source) reasons += gap.reason + '\n';
  }
  return reasons;
}

sym::Cond Run::demands(infer::Demand::Kind kind) const {
  sym::Cond all = true;
  for (const infer::Demand& demand : result_.demands) {
    if (demand.kind == kind) all = all && demand.holds;
  }
  return all;
}

}  // namespace dimwise::rule_test
