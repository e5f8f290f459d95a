#include "render/overview.hpp"
#include "render/use.hpp"

#include <algorithm>
#include <utility>

#include "analysis/state.hpp"
#include "render/cost.hpp"

namespace dimwise::render {
namespace {

using analysis::State;

struct Overview {
  Section inputs;
  CaseSections body;
  Groups closing;
};

/// A row if the given sizes run, but only by accident.
Rows accident_rows(const Analysis& analysis) {
  const State& state = State::of(analysis);
  if (state.study().fails() || state.verdict().stated_by || state.general() == state.shared_study())
    return {};
  std::string text = accident_text(state.question({}));
  return text.empty() ? Rows{} : Rows{{std::move(text)}};
}

Overview overview_of(const Analysis& analysis, bool is_verbose) {
  const Rows accident = accident_rows(analysis);
  const Section samples{"samples", sample_rows(analysis)};
  Report report(analysis, Listing::signature);
  Causes causes;
  const std::vector<Section> signature = signature_sections(report, causes);
  Remarks remarks(analysis, report, causes.rows(), is_verbose);
  remarks.use.rows.insert(remarks.use.rows.begin(), accident.begin(), accident.end());
  return {signature[0],
          {"",
           signature[1],
           {{remarks.use}, {remarks.needs, remarks.cautions}, {remarks.where}, {remarks.unknown}}},
          {{samples}, {remarks.assumes}, {remarks.names}}};
}

std::vector<Section*> sections_of(CaseSections& one) {
  std::vector<Section*> all{&one.outputs};
  for (std::vector<Section>& group : one.remarks) {
    for (Section& section : group) all.push_back(&section);
  }
  return all;
}

/// Moves the rows that all the cases have out of them. A case that fails has no such sections.
CaseSections take_common_rows(std::vector<CaseSections>& cases) {
  std::vector<std::vector<Section*>> own;
  own.reserve(cases.size());
  for (CaseSections& one : cases) own.push_back(sections_of(one));
  const auto is_like_first = [&](const auto& one) { return one.size() == own[0].size(); };
  if (!std::ranges::all_of(own, is_like_first)) return {};
  CaseSections common = cases[0];
  const std::vector<Section*> shared = sections_of(common);
  for (std::size_t i = 0; i < shared.size(); ++i) {
    const auto is_in = [](const Section* section) {
      return [section](const Row& row) { return std::ranges::count(section->rows, row) != 0; };
    };
    for (const auto& one : own) std::erase_if(shared[i]->rows, std::not_fn(is_in(one[i])));
    for (const auto& one : own) std::erase_if(one[i]->rows, is_in(shared[i]));
  }
  return common;
}

void append(Groups& groups, const Groups& more) {
  groups.insert(groups.end(), more.begin(), more.end());
}

}  // namespace

std::vector<CaseSections> case_sections(const Analysis& analysis) {
  std::vector<CaseSections> cases;
  for (const auto& [when, one] : State::of(analysis).cases()) {
    CaseSections& sections =
        cases.emplace_back(one.ok() ? overview_of(one, false).body : CaseSections{});
    sections.when = when;
    if (one.ok()) continue;
    const Diagnostic& error =
        *std::ranges::find(one.diagnostics(), Severity::error, &Diagnostic::severity);
    sections.remarks = {{{"fails", {{error.message, error.detail}}}}};
  }
  return cases;
}

Groups check_sections(const Analysis& analysis, bool is_verbose) {
  const std::vector<Section> cost = cost_sections(analysis, is_verbose);
  std::vector<CaseSections> cases = case_sections(analysis);
  Overview overview = overview_of(analysis, is_verbose);
  if (!cases.empty()) overview.body = take_common_rows(cases);
  Groups groups{{overview.inputs, overview.body.outputs}};
  append(groups, overview.body.remarks);
  const Section gap{"", {{""}}};
  for (const CaseSections& one : cases) {
    append(groups, {{gap, {"when", {{one.when}}}}, {one.outputs}});
    append(groups, one.remarks);
  }
  if (!cases.empty()) groups.push_back({gap});
  groups.push_back(cost);
  append(groups, overview.closing);
  return groups;
}

}  // namespace dimwise::render
