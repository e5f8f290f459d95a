#include "analysis/state.hpp"

#include <fmt/ranges.h>

#include <utility>

#include "analysis/options.hpp"
#include "conditions/batch.hpp"
#include "conditions/flags.hpp"
#include "cost/limit.hpp"
#include "policy/vet.hpp"

namespace dimwise::analysis {

State::State(std::shared_ptr<const graph::Model> model, const AnalysisOptions& options,
             std::shared_ptr<const onnx::Contents> contents,
             std::vector<PolicyViolation> violations)
    : contents_(std::move(contents)),
      given_(options),
      naming_(std::make_shared<Naming>(std::move(model), options)) {
  given_.policy.reset();
  given_.on_scan_progress = nullptr;
  if (options.skip_absent_names) absent_names_ = drop_absent_names(given_, *naming_);
  make_study();
  naming_->offer(study_);
  reach_verdict();
  if (options.policy)
    violations = find_violations(study_, options, [this]() -> const Samples& { return samples(); });
  add_violations(std::move(violations), verdict_);
}

State::State(const State& other, infer::Options options, bool keeps_limits)
    : contents_(other.contents_),
      naming_(other.naming_),
      study_(std::make_shared<const Study>(naming_->model(), std::move(options))) {
  // It is as meant already.
  given_.tie_axes = true;
  if (keeps_limits) {
    given_.strict = other.given_.strict;
    given_.max_memory = other.given_.max_memory;
  }
  reach_verdict();
  if (keeps_limits) add_violations(other.verdict_.policy_violations, verdict_);
}

void State::make_study() {
  const auto study_with = [this](Tying tying) {
    return std::make_shared<const Study>(naming_->model(), resolve(given_, *naming_, tying));
  };
  try {
    study_ = study_with(given_.tie_axes ? Tying::all : Tying::none);
  } catch (const Error& error) {
    // This fails too, and lists the short names.
    if (std::string_view(error.code()) == "unknown-symbol" && !ties_of(naming_->groups()).empty())
      study_with(Tying::all);
    throw;
  }
}

void State::reach_verdict() {
  verdict_ = judge(*study_, given_.strict, [this] { return general(); });
  if (!given_.max_memory) return;
  const bool is_total = study_->options().runtime == Runtime::onnx;
  hold_to_memory(study_, *given_.max_memory, is_total ? Limited::total : Limited::session,
                 given_.strict, verdict_);
}

Analysis State::analyze(graph::Model model, const AnalysisOptions& options,
                        std::shared_ptr<const onnx::Contents> contents,
                        std::vector<PolicyViolation> violations) {
  return Analysis(
      std::make_shared<const State>(std::make_shared<const graph::Model>(std::move(model)), options,
                                    std::move(contents), std::move(violations)));
}

Analysis State::analyze_again(const AnalysisOptions& options) const {
  if (options.policy) {
    throw Error("usage", "a policy may read the weights, so analyse the model's file with it");
  }
  return Analysis(std::make_shared<const State>(naming_->model(), options, contents_,
                                                std::vector<PolicyViolation>()));
}

const std::shared_ptr<const Study>& State::general() const {
  const infer::Options& options = study_->options();
  if (options.dims.empty() && options.input_shapes.empty()) return study_;
  std::call_once(general_made_, [this] {
    infer::Options wider = without_sizes(*study_);
    general_ = naming_->are_bare(wider) ? naming_->bare() : study_->redo(std::move(wider));
  });
  return general_;
}

std::shared_ptr<const State> State::read_as_meant() const {
  if (given_.tie_axes || ties_of(naming_->groups()).empty()) return nullptr;
  const auto read = [this](Tying tying) -> std::shared_ptr<State> {
    try {
      return std::make_shared<State>(*this, resolve(given_, *naming_, tying), true);
    } catch (const Error&) {
      // The options give two sizes to one tie.
      return nullptr;
    }
  };
  std::shared_ptr<State> tied = read(Tying::all);
  if (tied && tied->verdict_.ok == verdict_.ok) return tied;
  std::shared_ptr<State> apart = read(Tying::only_renaming);
  if (!apart || apart->verdict_.ok != verdict_.ok) return nullptr;
  if (tied && tied->verdict_.ok) {
    apart->verdict_.diagnostics.push_back(
        {Severity::note,
         "axes-untied",
         {},
         fmt::format("with {}, axes that are meant to be equal are taken for equal, and it passes",
                     given_.option_names.tie_axes),
         {}});
  }
  return apart;
}

const std::shared_ptr<const State>& State::as_meant() const {
  std::call_once(meant_made_, [this] { meant_ = read_as_meant(); });
  return meant_;
}

const Samples& State::samples() const {
  std::call_once(samples_made_, [this] { samples_ = samples_of(general(), naming_->groups()); });
  return samples_;
}

const std::vector<State::Case>& State::cases() const {
  std::call_once(cases_made_, [this] {
    std::vector<Case> cases;
    for (const FlagChoice& choice : flag_choices(*study_)) {
      infer::Options options = study_->options();
      options.keep_calls = false;
      options.is_redone = true;
      std::vector<std::string> parts;
      for (std::size_t flag = 0; flag < choice.size(); ++flag) {
        assume_flag(*study_, flag, choice[flag], options);
        parts.push_back(flag_text(*study_, flag, choice[flag]));
      }
      cases.push_back({fmt::format("{}", fmt::join(parts, " and ")),
                       Analysis(std::make_shared<const State>(*this, std::move(options), false))});
    }
    cases_ = std::move(cases);
  });
  return cases_;
}

Question State::question(const Sizes& sizes) const {
  Sizes spelt_out;
  for (const auto& [name, size] : sizes) {
    const SizeGroup* const group =
        study_->find_symbol(name) == nullptr ? naming_->group_named(name) : nullptr;
    if (group == nullptr) {
      spelt_out[name] = size;
      continue;
    }
    for (const std::string& member : group->members) spelt_out.emplace(member, size);
  }
  return {general(), study_->options(), spelt_out};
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

}  // namespace dimwise::analysis
