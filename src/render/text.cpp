// An analysis as text for people.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <utility>

#include "dimwise/model/render.hpp"
#include "render/cost.hpp"
#include "render/report.hpp"
#include "render/table.hpp"

namespace dimwise {
namespace {

using analysis::sentence;
using render::Row;
using render::Section;
using render::Style;
using Rows = std::vector<Row>;

constexpr std::size_t max_listed_bounds = 4;
constexpr std::size_t max_listed_causes = 8;
constexpr std::size_t max_listed_names = 6;

std::string shape_text(const std::optional<std::vector<Dim>>& shape) {
  if (!shape) return "[...]";
  std::string text = "[";
  for (const Dim& dim : *shape) {
    if (text.size() > 1) text += ", ";
    text += dim.known() ? dim.formula : "?";
  }
  return text + "]";
}

Row value_row(const ValueInfo& value) {
  std::string type = type_text(value);
  if (value.has_default) type += "  (has a default)";
  if (value.is_declared) type += "  (as declared, not derived)";
  return {value.name, std::move(type)};
}

std::string listed(const std::vector<std::string>& items, std::size_t limit) {
  const std::size_t shown = items.size() <= limit ? items.size() : limit - 1;
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) text += (i == 0 ? "" : ", ") + items[i];
  if (shown < items.size()) text += fmt::format(" and {} more", items.size() - shown);
  return text;
}

Rows condition_rows(const std::vector<Condition>& conditions) {
  Rows rows;
  for (const Condition& one : conditions) {
    rows.push_back({one.holds, sentence(one.node, one.why) +
                                   (one.from_kernel ? " (ONNX Runtime's kernel)" : "")});
  }
  return rows;
}

Row symbol_row(const SymbolInfo& symbol) {
  std::string bounds = symbol.name;
  if (symbol.max.known()) {
    bounds = (symbol.min.known() ? symbol.min.formula + " <= " : "") + bounds;
    bounds += " <= " + symbol.max.formula;
  } else if (symbol.min.known()) {
    bounds += " >= " + symbol.min.formula;
  }
  const bool is_counter = symbol.origin == SymbolInfo::Origin::iteration;
  const std::string source = sentence(symbol.node, "");
  return {bounds, std::string(is_counter ? "counts the steps or items" : "depends on contents") +
                      (source.empty() ? "" : " at " + source)};
}

Rows where_rows(const render::Report& report) {
  Rows rows;
  for (const sym::Shorthand& one : report.shorthands) {
    rows.push_back({one.name + " = " + one.definition});
  }
  for (const SymbolInfo& symbol : report.symbols) {
    if (symbol.origin != SymbolInfo::Origin::input) rows.push_back(symbol_row(symbol));
  }
  return rows;
}

/// "batch >= 1" and "seq >= 1" become "batch, seq >= 1".
std::vector<std::string> with_bounds_shared(const std::vector<std::string>& claims) {
  struct Group {
    std::string bound;
    std::vector<std::string> sizes;
  };
  std::vector<Group> groups;
  for (const std::string& claim : claims) {
    const bool is_simple = std::ranges::count(claim, ' ') == 2;
    const std::size_t split = is_simple ? claim.find(' ') : 0;
    const std::string bound = claim.substr(split);
    auto group = std::ranges::find(groups, bound, &Group::bound);
    if (group == groups.end()) group = groups.insert(group, {bound, {}});
    group->sizes.push_back(claim.substr(0, split));
  }
  std::vector<std::string> texts;
  texts.reserve(groups.size());
  for (const Group& one : groups) texts.push_back(listed(one.sizes, max_listed_names) + one.bound);
  return texts;
}

Rows assumption_rows(const analysis::Describer::Assumptions& assumed) {
  Rows rows;
  std::string ranges;
  for (const std::string& part : with_bounds_shared(assumed.ranges)) {
    ranges += (ranges.empty() ? "" : "; ") + part;
  }
  if (!ranges.empty()) rows.push_back({ranges});
  for (const std::string& given : assumed.given) rows.push_back({given});
  const std::vector<std::string> bounds = with_bounds_shared(assumed.exactness);
  for (std::size_t i = 0; i < std::min(bounds.size(), max_listed_bounds); ++i) {
    rows.push_back({bounds[i], i == 0 ? "so that the model's arithmetic on sizes is exact" : ""});
  }
  if (bounds.size() > max_listed_bounds) {
    rows.push_back({fmt::format("and {} more such bounds", bounds.size() - max_listed_bounds)});
  }
  return rows;
}

/// Why values are unknown, each cause once.
class Causes {
 public:
  void note(const ValueInfo& value) {
    if (!value.unknown || !value.cases.empty()) return;
    std::string cause = sentence(value.unknown->node, value.unknown->reason);
    const auto [entry, is_new] = places_.try_emplace(cause, causes_.size());
    if (is_new) causes_.push_back({std::move(cause), value.name, 0});
    ++causes_[entry->second].count;
  }

  [[nodiscard]] Rows rows(std::size_t limit) const {
    Rows rows;
    for (const Cause& one : std::span(causes_).first(std::min(limit, causes_.size()))) {
      const std::string more = one.count > 1 ? fmt::format(" and {} more", one.count - 1) : "";
      rows.push_back({one.first_value + more, one.text});
    }
    if (causes_.size() > limit) {
      rows.push_back({fmt::format("and others, for {} more reasons", causes_.size() - limit)});
    }
    return rows;
  }

 private:
  struct Cause {
    std::string text;
    std::string first_value;
    std::size_t count;
  };

  std::vector<Cause> causes_;
  std::unordered_map<std::string, std::size_t> places_;
};

class TextWriter {
 public:
  TextWriter(std::ostream& out, const Analysis& analysis, const RenderOptions& options)
      : out_(out), analysis_(analysis), options_(options), report_(analysis, options.listing) {}

  void write(const std::vector<Section>& cost) {
    const bool is_signature = options_.listing == Listing::signature;
    is_signature ? write_signature() : write_values();
    Rows needs = condition_rows(report_.conditions);
    if (needs.empty() && analysis_.ok() && has_open_size()) {
      needs.push_back(
          {analysis_.complete() ? "nothing: every size runs" : "nothing that is known"});
    }
    sections({{"needs", std::move(needs)}, {"caution", condition_rows(report_.cautions)}});
    sections({{"where", where_rows(report_)}});
    sections({{"unknown", causes_.rows(is_signature ? max_listed_causes : report_.values.size())}});
    sections(cost);
    sections({{"assumes", assumption_rows(report_.describer.assumptions())}});
    out_ << buffer_;
  }

 private:
  [[nodiscard]] bool has_open_size() const {
    return std::ranges::any_of(report_.symbols, [](const SymbolInfo& symbol) {
      return symbol.origin == SymbolInfo::Origin::input && symbol.min.value != symbol.max.value;
    });
  }

  Row describe(const analysis::Listed& listed) {
    const ValueInfo value = report_.describer.value(listed);
    causes_.note(value);
    return value_row(value);
  }

  Rows signature_rows(const std::vector<analysis::Listed>& values) {
    Rows rows;
    for (const analysis::Listed& listed : values) rows.push_back(describe(listed));
    return with_series_folded(std::move(rows));
  }

  void write_signature() {
    sections({{"inputs", signature_rows(list_inputs(report_.study)), Style::plain},
              {"outputs", signature_rows(list_outputs(report_.study)), Style::plain}});
  }

  void write_values() {
    render::Layout layout;
    for (const analysis::Listed& listed : report_.values) {
      const Row row{name_of(report_.study, listed), "type"};
      layout.left_width = std::max(layout.left_width, left_width(row));
    }
    for (const analysis::Listed& listed : report_.values) {
      append_row(buffer_, "", describe(listed), layout);
      render::drain(buffer_, out_);
    }
    needs_blank_line_ = true;
  }

  void sections(const std::vector<Section>& aligned) {
    if (std::ranges::all_of(aligned, [](const Section& one) { return one.rows.empty(); })) return;
    if (std::exchange(needs_blank_line_, false)) buffer_ += '\n';
    append_sections(buffer_, aligned, options_.colour);
  }

  std::ostream& out_;
  const Analysis& analysis_;
  const RenderOptions& options_;
  render::Report report_;
  Causes causes_;
  std::string buffer_;
  bool needs_blank_line_ = false;
};

Row step_row(const TraceStep& step) {
  if (!step.node.name.empty()) return {step.size.formula, sentence(step.node, "")};
  const std::string part = step.axis ? fmt::format("axis {}", *step.axis) : "an element";
  return {step.size.formula, fmt::format("{} of {}", part, step.value)};
}

Rows value_rows(const std::vector<ValueInfo>& values) {
  Rows rows;
  for (const ValueInfo& value : values) rows.push_back(value_row(value));
  return rows;
}

std::vector<Section> value_sections(const Explanation& explanation) {
  const ValueInfo& value = *explanation.value;
  std::vector<Section> sections;
  if (!explanation.node.name.empty())
    sections.push_back({"from", {{sentence(explanation.node, "")}}});
  for (std::size_t axis = 0; axis < explanation.axes.size(); ++axis) {
    Rows rows;
    for (const TraceStep& step : explanation.axes[axis]) rows.push_back(step_row(step));
    if (rows.empty()) rows.push_back({"?"});
    sections.push_back({fmt::format("axis {}", axis), std::move(rows)});
  }
  Section& where = sections.emplace_back(Section{"where"});
  for (const SymbolInfo& symbol : explanation.symbols) where.rows.push_back(symbol_row(symbol));
  if (value.unknown && value.cases.empty()) {
    sections.push_back({"unknown", {{sentence(value.unknown->node, value.unknown->reason)}}});
  }
  return sections;
}

std::vector<Section> node_sections(const Explanation& explanation) {
  Rows needs = condition_rows(explanation.conditions);
  for (Row& row : condition_rows(explanation.on_contents)) {
    needs.push_back({std::move(row.left), row.right + " (depends on contents)"});
  }
  if (needs.empty()) needs.push_back({"no condition beyond those of earlier nodes"});
  Causes causes;
  for (const ValueInfo& output : explanation.outputs) causes.note(output);
  return {{"node", {{sentence(explanation.node, "")}}},
          {"reads", value_rows(explanation.inputs), Style::plain},
          {"gives", value_rows(explanation.outputs), Style::plain},
          {"needs", std::move(needs)},
          {"caution", condition_rows(explanation.cautions)},
          {"unknown", causes.rows(max_listed_causes)}};
}

Style style_of(Severity severity) {
  if (severity == Severity::error) return Style::red;
  return severity == Severity::warning ? Style::yellow : Style::bold;
}

}  // namespace

std::string type_text(const ValueInfo& value) {
  if (value.kind == ValueKind::unknown) return "?";
  const std::string dtype(value.dtype == DType::unknown ? "?" : dtype_name(value.dtype));
  std::string shapes = value.cases.empty() ? shape_text(value.shape) : "";
  for (const ShapeCase& one : value.cases) {
    shapes += shape_text(one.shape);
    if (&one != &value.cases.back()) shapes += " if " + one.when + " else ";
  }
  switch (value.kind) {
    case ValueKind::sequence:
      return fmt::format("sequence of {}{} {}",
                         value.length.known() ? value.length.formula + " x " : "", dtype, shapes);
    case ValueKind::optional: return fmt::format("optional {} {}", dtype, shapes);
    case ValueKind::map: return fmt::format("map from {} to {}", dtype, shapes);
    default: return dtype + " " + shapes;
  }
}

void write_text(std::ostream& out, const Analysis& analysis, const RenderOptions& options) {
  std::vector<Section> cost;
  if (options.listing == Listing::signature) cost = render::cost_sections(analysis);
  TextWriter(out, analysis, options).write(cost);
}

void write_text(std::ostream& out, const Explanation& explanation, const RenderOptions& options) {
  // A node without a name goes by its output's, so such a name asks about both.
  const bool is_node = !explanation.value || explanation.value->name == explanation.node.name;
  std::string text;
  if (explanation.value) {
    const Section heading{"value", {value_row(*explanation.value)}, Style::plain};
    render::append_sections(text, {&heading, 1}, options.colour);
    append_sections(text, value_sections(explanation), options.colour);
  }
  if (explanation.value && is_node) text += '\n';
  if (is_node) append_sections(text, node_sections(explanation), options.colour);
  out << text;
}

void write_text(std::ostream& out, std::span<const Diagnostic> diagnostics,
                const RenderOptions& options) {
  std::string text;
  for (const Diagnostic& one : diagnostics) {
    text += styled(render::severity_name(one.severity), style_of(one.severity), options.colour);
    if (!options.model.empty()) text += ": " + printable(options.model);
    text += ": " + printable(one.message) + "\n";
    if (!one.detail.empty()) text += "  " + printable(one.detail) + "\n";
  }
  out << text;
}

}  // namespace dimwise
