#include "render/sections.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "render/use.hpp"

namespace dimwise {
namespace render {
namespace {

using analysis::sentence;

constexpr std::size_t max_listed_bounds = 4;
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

Rows where_rows(const Report& report) {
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

Rows assumption_rows(const analysis::Describer::Assumptions& assumed, bool is_verbose) {
  Rows rows;
  if (!assumed.ranges.empty()) rows.push_back({bounds_text(assumed.ranges)});
  if (!assumed.shared_names.empty()) {
    rows.push_back(
        {"axes of one name are equal: " + listed(assumed.shared_names, max_listed_names)});
  }
  for (const std::string& given : assumed.given) rows.push_back({given});
  if (!is_verbose) return rows;
  const std::vector<std::string> bounds = with_bounds_shared(assumed.exactness);
  for (std::size_t i = 0; i < std::min(bounds.size(), max_listed_bounds); ++i) {
    rows.push_back({bounds[i], i == 0 ? "so that the model's arithmetic on sizes is exact" : ""});
  }
  if (bounds.size() > max_listed_bounds) {
    rows.push_back({fmt::format("and {} more such bounds", bounds.size() - max_listed_bounds)});
  }
  return rows;
}

/// "n >= 7" and "n <= 54" become "7 <= n <= 54".
std::optional<std::string> as_range(const std::string& low, const std::string& high) {
  const std::string name = low.substr(0, low.find(' '));
  const bool are_bounds = low.starts_with(name + " >= ") && high.starts_with(name + " <= ") &&
                          std::ranges::count(low + high, ' ') == 4;
  if (!are_bounds) return std::nullopt;
  return fmt::format("{} <= {}", low.substr(low.rfind(' ') + 1), high);
}

bool has_open_size(const Report& report) {
  return std::ranges::any_of(report.symbols, [](const SymbolInfo& symbol) {
    return symbol.origin == SymbolInfo::Origin::input && symbol.min.value != symbol.max.value;
  });
}

}  // namespace

Row value_row(const ValueInfo& value) {
  std::string type = type_text(value);
  if (value.has_default) type += "  (has a default)";
  if (value.is_declared) type += "  (as declared, not derived)";
  return {value.name, std::move(type)};
}

std::string listed(const std::vector<std::string>& items, std::size_t limit) {
  if (items.size() <= limit) return fmt::format("{}", fmt::join(items, ", "));
  return fmt::format("{} and {} more", fmt::join(std::span(items).first(limit - 1), ", "),
                     items.size() - limit + 1);
}

std::string bounds_text(const std::vector<std::string>& claims) {
  return fmt::format("{}", fmt::join(with_bounds_shared(claims), "; "));
}

Rows condition_rows(const std::vector<Condition>& conditions) {
  Rows rows;
  for (const Condition& one : conditions) {
    std::string why =
        sentence(one.node, one.why) + (one.from_kernel ? " (ONNX Runtime's kernel)" : "");
    if (const auto both = rows.empty() ? std::nullopt : as_range(rows.back().left, one.holds)) {
      rows.back().left = *both;
      rows.back().more.push_back(std::move(why));
    } else {
      rows.push_back({one.holds, std::move(why)});
    }
    if (!one.cause.empty()) rows.back().more.push_back(one.cause);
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

void Causes::note(const ValueInfo& value) {
  if (!value.unknown || !value.cases.empty()) return;
  std::string cause = sentence(value.unknown->node, value.unknown->reason);
  const auto [entry, is_new] = places_.try_emplace(cause, causes_.size());
  if (is_new) causes_.push_back({std::move(cause), value.name, 0});
  ++causes_[entry->second].count;
}

Rows Causes::rows(std::size_t limit) const {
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

std::vector<Section> signature_sections(Report& report, Causes& causes) {
  const auto section = [&](const char* label, const std::vector<analysis::Listed>& values) {
    Rows rows;
    for (const ValueInfo& value : report.describer.values(values)) {
      causes.note(value);
      rows.push_back(value_row(value));
    }
    return Section{label, with_series_folded(std::move(rows)), Style::plain};
  };
  return {section("inputs", list_inputs(report.study)),
          section("outputs", list_outputs(report.study))};
}

Remarks::Remarks(const Analysis& analysis, Report& report, Rows causes, bool is_verbose)
    : use{"use", use_rows(analysis, report), Style::plain},
      needs{"needs", condition_rows(report.conditions)},
      cautions{"caution", condition_rows(report.cautions)},
      where{"where", where_rows(report)},
      unknown{"unknown", std::move(causes)},
      assumes{"assumes", assumption_rows(report.describer.assumptions(), is_verbose)},
      names{"names", name_rows(report.study)} {
  if (!analysis.ok()) return;
  if (const auto cause = analysis.incomplete()) {
    const std::string why = sentence(cause->node, cause->reason);
    const bool is_caution = std::ranges::count(cautions.rows, why, &Row::right) != 0;
    needs.rows.push_back({needs.rows.empty() ? "nothing that is known" : "and perhaps more",
                          "not complete: " + (is_caution ? "see the caution" : why)});
  } else if (needs.rows.empty() && has_open_size(report)) {
    needs.rows.push_back({"nothing: every size runs"});
  }
  const infer::Releases releases = report.study.inference().releases;
  if (releases.bits != infer::releases_of(report.study.options().runtime).bits) {
    assumes.rows.push_back({infer::describe(releases), "the file is too new for earlier releases"});
  }
}

}  // namespace render

std::string type_text(const ValueInfo& value) {
  if (value.kind == ValueKind::unknown) return "?";
  const std::string dtype(value.dtype == DType::unknown ? "?" : dtype_name(value.dtype));
  std::string shapes = value.cases.empty() ? render::shape_text(value.shape) : "";
  for (const ShapeCase& one : value.cases) {
    shapes += render::shape_text(one.shape);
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

}  // namespace dimwise
