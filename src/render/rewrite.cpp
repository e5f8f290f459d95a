// What a rewrite did and what it relies on, as text and as JSON.
#include "dimwise/model/rewrite.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "render/cost.hpp"
#include "render/json_parts.hpp"
#include "render/sections.hpp"

namespace dimwise {
namespace {

using render::grouped;
using render::JsonWriter;
using render::Rows;
using render::Section;

constexpr std::size_t most_operators = 7;

/// A row for each reason, with the commonest operators first.
Rows count_rows(std::vector<NodeCount> counts) {
  std::vector<std::string> kinds;
  std::ranges::stable_sort(counts, std::greater(), &NodeCount::count);
  for (const NodeCount& one : counts) {
    if (std::ranges::count(kinds, one.kind) == 0) kinds.push_back(one.kind);
  }
  Rows rows;
  for (const std::string& kind : kinds) {
    std::int64_t total = 0;
    std::vector<std::string> parts;
    for (const NodeCount& one : counts) {
      if (one.kind != kind) continue;
      total += one.count;
      parts.push_back(grouped(one.count) + " " + one.op);
    }
    const std::string_view noun = total == 1 ? "node" : "nodes";
    rows.push_back({fmt::format("{} {}", grouped(total), kind.empty() ? noun : kind),
                    render::listed(parts, most_operators)});
  }
  return rows;
}

/// "3 added, 1 dropped", or no row if every count is 0.
Rows tally_rows(std::initializer_list<std::pair<std::int64_t, std::string_view>> counts) {
  std::string text;
  for (const auto& [count, what] : counts) {
    if (count != 0) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", grouped(count), what);
  }
  return text.empty() ? Rows{} : Rows{{text}};
}

Rows node_rows(const RewriteSummary& summary) {
  if (summary.removed.empty() && summary.added.empty()) return {};
  return {{fmt::format("{} -> {}, of which {} -> {} compute sizes", grouped(summary.nodes_before),
                       grouped(summary.nodes_after), grouped(summary.shape_nodes_before),
                       grouped(summary.shape_nodes_after))}};
}

Rows pinned_rows(const Sizes& pinned) {
  std::string text;
  for (const auto& [name, size] : pinned) {
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", name, size);
  }
  return text.empty() ? Rows{} : Rows{{text}};
}

Rows dynamic_rows(const std::vector<std::string>& sizes) {
  constexpr std::size_t most_sizes = 12;
  return sizes.empty() ? Rows{} : Rows{{render::listed(sizes, most_sizes)}};
}

Rows assumption_rows(const RewriteSummary& summary) {
  Rows rows;
  if (!summary.assumptions.empty()) rows.push_back({render::bounds_text(summary.assumptions)});
  for (const auto& [input, elements] : summary.values) {
    rows.push_back({fmt::format("{} holds [{}]", input, fmt::join(elements, ", "))});
  }
  for (const auto& [input, shape] : summary.input_shapes) {
    rows.push_back({fmt::format("{} has the shape [{}]", input, fmt::join(shape, ", "))});
  }
  return rows;
}

Rows check_rows(const std::vector<std::string>& checks) {
  Rows rows;
  for (const std::string& what : checks) rows.push_back({what});
  return rows;
}

Rows signature_rows(const std::vector<ValueInfo>& values) {
  Rows rows;
  for (const ValueInfo& value : values) rows.push_back(render::value_row(value));
  return render::with_series_folded(std::move(rows));
}

render::Groups summary_sections(const RewriteSummary& summary) {
  if (!summary.changed) return {{{"result", {{"nothing changed"}}}}};
  return {{{"pinned", pinned_rows(summary.pinned)},
           {"dynamic", dynamic_rows(summary.dynamic)},
           {"nodes", node_rows(summary)}},
          {{"inputs", signature_rows(summary.inputs), render::Style::plain},
           {"outputs", signature_rows(summary.outputs), render::Style::plain}},
          {{"removed", count_rows(summary.removed)}, {"added", count_rows(summary.added)}},
          {{"inlined", tally_rows({{summary.branches_inlined,
                                    summary.branches_inlined == 1 ? "branch" : "branches"}})},
           {"weights", tally_rows({{summary.initializers_added, "added"},
                                   {summary.initializers_removed, "removed"}})},
           {"types", tally_rows({{summary.types_added, "added"},
                                 {summary.types_replaced, "replaced"},
                                 {summary.types_dropped, "dropped"}})}},
          {{"needs", render::condition_rows(summary.conditions)}},
          {{"assumes", assumption_rows(summary)}, {"checks", check_rows(summary.checks)}}};
}

void write_counts(JsonWriter& json, const std::vector<NodeCount>& counts) {
  json.array(counts, [&](const NodeCount& one) {
    json.object([&] {
      if (!one.kind.empty()) json.key("kind").text(one.kind);
      json.key("op").text(one.op);
      json.key("count").number(one.count);
    });
  });
}

void write_summary(JsonWriter& json, const RewriteSummary& summary) {
  json.key("changed").boolean(summary.changed);
  for (const auto& [key, count] : {std::pair{"nodes_before", summary.nodes_before},
                                   {"nodes_after", summary.nodes_after},
                                   {"shape_nodes_before", summary.shape_nodes_before},
                                   {"shape_nodes_after", summary.shape_nodes_after},
                                   {"branches_inlined", summary.branches_inlined},
                                   {"initializers_removed", summary.initializers_removed},
                                   {"initializers_added", summary.initializers_added},
                                   {"types_added", summary.types_added},
                                   {"types_replaced", summary.types_replaced},
                                   {"types_dropped", summary.types_dropped}}) {
    json.key(key).number(count);
  }
  write_counts(json.key("removed"), summary.removed);
  write_counts(json.key("added"), summary.added);
  write_sizes(json.key("pinned"), summary.pinned);
  json.key("dynamic").texts(summary.dynamic);
  for (const auto& [key, values] :
       {std::pair{"inputs", &summary.inputs}, {"outputs", &summary.outputs}}) {
    if (!values->empty()) write_values(json.key(key), *values);
  }
  write_conditions(json.key("conditions"), summary.conditions);
  json.key("assumptions").texts(summary.assumptions);
  json.key("checks").texts(summary.checks);
  json.key("input_values").object([&] {
    for (const auto& [input, elements] : summary.values) json.key(input).texts(elements);
  });
  json.key("input_shapes").object([&] {
    for (const auto& [input, shape] : summary.input_shapes) {
      json.key(input).array(shape, [&](std::int64_t size) { json.number(size); });
    }
  });
}

}  // namespace

void write_text(std::ostream& out, const RewriteSummary& summary, const RenderOptions& options) {
  std::string text;
  for (const std::vector<Section>& group : summary_sections(summary)) {
    append_sections(text, group, options.colour);
  }
  out << text;
}

void write_json(std::ostream& out, const Rewrite& rewrite, std::span<const Diagnostic> on_saving,
                const RenderOptions& options) {
  std::vector<Diagnostic> diagnostics = rewrite.diagnostics();
  diagnostics.insert(diagnostics.end(), on_saving.begin(), on_saving.end());
  JsonWriter json(out);
  json.object([&] {
    write_head(json, options, rewrite.ok() && rewrite.analysis().ok());
    json.key("complete").boolean(rewrite.analysis().complete());
    if (rewrite.ok()) write_summary(json, rewrite.summary());
    write_objections(json, rewrite.analysis());
    write_diagnostics(json, diagnostics);
  });
}

}  // namespace dimwise
