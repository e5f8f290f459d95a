#include "dimwise/model/rewrite.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "conditions/listing.hpp"
#include "onnx/outline.hpp"
#include "onnx/reader.hpp"
#include "onnx/saving.hpp"
#include "onnx/writer.hpp"
#include "rewrite/plan.hpp"
#include "rewrite/reliance.hpp"
#include "rewrite/renaming.hpp"

namespace dimwise {
namespace rewrite {
namespace {

bool is_error(const Diagnostic& diagnostic) { return diagnostic.severity == Severity::error; }

/// Shapes were derived from their defaults, so no run may replace those.
void freeze_defaults(const analysis::Study& study, graph::Edits& edits) {
  if (!study.options().freeze_initializers) return;
  for (const graph::ValueId id : study.graph().inputs) {
    const bool is_taken_as_constant = study.inference().values[id].constant != graph::none;
    if (study.model().values[id].initializer != graph::none && is_taken_as_constant) {
      edits.frozen_initializers.insert(id);
    }
  }
}

std::vector<Diagnostic> as_diagnostics(const std::vector<graph::Problem>& problems) {
  std::vector<Diagnostic> diagnostics;
  diagnostics.reserve(problems.size());
  for (const graph::Problem& problem : problems) {
    diagnostics.push_back({problem.severity, std::string(problem.code), {}, problem.message, {}});
  }
  return diagnostics;
}

}  // namespace

void Plan::note(const analysis::Study& study, graph::NodeId node, const char* code,
                std::string_view what) {
  const NodeRef named = analysis::node_at(study, {node});
  diagnostics.push_back({Severity::note, code, named, analysis::sentence(named, what), {}});
}

class Outcome {
 public:
  Outcome(onnx::ModelFile& read, const AnalysisOptions& options)
      : analysis_(analysis::State::analyze(std::move(read.model), options, read.contents)),
        diagnostics_(analysis_.diagnostics()) {}

  static Rewrite make(onnx::ModelFile read, AnalysisOptions options, const Planner& planner,
                      const RewriteOptions& how) {
    // A tie is a guess at what was meant, and no rewrite may rest on one.
    options.tie_axes = false;
    if (!how.renames.empty()) rename_sizes(how.renames, read.model, options);
    auto outcome = std::make_shared<Outcome>(read, options);
    if (how.tolerate_errors || outcome->analysis_.ok()) outcome->carry_out(planner, read, how);
    if (outcome->result_) outcome->secure(how.output);
    return Rewrite(std::move(outcome));
  }

 private:
  friend class dimwise::Rewrite;

  /// The caller may go on to overwrite the original, so the result must not need it.
  void secure(const std::optional<std::string>& output) {
    if (!output) return result_->hold_weights();
    for (Diagnostic& one : as_diagnostics(result_->save_and_rely_on(*output))) {
      diagnostics_.push_back(std::move(one));
    }
  }

  void carry_out(const Planner& planner, const onnx::ModelFile& read, const RewriteOptions& how) {
    const std::string_view original = read.contents->image.bytes();
    const analysis::State& state = analysis::State::of(analysis_);
    const analysis::Study& study = state.study();
    const analysis::Study::Session session(study);
    Plan plan;
    plan.original = &study.model();
    plan.how = how;
    plan.named_elsewhere = onnx::names_outside_graphs(original);
    planner(state, plan);
    diagnostics_.insert(diagnostics_.end(), plan.diagnostics.begin(), plan.diagnostics.end());
    if (std::ranges::any_of(plan.diagnostics, is_error)) return;

    const auto apply = [&] { return onnx::apply_edits(original, study.model(), plan.edits); };
    // Whether types alone change a byte shows only in writing them.
    std::optional<onnx::Edited> edited;
    if (plan.edits.graphs.empty()) edited = apply();
    plan.summary.changed = !edited || !edited->bytes.is(original);
    if (plan.summary.changed) {
      freeze_defaults(study, plan.edits);
      if (!store_reliance(study, plan)) return;
      if (!edited || !plan.edits.frozen_initializers.empty() || !plan.edits.metadata.empty()) {
        edited = apply();
      }
    }
    summary_ = std::move(plan.summary);
    count(study.model(), *edited);
    result_.emplace(std::move(edited->bytes), read.contents, read.file);
  }

  bool store_reliance(const analysis::Study& study, Plan& plan) {
    const auto& stored = study.inference().stored;
    try {
      const infer::StoredRecord record = record_of(study, plan);
      if (stored && !stored->is_usable) {
        if (record.empty()) return true;
        throw Error("bad-stored-assumptions", "the model already stores some that cannot be read");
      }
      if (stored || !record.empty()) {
        plan.edits.metadata[std::string(infer::stored_key)] =
            record.empty() ? std::nullopt : std::optional(infer::record_text(record));
      }
      list_reliance(record, plan);
      return true;
    } catch (const Error& error) {
      diagnostics_.push_back(
          {Severity::error,
           "unstorable-assumptions",
           {},
           fmt::format("what the result relies on cannot be stored in it: {}", error.what()),
           {}});
      return false;
    }
  }

  static void list_reliance(const infer::StoredRecord& record, Plan& plan) {
    const std::vector<Condition>& conditions = plan.lost_conditions;
    for (const infer::StoredRecord::Claim& claim : record.claims) {
      const auto fresh = std::ranges::find(conditions, claim.holds, &Condition::holds);
      if (fresh != conditions.end()) {
        plan.summary.conditions.push_back(*fresh);
      } else if (claim.is_condition) {
        plan.summary.conditions.push_back({claim.holds, {}, claim.why});
      } else {
        plan.summary.assumptions.push_back(claim.holds);
      }
    }
    for (const infer::Options::InputValue& value : record.values) {
      plan.summary.values[value.input] = value.elements;
    }
    for (const infer::Options::InputShape& shape : record.shapes) {
      plan.summary.input_shapes[shape.input] = shape.dims;
    }
  }

  void count(const graph::Model& model, const onnx::Edited& edited) {
    std::int64_t initializers = 0;
    for (const graph::Graph& graph : model.graphs) initializers += std::ssize(graph.initializers);
    summary_.nodes_before = std::ssize(model.nodes);
    summary_.nodes_after = summary_.changed ? edited.nodes : summary_.nodes_before;
    summary_.initializers_added = edited.initializers_added;
    summary_.initializers_removed =
        std::max<std::int64_t>(initializers + edited.initializers_added - edited.initializers, 0);
    summary_.types_added = edited.types_added;
    summary_.types_replaced = edited.types_replaced;
    summary_.types_dropped = edited.types_dropped;
  }

  [[nodiscard]] const onnx::EditedModel& result() const {
    if (result_) return *result_;
    throw Error("rewrite-refused", "the model was not rewritten: " +
                                       std::ranges::find_if(diagnostics_, is_error)->message);
  }

  Analysis analysis_;
  std::vector<Diagnostic> diagnostics_;
  RewriteSummary summary_;
  /// Empty for a refusal.
  std::optional<onnx::EditedModel> result_;
};

Rewrite rewrite_file(const std::string& path, const AnalysisOptions& options,
                     const Planner& planner, const RewriteOptions& how) {
  return Outcome::make(onnx::read_file(path), options, planner, how);
}

Rewrite rewrite_bytes(std::string bytes, const AnalysisOptions& options, const Planner& planner,
                      const RewriteOptions& how) {
  return Outcome::make(onnx::read_bytes(std::move(bytes)), options, planner, how);
}

}  // namespace rewrite

Rewrite::Rewrite(std::shared_ptr<const rewrite::Outcome> outcome) noexcept
    : outcome_(std::move(outcome)) {}

bool Rewrite::ok() const noexcept { return outcome_->result_.has_value(); }
const Analysis& Rewrite::analysis() const noexcept { return outcome_->analysis_; }
const RewriteSummary& Rewrite::summary() const noexcept { return outcome_->summary_; }

const std::vector<Diagnostic>& Rewrite::diagnostics() const noexcept {
  return outcome_->diagnostics_;
}

std::string Rewrite::bytes() const { return outcome_->result().bytes(); }

std::vector<Diagnostic> Rewrite::save(const std::string& path) const {
  return rewrite::as_diagnostics(outcome_->result().save(path));
}

}  // namespace dimwise
