#include "render/use.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/state.hpp"
#include "conditions/advice.hpp"
#include "conditions/everyday.hpp"
#include "dimwise/core/checked.hpp"

namespace dimwise::render {
namespace {

constexpr std::size_t most_subjects = 6;
constexpr std::size_t most_use_rows = 8;
constexpr std::size_t longest_words = 100;

Row element_row(const ElementLimit& limit) {
  std::string part = limit.input;
  if (limit.axis) {
    part += '[';
    for (int axis = 0; axis < *limit.axis; ++axis) part += ":, ";
    part += limit.first.formula;
    if (limit.first.value && limit.count.value > 1) {
      part += fmt::format(":{}", *limit.first.value + *limit.count.value);
    } else if (limit.count.value != 1) {
      part += fmt::format(":{} + {}", limit.first.formula, limit.count.formula);
    }
    part += ']';
  }
  std::string words = "elements ";
  if (limit.is_nonzero) {
    words += "other than 0";
  } else if (limit.min.value <= 0 && limit.max.value && *limit.max.value < detail::int64_max) {
    words += fmt::format("below {}", *limit.max.value + 1);
  } else if (limit.max.known()) {
    words += fmt::format("from {} to {}", limit.min.formula, limit.max.formula);
  } else {
    words += "of at least " + limit.min.formula;
  }
  return {std::move(part), limit.when.empty() ? words : words + ", if " + limit.when};
}

/// Neighbours that say the same become one row.
Rows with_subjects_joined(const Rows& rows) {
  Rows joined;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last =
        std::find_if(first, rows.end(), [&](const Row& row) { return row.right != first->right; });
    std::vector<std::string> subjects;
    std::transform(first, last, std::back_inserter(subjects), [](auto& row) { return row.left; });
    joined.push_back({listed(subjects, most_subjects), first->right});
    first = last;
  }
  return joined;
}

void keep_first(Rows& rows) {
  if (rows.size() <= most_use_rows) return;
  const std::size_t more = rows.size() - most_use_rows + 1;
  rows.resize(most_use_rows - 1);
  rows.push_back({fmt::format("and {} more", more)});
}

/// The name that the shapes above have for it.
std::string name_in_text(const Analysis& analysis, const std::string& size) {
  const analysis::Study& study = analysis::State::of(analysis).study();
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    if (input.answers_to(size)) return study.symbol(input.id).name;
  }
  return size;
}

}  // namespace

Rows use_rows(const Analysis& analysis, Report& report) {
  const analysis::Study& study = report.study;
  if (study.fails()) return {};
  Rows sizes;
  std::set<sym::SymbolId> limited;
  for (const analysis::Advice& one : advice_on(study, everyday_clauses(study))) {
    limited.insert(one.sizes.begin(), one.sizes.end());
    const bool is_long = one.subject.size() + one.words.size() > longest_words;
    sizes.push_back(is_long ? Row{"the sizes", "as below"} : Row{one.subject, one.words});
  }
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  Rows elements;
  for (const ElementLimit& limit : report.describer.element_limits()) {
    elements.push_back(element_row(limit));
  }
  if (sizes.empty() && elements.empty()) return {};
  Rows free;
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    if (limited.contains(input.id) || study.is_given(input)) continue;
    if (study.symbol(input.id).range.is_point()) continue;
    free.push_back(
        {study.symbol(input.id).name, analysis.complete() ? "any size" : "no known limit"});
  }
  Rows rows;
  for (const Rows* part : {&sizes, &free, &elements}) {
    Rows joined = with_subjects_joined(*part);
    keep_first(joined);
    rows.insert(rows.end(), joined.begin(), joined.end());
  }
  return rows;
}

Rows name_rows(const analysis::Study& study) {
  Rows rows;
  for (const auto& [name, members] : study.options().ties) {
    std::string text = members[0];
    if (members.size() == 2) text += fmt::format(" and {}, taken for equal", members[1]);
    if (members.size() > 2)
      text += fmt::format(" and {} more, taken for equal", members.size() - 1);
    rows.push_back({name, std::move(text)});
  }
  keep_first(rows);
  return rows;
}

Rows sample_rows(const Analysis& analysis) {
  const Samples samples = analysis.samples();
  if (samples.along.empty()) return {};
  const std::string along = name_in_text(analysis, samples.along);
  if (samples.independent != true) {
    const std::string_view verdict =
        samples.independent ? "affect each other" : "not proved independent";
    return {{fmt::format("{} along {}", verdict, along),
             analysis::sentence(samples.node, samples.why)}};
  }
  std::map<int, std::vector<std::string>> by_axis;
  for (const auto& [output, axis] : samples.output_axes) by_axis[axis].push_back(output);
  std::vector<std::string> parts;
  for (const auto& [axis, outputs] : by_axis) {
    const bool is_all = by_axis.size() == 1 && outputs.size() > 1;
    parts.push_back(fmt::format("axis {} of {}", axis,
                                is_all ? "the outputs that have it" : listed(outputs, 3)));
  }
  return {{"independent along " + along, fmt::format("{}", fmt::join(parts, "; "))}};
}

}  // namespace dimwise::render
