#include "dimwise/model/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/explain.hpp"
#include "analysis/state.hpp"
#include "conditions/describer.hpp"
#include "conditions/question.hpp"
#include "cost/costing.hpp"
#include "graph/from_builder.hpp"
#include "guard/plan.hpp"
#include "onnx/outline.hpp"
#include "onnx/reader.hpp"
#include "symbolic/compile.hpp"

namespace dimwise {
namespace analysis {
namespace {

/// Each input size is read from the first input that has it and that no run leaves out, if any.
std::vector<sym::ProgramSymbol> symbol_sources(const Study& study) {
  const std::vector<graph::ValueId>& inputs = study.graph().inputs;
  std::vector<sym::ProgramSymbol> sources;
  for (const infer::InputSymbol& symbol : study.inference().input_symbols) {
    const auto [input, axis] = std::ranges::min(symbol.axes, {}, [&](const auto& one) {
      return study.model().values[one.input].initializer != graph::none;
    });
    const auto position = std::ranges::find(inputs, input) - inputs.begin();
    sources.push_back(
        {symbol.id, InputAxis{static_cast<std::size_t>(position), static_cast<std::size_t>(axis)}});
  }
  return sources;
}

/// The file stays open until the analysis is made, for a policy that reads weights.
Analysis analyze_model(onnx::ModelFile read, const AnalysisOptions& options) {
  return State::analyze(std::move(read.model), options, read.contents);
}

}  // namespace

}  // namespace analysis

using analysis::Describer;

Analysis::Analysis(std::shared_ptr<const analysis::State> state) noexcept
    : state_(std::move(state)) {}

bool Analysis::ok() const noexcept { return state_->verdict().ok; }
bool Analysis::complete() const noexcept { return !state_->verdict().incomplete; }
std::optional<UnknownCause> Analysis::incomplete() const { return state_->verdict().incomplete; }

const std::vector<Diagnostic>& Analysis::diagnostics() const noexcept {
  return state_->verdict().diagnostics;
}

const std::vector<PolicyViolation>& Analysis::policy_violations() const noexcept {
  return state_->verdict().policy_violations;
}

std::vector<ValueInfo> Analysis::inputs() const {
  return Describer(state_->study()).values(list_inputs(state_->study()));
}

std::vector<ValueInfo> Analysis::outputs() const {
  return Describer(state_->study()).values(list_outputs(state_->study()));
}

std::vector<ValueInfo> Analysis::values() const {
  return Describer(state_->study()).values(list_values(state_->study()));
}

std::optional<ValueInfo> Analysis::find_value(std::string_view name) const {
  const auto listed = state_->find_value(name);
  if (!listed) return std::nullopt;
  return Describer(state_->study()).value(*listed);
}

ValueInfo Analysis::value(std::string_view name) const {
  const analysis::Listed listed = state_->value(name);
  return Describer(state_->study()).value(listed);
}

std::vector<SymbolInfo> Analysis::symbols() const {
  return Describer(state_->study()).symbols(list_values(state_->study()));
}

std::vector<Condition> Analysis::conditions() const {
  const analysis::Study& study = state_->study_of_conditions();
  return Describer(study).conditions(study.conditions());
}

std::vector<Condition> Analysis::cautions() const {
  const analysis::Study& study = state_->study_of_conditions();
  return Describer(study).conditions(study.cautions());
}

std::vector<std::string> Analysis::assumptions() const {
  return Describer(state_->study()).assumptions().all();
}

std::vector<std::string> Analysis::everyday() const {
  return Describer(state_->study_of_conditions()).everyday();
}

std::vector<ElementLimit> Analysis::element_limits() const {
  return Describer(state_->study()).element_limits();
}

std::vector<FlagCase> Analysis::flag_cases() const {
  std::vector<FlagCase> cases;
  for (const auto& [when, one] : state_->cases()) {
    cases.push_back({when, one.ok(), one.complete(), one.outputs(), one.conditions(),
                     one.cautions(), one.element_limits()});
  }
  return cases;
}

std::map<std::string, std::vector<std::string>> Analysis::ties() const {
  std::map<std::string, std::vector<std::string>> ties;
  for (auto& [name, members] : ties_of(state_->naming().groups())) ties[name] = std::move(members);
  return ties;
}

Analysis Analysis::with(const AnalysisOptions& options) const {
  return state_->analyze_again(options);
}

Samples Analysis::samples() const { return state_->samples(); }

Analysis Analysis::as_meant() const {
  return state_->as_meant() ? Analysis(state_->as_meant()) : *this;
}

const std::vector<std::string>& Analysis::absent_names() const noexcept {
  return state_->absent_names();
}

bool Analysis::accepts(const Sizes& sizes) const { return runs(sizes) != Answer::no; }

Answer Analysis::runs(const Sizes& sizes) const { return state_->question(sizes).runs(); }

Nearest Analysis::nearest(const Sizes& sizes) const { return state_->question(sizes).nearest(); }

Nearest Analysis::suggestion(const Sizes& sizes) const {
  return state_->question(sizes).suggestion();
}

Cost Analysis::cost(const Sizes& sizes) const {
  if (sizes.empty()) return analysis::Costing(state_->shared_study()).cost();
  const analysis::Question question = state_->question(sizes);
  return analysis::Costing(analysis::redo_at(question.study(), question.sizes())).cost();
}

std::optional<MemoryFit> Analysis::memory_fit() const { return state_->verdict().memory_fit; }

Explanation Analysis::explain(std::string_view name) const {
  return analysis::explain(*state_, name);
}

ShapeProgram Analysis::shape_program(std::string_view value) const {
  const analysis::Study& study = state_->study();
  const infer::Value& tensor = *state_->value(value).value;
  if (tensor.kind != graph::TypeKind::tensor || !tensor.has_rank) {
    throw Error("unknown-rank", fmt::format("'{}' is not a tensor of known rank", value));
  }
  const analysis::Study::Session session(study);
  return sym::compile(*study.inference().algebra, tensor.shape, analysis::symbol_sources(study));
}

std::vector<std::string> Analysis::data_files() const {
  const onnx::Contents* const contents = state_->contents();
  if (contents == nullptr || contents->directory.empty()) return {};
  std::vector<std::string> paths;
  for (const std::string_view location : onnx::data_locations(contents->image.bytes())) {
    paths.push_back((location.starts_with('/') ? "" : contents->directory) + std::string(location));
  }
  return paths;
}

Guard::Guard(const Analysis& analysis, const GuardOptions& options) {
  const auto& study = analysis::State::of(analysis).shared_study();
  plan_ =
      plan_guard(options.enforce_names ? study : with_axes_untied(*study), options.refuse_cautions);
  if (plan_->refusal) throw Error("cannot-run", "the model cannot run: " + *plan_->refusal);
}

Analysis analyze(const std::string& path, const AnalysisOptions& options) {
  return analysis::analyze_model(onnx::read_file(path), options);
}

Analysis analyze_bytes(std::string bytes, const AnalysisOptions& options) {
  return analysis::analyze_model(onnx::read_bytes(std::move(bytes)), options);
}

Analysis analyze(const GraphBuilder& graph, const AnalysisOptions& options) {
  return analysis::State::analyze(graph::build_model(graph), options);
}

}  // namespace dimwise
