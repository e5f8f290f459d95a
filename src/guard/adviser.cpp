#include "guard/adviser.hpp"

#include <fmt/core.h>

#include "conditions/question.hpp"
#include "dimwise/core/error.hpp"

namespace dimwise::analysis {
namespace {

/// A search can start outside an assumption, but not outside a size's range.
std::shared_ptr<const Study> with_ranges_assumed(const std::shared_ptr<const Study>& study) {
  infer::Options options = study->options();
  for (const infer::InputSymbol& input : study->inference().input_symbols) {
    const sym::Symbol& symbol = study->symbol(input.id);
    const sym::Interval range = symbol.range;
    if (!study->is_given(input) || range.is_point()) continue;
    std::erase_if(options.dims, [&](const auto& dim) {
      return dim.name == symbol.name || input.answers_to(dim.name);
    });
    options.dims.push_back({symbol.name, {0, sym::Interval::no_high}});
    options.assumptions.push_back(fmt::format("{} >= {}", symbol.name, range.low));
    if (range.has_high())
      options.assumptions.push_back(fmt::format("{} <= {}", symbol.name, range.high));
  }
  const bool is_same = options.assumptions.size() == study->options().assumptions.size();
  return is_same ? study : study->redo(std::move(options));
}

}  // namespace

Nearest Adviser::nearest(Sizes sizes) const {
  std::call_once(general_made_, [this] { general_ = with_ranges_assumed(study_); });
  std::erase_if(sizes, [this](const auto& one) {
    const infer::InputSymbol* const input = general_->find_symbol(one.first);
    return input == nullptr || general_->symbol(input->id).range.is_point();
  });
  try {
    return Question(general_, {}, sizes).suggestion();
  } catch (const Error&) {
    // No analysis takes sizes such as these.
    return {};
  }
}

}  // namespace dimwise::analysis
