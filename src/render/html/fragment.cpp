// An analysis as a table within someone else's page. Notebooks drop style sheets from output that
// they do not trust, so the styles are inline.
#include <algorithm>
#include <ostream>

#include "dimwise/model/render.hpp"
#include "render/html/markup.hpp"
#include "render/overview.hpp"

namespace dimwise {
namespace {

using render::Markup;
using render::Row;
using render::Section;

constexpr std::size_t most_rows = 24;
constexpr std::string_view cell = "text-align:left;vertical-align:top;padding:2px 16px 2px 0;";
// MathJax would otherwise typeset whatever lies between two dollar signs in names.
constexpr std::string_view no_math = "tex2jax_ignore mathjax_ignore";

void add_row(Markup& html, std::string_view label, const Row& row, bool is_remark) {
  html << R"(<tr style="background:none"><th style=")" << cell << R"(">)" << label << "</th><td";
  if (row.right.empty()) html << R"( colspan="2")";
  html << R"( style=")" << cell << R"(font-family:monospace">)" << row.left << "</td>";
  if (!row.right.empty()) {
    html << R"(<td style=")" << cell << (is_remark ? "opacity:.75" : "font-family:monospace")
         << R"(">)" << row.right;
    for (const std::string& line : row.more) html << "<br>" << line;
    html << "</td>";
  }
  html << "</tr>\n";
}

void add_omission(Markup& html, std::size_t count) {
  if (count <= most_rows) return;
  add_row(html, "", {"and " + std::to_string(count - most_rows) + " more"}, true);
}

void add_section(Markup& html, const Section& section) {
  for (std::size_t i = 0; i < std::min(section.rows.size(), most_rows); ++i) {
    add_row(html, i == 0 ? section.label : "", section.rows[i],
            section.right_style == render::Style::faint);
  }
  add_omission(html, section.rows.size());
}

void add_diagnostics(Markup& html, const std::vector<Diagnostic>& diagnostics) {
  for (std::size_t i = 0; i < std::min(diagnostics.size(), most_rows); ++i) {
    const Diagnostic& one = diagnostics[i];
    html << R"(<tr style="background:none"><th style=")" << cell
         << (one.severity == Severity::error ? "color:#e5484d" : "") << R"(">)"
         << render::severity_name(one.severity) << R"(</th><td colspan="2" style=")" << cell
         << R"(">)" << one.message;
    if (!one.detail.empty()) html << R"(<br><span style="opacity:.75">)" << one.detail << "</span>";
    html << "</td></tr>\n";
  }
  add_omission(html, diagnostics.size());
}

}  // namespace

void write_html_fragment(std::ostream& out, const Analysis& analysis) {
  Markup html;
  html << R"(<table class="dimwise )" << no_math
       << R"(" style="border-collapse:collapse;table-layout:auto;margin:0">)" << "\n";
  const Analysis meant = analysis.as_meant();
  add_diagnostics(html, render::in_reading_order(meant.diagnostics(), false));
  for (const std::vector<Section>& group : render::check_sections(meant)) {
    for (const Section& section : group) add_section(html, section);
  }
  html << "</table>\n";
  out << html.html();
}

}  // namespace dimwise
