#include "dimwise/model/diff.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "analysis/state.hpp"
#include "conditions/flags.hpp"
#include "conditions/points.hpp"
#include "cost/costing.hpp"
#include "deploy/comparison.hpp"
#include "infer/refusals.hpp"
#include "render/cost.hpp"

namespace dimwise {
namespace deploy {
namespace {

using analysis::State;
using analysis::Study;
using StudyPointer = std::shared_ptr<const Study>;

bool has_any(const std::vector<Change>& changes, Change::Kind kind) {
  return std::ranges::count(changes, kind, &Change::kind) != 0;
}

/// With a short name for each size that has no partner, which ties nothing.
StudyPointer with_short_names(const State& state) {
  infer::Options options = state.study().options();
  if (!options.ties.empty()) return state.shared_study();
  options.ties = ties_of(state.naming().groups(), false);
  return options.ties.empty() ? state.shared_study() : state.study().redo(std::move(options));
}

class Differ {
 public:
  Differ(const State& before, const State& after)
      : before_(with_short_names(before)),
        after_(after.general()),
        pairing_(pair_up(*before_, *after_, changes_)) {
    // Any other input would leave sizes without a counterpart, and the answer is no in any case.
    const auto is_required = [&](graph::ValueId id) {
      return after_->model().values[id].initializer == graph::none;
    };
    const auto is_fed = [&](graph::ValueId id) {
      return !is_required(id) || std::ranges::count(pairing_.inputs, id, &Pair::after) != 0;
    };
    are_inputs_paired_ = std::ranges::all_of(after_->graph().inputs, is_fed);
    compare_behaviour();
    compare_refusals();
    note_opsets();
    note_samples(before.samples(), after.samples());
    if (are_inputs_paired_) note_costs(before, after);
  }

  Diff result() && {
    // Doubts add nothing to a certain no.
    const bool breaks = has_any(changes_, Change::Kind::breaks);
    const bool is_open = has_any(changes_, Change::Kind::unproved);
    std::erase_if(changes_, [&](const Change& one) {
      return breaks && one.kind == Change::Kind::unproved &&
             (!are_inputs_paired_ || one.code == "incomplete");
    });
    std::ranges::stable_sort(changes_, {}, &Change::kind);
    return {breaks ? Answer::no : is_open ? Answer::unknown : Answer::yes, std::move(changes_)};
  }

 private:
  [[nodiscard]] std::vector<Change> compared(const Study& before, const Study& fed,
                                             const Likeness& likeness) const {
    return compare_requests(before, fed, pairing_, likeness,
                            after_->options().use_stored_assumptions);
  }

  /// Each way is tried only if those before it leave a doubt.
  void compare_behaviour() {
    const StudyPointer fed = fed_as_before(*before_, *after_, pairing_);
    Likeness likeness;
    std::vector<Change> found = compared(*before_, *fed, likeness);
    for (const bool once_folded : {false, true}) {
      if (!has_any(found, Change::Kind::unproved) || !are_inputs_paired_ || after_->fails()) break;
      Likeness more = likeness_of(*before_, *after_, pairing_, once_folded);
      likeness.fails_no_more |= more.fails_no_more;
      likeness.same_outputs.merge(more.same_outputs);
      found = compared(*before_, *fed, likeness);
    }
    const auto choices = flag_choices(*before_);
    if (has_any(found, Change::Kind::unproved) && !choices.empty()) {
      found.clear();
      for (const analysis::FlagChoice& choice : choices) compare_case(choice, likeness, found);
    }
    for (Change& change : found) {
      if (!are_inputs_paired_) change.evidence.reset();
      changes_.push_back(std::move(change));
    }
    note_contents(likeness);
  }

  void compare_case(const analysis::FlagChoice& choice, const Likeness& likeness,
                    std::vector<Change>& found) const {
    infer::Options options = before_->options();
    std::vector<std::string> parts;
    for (std::size_t flag = 0; flag < choice.size(); ++flag) {
      assume_flag(*before_, flag, choice[flag], options);
      parts.push_back(flag_text(*before_, flag, choice[flag]));
    }
    const bool has_values = options.exclusions.empty();
    const StudyPointer one = before_->redo(std::move(options));
    if (one->fails()) return;
    for (Change& change : compared(*one, *fed_as_before(*one, *after_, pairing_), likeness)) {
      change.message += fmt::format(", when {}", fmt::join(parts, " and "));
      if (!has_values) change.evidence.reset();
      found.push_back(std::move(change));
    }
  }

  /// What keeps a session from loading the new file, or from running it as it says.
  void compare_refusals() {
    const auto is_known = [&](const infer::Finding& found) {
      return std::ranges::any_of(before_->inference().findings, [&](const infer::Finding& old) {
        return old.problem.code == found.problem.code &&
               old.problem.message == found.problem.message;
      });
    };
    for (const infer::Finding& found : after_->inference().findings) {
      if (!infer::is_refusal(found.problem) || is_known(found)) continue;
      const NodeRef node = node_at(*after_, {found.problem.node, found.call});
      changes_.push_back(
          {Change::Kind::unproved, "runtime", "the model",
           "may not run as its nodes say: " + analysis::sentence(node, found.problem.message)});
      return;
    }
  }

  void note(const char* code, std::string subject, std::string_view was, std::string_view is,
            std::string_view remark = {}) {
    if (was != is)
      changes_.push_back({Change::Kind::note, code, std::move(subject),
                          fmt::format("{} -> {}{}", was, is, remark)});
  }

  void note_contents(const Likeness& likeness) {
    const Study::Session session(*before_);
    for (const graph::ValueId output : likeness.same_outputs) {
      const auto is_open = [](sym::Expr size) {
        return size.known() && sym::depends_on_contents(size);
      };
      if (std::ranges::none_of(before_->inference().values[output].shape, is_open) ||
          !before_->inference().flags.empty())
        continue;
      changes_.push_back(
          {Change::Kind::note, "contents", std::string(before_->model().values[output].name),
           "has a size that depends on contents in both, which other weights would change"});
    }
  }

  void note_opsets() {
    const auto version = [](const graph::Model& model, std::string_view domain) {
      const auto found = std::ranges::find_if(model.operators, [&](const graph::Operator& op) {
        return op.domain == domain && op.function == graph::none;
      });
      return found == model.operators.end() ? "unused" : std::to_string(found->opset);
    };
    for (const graph::Opset& opset : after_->model().opsets) {
      note("opset", opset.domain.empty() ? "opset" : "opset of " + std::string(opset.domain),
           version(before_->model(), opset.domain), version(after_->model(), opset.domain));
    }
  }

  void note_samples(const Samples& old, const Samples& now) {
    const auto words = [](const Samples& samples) {
      if (samples.along.empty()) return "no dynamic batch";
      return !samples.independent   ? "not proved independent"
             : *samples.independent ? "independent"
                                    : "affect each other";
    };
    note("samples", "samples", words(old), words(now));
  }

  /// At the sizes that `check` shows for the first of these at which both models run.
  void note_costs(const State& before, const State& after) {
    for (const State* state : {&before, &after}) {
      const StudyPointer meant = (state->as_meant() ? *state->as_meant() : *state).shared_study();
      if (meant->fails()) continue;
      infer::Options old_options = without_sizes(*before.general());
      infer::Options new_options = without_sizes(*after_);
      const analysis::Costing costing(meant);
      const Study::Session session(costing.study());
      const auto sizes = costing.everyday_sizes();
      if (!sizes) continue;
      for (const auto& [old, now] : pairing_.inputs) {
        const auto shape = analysis::shape_at(
            costing.study().inference().values[state == &before ? old : now], *sizes);
        if (!shape) continue;
        old_options.input_shapes.push_back(
            {std::string(before_->model().values[old].name), *shape});
        new_options.input_shapes.push_back({std::string(after_->model().values[now].name), *shape});
      }
      if (note_costs_at(std::move(old_options), std::move(new_options),
                        costing.free_sizes_text(*sizes)))
        return;
    }
  }

  bool note_costs_at(infer::Options old_options, infer::Options new_options,
                     const std::string& sizes) {
    StudyPointer old_study;
    StudyPointer new_study;
    try {
      old_study = before_->redo(std::move(old_options));
      new_study = after_->redo(std::move(new_options));
    } catch (const Error&) {
      // One of them declares other sizes.
      return false;
    }
    if (old_study->fails() || new_study->fails()) return false;
    const Cost old = analysis::Costing(old_study).cost();
    const Cost now = analysis::Costing(new_study).cost();
    std::string place = sizes.empty() ? "" : " for " + sizes;
    const auto note_figure = [&](const char* name, Figure Cost::* figure,
                                 std::string (*text)(std::int64_t), bool depends_on_sizes) {
      const auto was = (old.*figure).amount.value;
      const auto is = (now.*figure).amount.value;
      constexpr std::int64_t least_share = 20;
      if (was && is && std::abs(*is - *was) > *was / least_share)
        note("cost", name, text(*was), text(*is),
             depends_on_sizes ? std::exchange(place, place.empty() ? "" : " for the same sizes")
                              : "");
    };
    note_figure("weights", &Cost::weight_bytes, bytes_text, false);
    note_figure("memory", &Cost::session_bytes, bytes_text, true);
    note_figure("MACs", &Cost::macs, render::grouped, true);
    return true;
  }

  std::vector<Change> changes_;
  StudyPointer before_;
  StudyPointer after_;
  Pairing pairing_;
  bool are_inputs_paired_ = false;
};

}  // namespace
}  // namespace deploy

Diff diff(const Analysis& before, const Analysis& after) {
  const analysis::State& old = analysis::State::of(before);
  if (old.study().fails()) {
    const Diagnostic& error =
        *std::ranges::find(before.diagnostics(), Severity::error, &Diagnostic::severity);
    throw Error("cannot-run", "the old model serves no request: " + error.message);
  }
  return deploy::Differ(old, analysis::State::of(after)).result();
}

}  // namespace dimwise
