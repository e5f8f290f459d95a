// An analysis as one HTML page. All but the plots and the table of values reads without a script.
#include <algorithm>
#include <ostream>

#include "analysis/state.hpp"
#include "dimwise/model/render.hpp"
#include "render/cost.hpp"
#include "render/html/data.hpp"
#include "render/html/memory.hpp"
#include "render/html/sizes.hpp"
#include "render/overview.hpp"
#include "render/use.hpp"

namespace dimwise {
namespace {

using analysis::Profile;
using render::Markup;
using render::Row;
using render::Section;

constexpr char style_sheet[] =
#include "assets/page.css.inc"
    ;
constexpr char script[] =
#include "assets/common.js.inc"
#include "assets/plots.js.inc"
#include "assets/values.js.inc"
    ;

/// Longer lists go on behind a disclosure, which a browser does not lay out until it is opened.
constexpr std::size_t most_in_view = 12;

std::string counted(std::size_t count, std::string_view noun) {
  return render::grouped(static_cast<std::int64_t>(count)).append(" ").append(noun) +
         (count == 1 ? "" : "s");
}

bool is_violation(const Diagnostic& diagnostic) { return diagnostic.code.starts_with("policy-"); }

/// All that needs a session of some study other than the report's.
struct Gathered {
  explicit Gathered(const Analysis& analysis)
      : cost(render::cost_sections(analysis, true).front()),
        samples{"samples", render::sample_rows(analysis)},
        cases(render::case_sections(analysis)),
        sizes(render::size_rows(analysis::State::of(analysis).study_of_conditions())),
        profile(profile_of(analysis::Costing(analysis::State::of(analysis).shared_study()),
                           analysis.memory_fit())) {}

  Section cost;
  Section samples;
  std::vector<render::CaseSections> cases;
  std::vector<render::SizeRow> sizes;
  std::optional<Profile> profile;
};

class Page {
 public:
  Page(const Analysis& analysis, std::string_view model)
      : analysis_(analysis),
        title_(model.empty() ? "Model" : model),
        gathered_(analysis),
        report_(analysis, Listing::all_values) {}

  void write(std::ostream& out) {
    render::Causes causes;
    const std::string data = page_data(report_, gathered_.profile, analysis_.memory_fit(), causes);
    const render::Remarks remarks(analysis_, report_, causes.rows(report_.values.size()), true);
    add_diagnostics();
    add_signature(remarks);
    add_accepted_sizes(remarks);
    add_cases();
    add_cost();
    add_values(remarks);

    Markup head;
    add_head(head);
    add_banner(head);
    body_ << "</section>\n</main>\n" << R"(<script type="application/json" id="data">)";
    body_.add_json(data);
    body_ << "</script>\n"
          << R"(<script type="module">)" << script << "showReport();\n</script>\n</html>\n";
    out << head.html() << body_.html();
  }

 private:
  struct Heading {
    std::string_view id;
    std::string_view text;
  };

  void add_head(Markup& html) const {
    html << R"html(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>)html"
         << title_ << " · dimwise</title>\n<style>\n"
         << style_sheet << "</style>\n";
  }

  void add_banner(Markup& html) const {
    const graph::Model& model = report_.study.model();
    html << R"(<header><p class="brand">dimwise report</p><h1>)" << title_ << "</h1>\n"
         << R"(<p class="note">)" << counted(report_.study.graph().nodes.size(), "node");
    for (const graph::Opset& opset : model.opsets) {
      if (opset.domain.empty()) html << " · opset " << std::to_string(opset.version);
    }
    if (!model.producer.empty()) {
      html << " · made by " << model.producer << " " << model.producer_version;
    }
    html << "</p>\n";
    add_verdict(html);
    if (gathered_.profile) add_tiles(html, *gathered_.profile);
    html << "</header>\n" << R"(<nav aria-label="Sections">)";
    for (const Heading& heading : headings_) {
      html << R"(<a href="#)" << heading.id << R"(">)" << heading.text << "</a>";
    }
    html << "</nav>\n<main>\n";
  }

  [[nodiscard]] std::string_view failure_text() const {
    if (!report_.study.fails()) return "The model does not pass what was asked of it.";
    return gathered_.sizes.empty()
               ? "The model does not run, so there are no plots, and some shapes are missing."
               : "The model does not run at the given sizes, so there are no plots.";
  }

  void add_verdict(Markup& html) const {
    html << R"(<p id="verdict" class="callout )";
    if (!analysis_.ok()) {
      const auto errors =
          std::ranges::count(analysis_.diagnostics(), Severity::error, &Diagnostic::severity);
      html << R"(error"><b>)" << counted(static_cast<std::size_t>(errors), "error") << ".</b> "
           << failure_text();
    } else if (analysis_.complete()) {
      html << R"(good"><b>Complete.</b> Sizes that meet the conditions below run, given indices )"
              "that are in range.";
    } else {
      html << R"(warning"><b>No error, but not complete.</b> Derived shapes hold, and sizes )"
              "that break a condition fail; others may still fail.";
    }
    html << "</p>\n";
  }

  void begin(std::string_view id, std::string_view text) {
    if (!headings_.empty()) body_ << "</section>\n";
    headings_.push_back({id, text});
    body_ << R"(<section id=")" << id << R"("><h2>)" << text << "</h2>\n";
  }

  template <class Item, class Add>
  void add_list(std::string_view kind, const std::vector<Item>& items, const Add& add) {
    const bool is_long = items.size() > 2 * most_in_view;
    body_ << R"(<ul class=")" << kind << R"(">)" << "\n";
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (is_long && i == most_in_view) {
        body_ << "</ul><details><summary>"
              << render::grouped(static_cast<std::int64_t>(items.size() - i))
              << R"( more</summary><ul class=")" << kind << R"(">)";
      }
      add(items[i]);
    }
    body_ << "</ul>\n";
    if (is_long) body_ << "</details>\n";
  }

  void add_rows(std::string_view heading, const Section& section) {
    if (section.rows.empty()) return;
    if (!heading.empty()) body_ << "<h3>" << heading << "</h3>\n";
    add_list("rows", section.rows, [&](const Row& row) {
      body_ << "<li><code>" << row.left << "</code>";
      if (!row.right.empty() && section.right_style == render::Style::faint) {
        body_ << "<span>" << row.right;
        for (const std::string& line : row.more) body_ << "<br>" << line;
        body_ << "</span>";
      } else if (!row.right.empty()) {
        body_ << "<code>" << row.right << "</code>";
      }
      body_ << "</li>\n";
    });
  }

  void add_diagnostics(const std::vector<const Diagnostic*>& diagnostics) {
    add_list("diagnostics", diagnostics, [&](const Diagnostic* one) {
      const std::string_view severity = render::severity_name(one->severity);
      body_ << R"(<li class="callout )" << severity << R"("><b>)" << severity << "</b> <code>"
            << one->code << "</code><p>" << one->message << "</p>";
      if (!one->detail.empty()) body_ << R"(<p class="note">)" << one->detail << "</p>";
      body_ << "</li>\n";
    });
  }

  void add_diagnostics() {
    std::vector<const Diagnostic*> violations;
    std::vector<const Diagnostic*> others;
    for (const Diagnostic& one : analysis_.diagnostics()) {
      (is_violation(one) ? violations : others).push_back(&one);
    }
    std::ranges::stable_sort(others, std::greater(), &Diagnostic::severity);
    if (!others.empty()) {
      begin("diagnostics", "Diagnostics");
      add_diagnostics(others);
    }
    if (!violations.empty()) {
      begin("violations", "Policy violations");
      add_diagnostics(violations);
    }
  }

  void add_signature(const render::Remarks& remarks) {
    render::Causes noted_already;
    const std::vector<Section> sections = signature_sections(report_, noted_already);
    begin("signature", "Signature");
    add_rows("Inputs", sections[0]);
    if (gathered_.cases.empty()) add_rows("Outputs", sections[1]);
    add_rows("Use", remarks.use);
    add_rows("Samples of a batch", gathered_.samples);
    add_rows("Names in the file", remarks.names);
  }

  void add_cases() {
    if (!gathered_.cases.empty()) begin("cases", "Cases");
    for (const render::CaseSections& one : gathered_.cases) {
      add_rows("When " + one.when + ": outputs", one.outputs);
      for (const std::vector<Section>& group : one.remarks) {
        for (const Section& section : group)
          add_rows("When " + one.when + ": " + section.label, section);
      }
    }
  }

  void add_accepted_sizes(const render::Remarks& remarks) {
    begin("sizes", "Accepted sizes");
    if (!gathered_.sizes.empty()) {
      body_ << R"(<p class="note">The everyday sizes of each axis, taken alone. The conditions )"
               "may let others run too.</p>\n";
      add_list("rows", gathered_.sizes, [&](const render::SizeRow& row) {
        body_ << "<li><code>" << row.symbol << R"(</code><span><code class="members">)" << row.sizes
              << "</code> on " << row.axes << "</span></li>\n";
      });
    } else if (report_.study.fails()) {
      body_ << R"(<p class="note">None: see the diagnostics.</p>)" << "\n";
    } else {
      body_ << R"(<p class="note">No input has a dynamic size.</p>)" << "\n";
    }
    add_rows("Conditions: other sizes cannot run", remarks.needs);
    add_rows("Cautions: past these, a run may fail, depending on contents", remarks.cautions);
    add_rows("Assumptions", remarks.assumes);
  }

  void add_cost() {
    begin("cost", "Cost");
    add_rows("", gathered_.cost);
    const std::optional<Profile>& profile = gathered_.profile;
    if (!profile) {
      if (report_.study.fails()) return;
      body_ << R"(<p class="callout warning">There are no plots, since no sizes were found that )"
               "meet every condition and caution. Give sizes that do.</p>\n";
      return;
    }
    begin("memory", "Live memory");
    add_live_memory(body_, *profile);
    begin("growth", "Peak by size");
    add_curves(body_, *profile, analysis_.complete(), analysis_.memory_fit().has_value());
    begin("nodes", "Costliest nodes");
    add_costliest_nodes(body_, report_.study, *profile);
  }

  void add_values(const render::Remarks& remarks) {
    begin("values", "Values");
    add_rows("Other names in formulas", remarks.where);
    add_rows("Unknown shapes", remarks.unknown);
    body_ << R"(<p class="note"><code>?</code> is an unknown size, and <code>[...]</code> an )"
             "unknown rank.";
    if (gathered_.profile) {
      body_ << " Bytes are left blank unless they are exactly known";
      add_sizes(body_, *gathered_.profile);
      body_ << ".";
    }
    body_ << R"html(</p>
<noscript><p class="callout warning">The plots and the values need JavaScript.</p></noscript>
<div class="search">
<input type="search" id="search" aria-label="Search the values" aria-keyshortcuts="/"
       placeholder="Search by name, shape or operator ( / )" autocomplete="off" spellcheck="false">
<span id="count" role="status"></span>
</div>
<table id="table">
<thead><tr><th>Name</th><th>Type and shape</th><th>From</th>
<th aria-sort="none"><button id="sort" title="Largest first">Bytes</button></th></tr></thead>
<tbody></tbody>
</table>
<button id="more" hidden>Show more</button>
)html";
  }

  const Analysis& analysis_;
  std::string_view title_;
  Gathered gathered_;
  render::Report report_;
  std::vector<Heading> headings_;
  Markup body_;
};

}  // namespace

void write_html(std::ostream& out, const Analysis& analysis, std::string_view model) {
  const Analysis meant = analysis.as_meant();
  Page(meant, model).write(out);
}

}  // namespace dimwise
