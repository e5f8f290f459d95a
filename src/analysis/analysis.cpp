#include "dimwise/model/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/custom_rule.hpp"
#include "analysis/explain.hpp"
#include "analysis/state.hpp"
#include "conditions/describer.hpp"
#include "conditions/question.hpp"
#include "cost/costing.hpp"
#include "cost/limit.hpp"
#include "graph/from_builder.hpp"
#include "guard/plan.hpp"
#include "onnx/outline.hpp"
#include "onnx/reader.hpp"
#include "policy/vet.hpp"
#include "symbolic/compile.hpp"

namespace dimwise {
namespace analysis {
namespace {

infer::Options inference_options(const AnalysisOptions& given) {
  infer::Options options;
  for (const auto& [name, range] : given.dims) {
    options.dims.push_back({name, {range.min, range.max.value_or(sym::Interval::no_high)}});
  }
  for (const auto& [input, dims] : given.input_shapes) {
    options.input_shapes.push_back({input, dims});
  }
  for (const auto& [input, elements] : given.values) options.values.push_back({input, elements});
  for (const CustomRule& rule : given.rules) options.rules.push_back(adapt(rule));
  options.assumptions = given.assumptions;
  options.freeze_initializers = given.freeze_initializers;
  options.use_stored_assumptions = given.use_stored_assumptions;
  options.keep_calls = given.list_bodies;
  options.runtime = given.runtime;
  options.names = given.option_names;
  return options;
}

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

State::State(graph::Model model, const AnalysisOptions& options,
             std::shared_ptr<const onnx::Contents> contents,
             std::vector<PolicyViolation> violations)
    : contents_(std::move(contents)),
      study_(std::make_shared<const Study>(std::make_shared<const graph::Model>(std::move(model)),
                                           inference_options(options))),
      verdict_(judge(*study_, options.strict, [this] { return general(); })) {
  if (options.max_memory) {
    const Limited limited = options.runtime == Runtime::onnx ? Limited::total : Limited::session;
    hold_to_memory(study_, *options.max_memory, limited, options.strict, verdict_);
  }
  if (options.policy) violations = find_violations(study_, options);
  add_violations(std::move(violations), verdict_);
}

Analysis State::analyze(graph::Model model, const AnalysisOptions& options,
                        std::shared_ptr<const onnx::Contents> contents,
                        std::vector<PolicyViolation> violations) {
  return Analysis(std::make_shared<const State>(std::move(model), options, std::move(contents),
                                                std::move(violations)));
}

const std::shared_ptr<const Study>& State::general() const {
  const infer::Options& options = study_->options();
  if (options.dims.empty() && options.input_shapes.empty()) return study_;
  std::call_once(general_made_, [this] { general_ = study_->redo(without_sizes(*study_)); });
  return general_;
}

std::optional<Listed> State::find_value(std::string_view name) const {
  std::call_once(index_made_, [this] {
    for (const auto& values : {list_values(*study_), list_outputs(*study_)}) {
      for (const Listed& listed : values) index_.emplace(name_of(*study_, listed), listed);
    }
  });
  const auto found = index_.find(std::string(name));
  return found == index_.end() ? std::nullopt : std::optional(found->second);
}

Listed State::value(std::string_view name) const {
  if (const auto listed = find_value(name)) return *listed;
  throw Error("unknown-name", fmt::format("the model has no value named '{}'", name));
}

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

bool Analysis::accepts(const Sizes& sizes) const { return runs(sizes) != Answer::no; }

Answer Analysis::runs(const Sizes& sizes) const {
  return analysis::Question(state_->general(), state_->study().options(), sizes).runs();
}

Nearest Analysis::nearest(const Sizes& sizes) const {
  return analysis::Question(state_->general(), state_->study().options(), sizes).nearest();
}

Cost Analysis::cost(const Sizes& sizes) const {
  if (sizes.empty()) return analysis::Costing(state_->shared_study()).cost();
  const analysis::Question question(state_->general(), state_->study().options(), sizes);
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
  plan_ = plan_guard(options.enforce_names ? study : with_axes_untied(*study));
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
