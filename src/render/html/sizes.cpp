#include "render/html/sizes.hpp"

#include <fmt/core.h>

#include "conditions/everyday.hpp"
#include "render/sections.hpp"

namespace dimwise::render {
namespace {

std::string members_text(const sym::SizeSet& sizes) {
  // Three members show an even step, and an uneven one takes its first gap too.
  const bool is_even = sizes.runs().size() == 1 || sizes.congruence().modulus == sizes.period();
  const int shown = is_even ? 3 : std::min(static_cast<int>(sizes.runs().size()), 32) + 6;
  const sym::Interval hull = sizes.hull();
  std::string text = std::to_string(hull.low);
  std::int64_t size = hull.low;
  for (int count = 1; size < hull.high; ++count) {
    size = sizes.at_or_above(size + 1).value_or(hull.high);
    if (count >= shown && size < hull.high) {
      return text + ", …" + (hull.has_high() ? fmt::format(", {}", hull.high) : "");
    }
    text += fmt::format(", {}", size);
  }
  return text;
}

}  // namespace

std::vector<SizeRow> size_rows(const analysis::Study& study) {
  constexpr std::size_t most_axes = 4;
  if (study.fails()) return {};
  const analysis::Study::Session session(study);
  const std::vector<analysis::Clause> everyday = everyday_clauses(study);
  const sym::FactScope scope;
  learn_all(everyday);
  std::vector<SizeRow> rows;
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    std::vector<std::string> axes;
    axes.reserve(input.axes.size());
    for (const auto& [value, axis] : input.axes) {
      axes.push_back(fmt::format("{}[{}]", study.model().values[value].name, axis));
    }
    const sym::SizeSet* const sizes = sym::allowed_sizes(input.id);
    std::string members = "?";
    if (sizes != nullptr && !sizes->empty()) {
      const bool is_one = sizes->hull().is_point();
      members = is_one ? std::to_string(sizes->hull().low) : members_text(*sizes);
    }
    rows.push_back({study.symbol(input.id).name, std::move(members), listed(axes, most_axes)});
  }
  return rows;
}

}  // namespace dimwise::render
