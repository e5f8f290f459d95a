// free: cuts the model to one sample, frees that sample's sizes, and then maps it over a batch.
#include <fmt/ranges.h>

#include <algorithm>

#include "conditions/batch.hpp"
#include "conditions/describer.hpp"
#include "dimwise/core/error.hpp"
#include "dimwise/model/rewrite.hpp"
#include "infer/formulas.hpp"
#include "infer/refusals.hpp"
#include "rewrite/editor/calls.hpp"
#include "rewrite/editor/changes.hpp"
#include "rewrite/editor/copier.hpp"
#include "rewrite/free/batcher.hpp"
#include "rewrite/free/one_sample.hpp"
#include "rewrite/free/request.hpp"
#include "rewrite/free/stated_types.hpp"
#include "rewrite/free/straighten.hpp"
#include "rewrite/refusal.hpp"
#include "rewrite/work.hpp"
#include "symbolic/text.hpp"

namespace dimwise {
namespace rewrite {
namespace {

using analysis::Study;

class Freer {
 public:
  Freer(const Study& original, const FreeOptions& what, Plan& plan)
      : original_(original), what_(what), plan_(plan), work_{Draft(original.model()), {}} {
    work_.options.rules = original.options().rules;
    work_.options.runtime = original.options().runtime;
    work_.options.freeze_initializers = original.options().freeze_initializers;
    work_.options.use_stored_assumptions = false;
  }

  void run() {
    require_passes();
    step([&](Draft& draft) {
      forget_types(draft.model(), original_);
      inline_calls(draft);
      pin_exported_sizes(draft, original_, what_);
    });
    request_ = read_request(sound_study(), what_);
    straighten();
    if (!request_.batch.empty() && request_.batch.front().exported > 1) cut();
    if (!request_.others.empty()) free_others();
    if (!request_.batch.empty()) free_batch();
    write();
  }

 private:
  /// Each step reads the study of the draft before it, which stays until the step is over.
  void step(const std::function<void(Draft&)>& change) {
    Draft next = work_.draft.clone();
    change(next);
    drop_dead_nodes(next);
    work_.draft = std::move(next);
    work_.redo();
  }

  void step(const std::function<void(Draft&, const Study&)>& change) {
    const Study& study = sound_study();
    step([&](Draft& draft) {
      const Study::Session session(study);
      change(draft, study);
    });
  }

  const Study& sound_study() {
    require_running(work_.study());
    return work_.study();
  }

  [[nodiscard]] std::map<ValueId, int> batch_axes() const {
    std::map<ValueId, int> axes;
    for (const FreedAxis& one : request_.batch) axes[one.input] = one.axis;
    return axes;
  }

  void straighten() {
    std::vector<ValueId> batched;
    batched.reserve(request_.batch.size());
    for (const FreedAxis& one : request_.batch) batched.push_back(one.input);
    // A branch that is settled at the exported size may be another one at other sizes.
    for (bool goes_on = request_.others.empty() && work_.draft.model().graphs.size() > 1;
         goes_on;) {
      step([&](Draft& draft, const Study& study) {
        goes_on = straighten_branches(draft, study, batched);
      });
    }
    require_no_copied_body(work_.draft.model(), original_.model());
  }

  void cut() {
    const std::int64_t batch = request_.batch.front().exported;
    step([&](Draft& draft, const Study& study) {
      const analysis::SampleProof proof = prove_samples_apart(study, batch, batch_axes());
      if (const auto& obstacle = proof.obstacle)
        refuse(
            study.model(), obstacle->place.node,
            fmt::format("{}, in a model that was exported at a batch of {}", obstacle->why, batch));
      cut_to_one_sample(draft, study, proof, batch);
      for (const FreedAxis& one : request_.batch) declare_axis(draft, one.input, one.axis, {1, {}});
      for (const ValueId output : study.graph().outputs) {
        const auto& place = proof.placements[output];
        if (!place) continue;
        if (!place->outer.is_inline())
          refuse(study.model(), study.model().values[output].producer,
                 "gives an output in which the samples take turns");
        outputs_[output] = *place;
      }
    });
  }

  void free_others() {
    const Study& exported = sound_study();
    step([&](Draft& draft) {
      for (const FreedAxis& one : request_.others)
        declare_axis(draft, one.input, one.axis, {-1, one.name});
      plan_.diagnostics = stretch(draft, exported, request_.stretch);
    });
    const Study& study = sound_study();
    const Study::Session session(study);
    for (const FreedAxis& one : request_.others) require_room(study, one);
  }

  /// A size that can neither halve nor double is still held by some constant.
  void require_room(const Study& study, const FreedAxis& freed) const {
    const auto objection = [&](std::int64_t size) -> const analysis::Clause* {
      const auto value_of = [&](sym::SymbolId id) -> sym::Expr {
        const auto other =
            std::ranges::find(request_.others, study.symbol(id).name, &FreedAxis::name);
        return other == request_.others.end() ? study.symbol(id).expr
               : other->name == freed.name    ? size
                                              : other->exported;
      };
      const auto broken =
          std::ranges::find_if(study.conditions(), [&](const analysis::Clause& one) {
            return sym::substitute(one.holds, value_of).is_false();
          });
      return broken == study.conditions().end() ? nullptr : &*broken;
    };
    const analysis::Clause* const clause = objection(2 * freed.exported);
    if (clause == nullptr || (freed.exported >= 4 && objection(freed.exported / 2) == nullptr))
      return;
    refuse_demand(study, clause->source,
                  fmt::format(", which holds {} at {}: the model needs {}", freed.name,
                              freed.exported, sym::to_string(sym::tidy(clause->holds))));
  }

  void free_batch() {
    step([&](Draft& draft, const Study& study) {
      for (const auto& [output, axis] : request_.output_batches) outputs_[output] = {axis};
      add_batch(draft, study, batch_axes(), outputs_, request_.batch.front().exported == 1);
      for (const FreedAxis& one : request_.batch)
        declare_axis(draft, one.input, one.axis, {-1, one.name});
    });
    const Study& study = sound_study();
    const Study::Session session(study);
    const infer::InputSymbol* const batch = study.find_symbol(request_.batch.front().name);
    for (const analysis::Clause& clause : study.conditions()) {
      if (batch == nullptr ||
          !infer::with_symbol(sym::as_operand(clause.holds), study.symbol(batch->id).expr, 2)
               .is(sym::as_operand(false)))
        continue;
      refuse_demand(study, clause.source, ", which no batch of several gives it");
    }
  }

  /// New nodes may lack a kernel, and old ones may now mislead the loader.
  void require_loading(const Study& study) const {
    for (const infer::Finding& found : study.inference().findings) {
      const auto is_alike = [&](const infer::Finding& old) {
        return old.problem.code == found.problem.code;
      };
      if (!infer::is_refusal(found.problem) || found.problem.node == none ||
          std::ranges::any_of(original_.inference().findings, is_alike))
        continue;
      refuse(study.model(), found.problem.node,
             "would be part of the result, and " + found.problem.message);
    }
  }

  /// Such a Loop takes the shapes of its stacks from the types that the file stores.
  void require_passes() const {
    const graph::Model& model = original_.model();
    const auto kinships = infer::kinships_of(model);
    for (NodeId id = 0; id < model.nodes.size(); ++id) {
      if (kinships[model.nodes[id].op]->family == infer::Family::loop &&
          !possibly_empty_stacks(model, original_.inference(), id).empty())
        refuse(model, id, "may make no pass, and then stacks nothing that has a batch");
    }
  }

  void write() {
    const Study& study = sound_study();
    require_loading(study);
    const graph::Model& original = original_.model();
    plan_.edits = edits_for(work_.draft, original);
    plan_.edits.drops_functions = true;
    count_changes(work_.draft, original, plan_.summary);
    analysis::Describer describer(study);
    plan_.summary.inputs = describer.values(list_inputs(study));
    plan_.summary.outputs = describer.values(list_outputs(study));
    plan_.summary.conditions = describer.conditions(study.conditions());
    if (!request_.batch.empty()) plan_.summary.dynamic.push_back(request_.batch.front().name);
    std::ranges::copy(request_.stretch.names, std::back_inserter(plan_.summary.dynamic));
    state_types(original_, study, request_, plan_.edits);
  }

  const Study& original_;
  const FreeOptions& what_;
  Plan& plan_;
  Work work_;
  Request request_;
  /// Where they must have the batch. These are numbers, and so belong to no one study.
  std::map<ValueId, Placement> outputs_;
};

Planner planner_of(const FreeOptions& what, const AnalysisOptions& options) {
  if (!options.dims.empty() || !options.input_shapes.empty() || !options.assumptions.empty() ||
      !options.values.empty()) {
    throw Error("invalid-option",
                fmt::format("free takes no sizes, values or assumptions for granted: name the axes "
                            "with {}, and give the sizes of the export with {}",
                            what.names.input_shapes, what.names.exported_at));
  }
  return [&what](const analysis::State& state, Plan& plan) {
    try {
      Freer(state.study(), what, plan).run();
    } catch (const Refusal& refusal) {
      plan.diagnostics = {{Severity::error, "cannot-free", refusal.node,
                           "the model cannot be freed", refusal.message}};
    }
  };
}

}  // namespace
}  // namespace rewrite

Rewrite free(const std::string& path, const FreeOptions& what, const AnalysisOptions& options,
             const RewriteOptions& how) {
  return rewrite::rewrite_file(path, options, rewrite::planner_of(what, options),
                               rewrite::without_tolerance(how));
}

Rewrite free_bytes(std::string bytes, const FreeOptions& what, const AnalysisOptions& options,
                   const RewriteOptions& how) {
  return rewrite::rewrite_bytes(std::move(bytes), options, rewrite::planner_of(what, options),
                                rewrite::without_tolerance(how));
}

}  // namespace dimwise
