// An analysis as text for people.
#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <utility>

#include "cost/costing.hpp"
#include "dimwise/model/render.hpp"
#include "platform/output_file.hpp"
#include "render/overview.hpp"
#include "render/report.hpp"
#include "render/sections.hpp"

namespace dimwise {
namespace {

using analysis::sentence;
using render::Causes;
using render::condition_rows;
using render::Row;
using render::Rows;
using render::Section;
using render::Style;
using render::symbol_row;
using render::value_row;

void write_values(std::ostream& out, const Analysis& analysis, const RenderOptions& options) {
  render::Report report(analysis, Listing::all_values);
  render::Layout layout;
  for (const analysis::Listed& listed : report.values) {
    const Row row{name_of(report.study, listed), "type"};
    layout.left_width = std::max(layout.left_width, left_width(row));
  }
  Causes causes;
  std::string buffer;
  for (const analysis::Listed& listed : report.values) {
    const ValueInfo value = report.describer.value(listed);
    causes.note(value);
    append_row(buffer, "", value_row(value), layout);
    render::drain(buffer, out);
  }
  std::string remarks;
  const render::Remarks found(analysis, report, causes.rows(report.values.size()), options.verbose);
  const render::Groups groups{{found.use},     {found.needs, found.cautions},
                              {found.where},   {found.unknown},
                              {found.assumes}, {found.names}};
  for (const std::vector<Section>& group : groups) append_sections(remarks, group, options.colour);
  out << buffer << (remarks.empty() ? "" : "\n") << remarks;
}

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
          {"unknown", causes.rows()}};
}

Style style_of(Severity severity) {
  if (severity == Severity::error) return Style::red;
  return severity == Severity::warning ? Style::yellow : Style::bold;
}

}  // namespace

void save_text(const std::string& path, std::string_view text) { platform::write_file(path, text); }

std::string bytes_text(std::int64_t bytes) { return analysis::bytes_text(bytes); }

void write_text(std::ostream& out, const Analysis& analysis, const RenderOptions& options) {
  const Analysis meant = analysis.as_meant();
  if (options.listing == Listing::all_values) return write_values(out, meant, options);
  std::string text;
  for (const std::vector<Section>& group : render::check_sections(meant, options.verbose)) {
    append_sections(text, group, options.colour);
  }
  out << text;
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
  for (const Diagnostic& one : render::in_reading_order(diagnostics, options.verbose)) {
    text += styled(render::severity_name(one.severity), style_of(one.severity), options.colour);
    if (!options.model.empty()) text += ": " + printable(options.model);
    text += ": " + printable(one.message) + "\n";
    if (!one.detail.empty()) text += "  " + printable(one.detail) + "\n";
  }
  out << text;
}

}  // namespace dimwise
