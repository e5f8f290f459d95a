#include "rewrite/reliance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "conditions/listing.hpp"
#include "conditions/question.hpp"

namespace dimwise::rewrite {
namespace {

using infer::StoredRecord;

void add_ranges(const analysis::Study& study, bool with_minimums, StoredRecord& record) {
  for (const infer::InputSymbol& input : study.inference().input_symbols) {
    const sym::Symbol& symbol = study.symbol(input.id);
    const sym::Interval range = symbol.range;
    if (range.is_point()) {
      record.claims.push_back({fmt::format("{} == {}", symbol.name, range.low)});
    } else if (study.is_given(input) || with_minimums) {
      record.claims.push_back({fmt::format("{} >= {}", symbol.name, range.low)});
      if (range.has_high())
        record.claims.push_back({fmt::format("{} <= {}", symbol.name, range.high)});
    }
  }
}

void add_options(const analysis::Study& study, StoredRecord& record) {
  const auto add_once = [](auto& entries, const auto& entry) {
    const auto is_same = [&](const auto& other) { return other.input == entry.input; };
    if (std::ranges::none_of(entries, is_same)) entries.push_back(entry);
  };
  for (const std::string& holds : study.options().assumptions) record.claims.push_back({holds});
  for (const auto& value : study.options().values) add_once(record.values, value);
  for (const auto& shape : study.options().input_shapes) add_once(record.shapes, shape);
}

}  // namespace

StoredRecord record_of(const analysis::Study& study, const Plan& plan) {
  const infer::Inference& inference = study.inference();
  StoredRecord record = inference.stored ? inference.stored->record : StoredRecord{};
  add_ranges(study, plan.how.trust_names, record);
  add_options(study, record);
  for (const Condition& condition : plan.lost_conditions) {
    record.claims.push_back(
        {condition.holds, true, analysis::sentence(condition.node, condition.why)});
  }
  std::erase_if(record.shapes, [&](const infer::Options::InputShape& shape) {
    return plan.states_input_shapes || analysis::declares_shape(study.model(), shape.input);
  });
  std::erase_if(record.values, [&](const infer::Options::InputValue& value) {
    return std::ranges::any_of(plan.edits.frozen_initializers, [&](graph::ValueId id) {
      return study.model().values[id].name == value.input;
    });
  });

  std::set<const infer::InputSymbol*> mentioned;
  infer::rename_sizes(record, [&](std::string_view name) {
    const infer::InputSymbol* input = study.find_symbol(name);
    if (input == nullptr) throw Error("unknown-symbol", fmt::format("'{}' is no input size", name));
    const std::string& own_name = study.symbol(input->id).name;
    const auto pinned = plan.summary.pinned.find(own_name);
    if (pinned != plan.summary.pinned.end()) return std::to_string(pinned->second);
    mentioned.insert(input);
    return own_name;
  });
  std::set<std::string> seen;
  std::erase_if(record.claims, [&](const auto& claim) { return !seen.insert(claim.holds).second; });

  record.sizes.clear();
  for (const infer::InputSymbol* input : mentioned) {
    // An input with a default may be frozen by a later rewrite, and is then an input no more.
    const auto [value, axis] = std::ranges::min(input->axes, {}, [&](const auto& one) {
      return study.model().values[one.input].initializer != graph::none;
    });
    record.sizes.push_back(
        {study.symbol(input->id).name, std::string(study.model().values[value].name), axis});
  }
  return record;
}

}  // namespace dimwise::rewrite
