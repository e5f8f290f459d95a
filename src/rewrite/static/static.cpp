#include "rewrite/static/static.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "infer/containers.hpp"
#include "rewrite/editor/calls.hpp"
#include "rewrite/editor/copier.hpp"
#include "rewrite/editor/inlining.hpp"
#include "rewrite/fold/rounds.hpp"
#include "rewrite/hazards.hpp"
#include "rewrite/refusal.hpp"
#include "rewrite/static/constants.hpp"
#include "rewrite/static/unrolling.hpp"

namespace dimwise::rewrite {
namespace {

using analysis::Study;
using infer::constants::Array;

class StaticMaker {
 public:
  StaticMaker(Work work, const Study& named, Plan& plan)
      : work_(std::move(work)), named_(named), names_(named.options().names), plan_(plan) {}

  void run() {
    require_pinned_inputs();
    keep_named_values(work_, plan_);
    step([&](Draft& draft, const Study& study) {
      inline_calls(draft);
      replace_given_inputs(draft, study);
      return true;
    });
    // A constant may decide a branch or a size, and so show further constants.
    for (bool goes_on = true; goes_on;) {
      while (step(std::bind_front(&StaticMaker::straighten, this))) {
      }
      folding::fold_in_rounds(work_);
      goes_on = step([&](Draft& draft, const Study& study) {
                  const bool was_approximate = computed_.is_approximate;
                  computed_ = compute_constants(draft, study, plan_.how.max_constant_bytes);
                  computed_.is_approximate |= was_approximate;
                  return computed_.has_changed;
                }) ||
                step(std::bind_front(&StaticMaker::straighten, this));
    }
    require_numbers();
    require_no_copied_body(work_.draft.model(), named_.model());
    require_no_safeguard();
    note_what_is_left();
    // Nothing is left that a check could ask of the inputs.
    plan_.how.checks = false;
    plan_.folds = true;
    finish(std::move(work_), named_, Typing::all, plan_);
    plan_.edits.drops_functions = true;
    plan_.edits.frozen_initializers = std::move(given_inputs_);
  }

 private:
  /// Says whether the change did anything.
  bool step(const std::function<bool(Draft&, const Study&)>& change) {
    require_running(work_.study());
    const bool has_changed = apply(work_, change);
    require_running(work_.study());
    return has_changed;
  }

  bool straighten(Draft& draft, const Study& study) const {
    return inline_settled_branches(draft, study.inference()) ||
           unroll_loops(draft, study, named_.model()) || unpack_sequences(draft, study);
  }

  void require_pinned_inputs() const {
    const std::vector<std::string>& wanted = plan_.summary.dynamic;
    if (!wanted.empty()) {
      throw Refusal({}, fmt::format("{} {} still dynamic: give {} {}=SIZE", fmt::join(wanted, ", "),
                                    wanted.size() == 1 ? "is" : "are", names_.dims,
                                    fmt::join(wanted, "=SIZE,")));
    }
    for (const ValueId id : named_.graph().inputs) {
      const infer::Value& input = named_.inference().values[id];
      const std::string_view name = named_.model().values[id].name;
      if (input.kind != graph::TypeKind::tensor)
        throw Refusal({},
                      fmt::format("the input '{}' is no tensor, so nothing pins its size", name));
      if (!input.has_rank)
        throw Refusal({}, fmt::format("the input '{}' declares no shape: give one with {}", name,
                                      names_.input_shapes));
    }
  }

  void replace_given_inputs(Draft& draft, const Study& study) {
    graph::Model& model = draft.model();
    for (const infer::Options::InputValue& given : study.options().values) {
      const ValueId input = *std::ranges::find(study.graph().inputs, given.input,
                                               [&](ValueId id) { return model.values[id].name; });
      const infer::Value& known = study.inference().values[input];
      const auto is_returned = [&](const graph::Graph& graph) {
        return std::ranges::count(graph.outputs, input) != 0;
      };
      if (std::ranges::any_of(model.graphs, is_returned))
        throw Refusal(
            {}, fmt::format("the input '{}' is also an output, so it cannot go", given.input));
      const auto array = Array::of(known);
      if (!array)
        throw Refusal(
            {}, fmt::format("the elements of '{}' cannot be written as a constant", given.input));
      std::ranges::replace(model.edges, input, add_weight(draft, graph::main_graph, *array));
      given_inputs_.insert(input);
      plan_.diagnostics.push_back({Severity::note,
                                   "input-removed",
                                   {},
                                   fmt::format("'{}' is no input any more: it holds [{}]",
                                               given.input, fmt::join(given.elements, ", ")),
                                   {}});
    }
  }

  /// Asks for the small inputs that the node's result is computed from, if it has no others.
  [[nodiscard]] std::string remedy_for(const Study& study, NodeId node) const {
    const graph::Model& model = study.model();
    // An If is steered by its one input, whatever its branches read.
    const NodeId steering = model.values[input_of(model, node, 0)].producer;
    const bool is_branch = has_trait(model, node, infer::takes_a_branch);
    std::vector<bool> is_before = values_before(
        model, is_branch && steering == none ? std::vector<NodeId>{}
                                             : std::vector{is_branch ? steering : node});
    is_before[input_of(model, node, 0)] = true;
    constexpr int most_elements = 8;
    std::vector<std::string_view> small;
    for (const ValueId id : study.graph().inputs) {
      if (!is_before[id]) continue;
      if (!sym::proves(study.inference().values[id].shape.count() <= most_elements))
        return "nothing can pin that";
      small.push_back(model.values[id].name);
    }
    if (small.empty()) return "nothing can pin that";
    return fmt::format("pin those of {} with {}", fmt::join(small, " and "), names_.values);
  }

  [[noreturn]] void refuse_size(const Study& study, NodeId node, sym::Expr size) const {
    const graph::Model& model = study.model();
    for (const sym::SymbolId id :
         size.known() ? sym::symbols_in(size) : std::vector<sym::SymbolId>{}) {
      const NodeId origin = study.inference().symbol_places[id].node;
      if (origin == none || input_of(model, origin, 0) == none) continue;
      if (study.symbol(id).origin == sym::Origin::iteration)
        refuse(model, origin, "has a shape that changes from pass to pass");
      const std::string& name = study.symbol(id).name;
      refuse(model, origin,
             fmt::format("gives a size{} that depends on contents: {}",
                         name.empty() ? "" : ", " + name + ",", remedy_for(study, origin)));
    }
    const std::uint32_t gap = study.inference().values[first_output(model, node)].gap;
    if (gap == none || study.inference().gaps[gap].place.node == none)
      refuse(model, node, "gives a shape that is no number");
    const auto& [place, reason] = study.inference().gaps[gap];
    const bool can_help = has_trait(model, place.node, infer::takes_a_branch);
    refuse(model, place.node, can_help ? reason + ": " + remedy_for(study, place.node) : reason);
  }

  void require_numbers(const Study& study, NodeId node, ValueId id) const {
    if (id == none) return;
    const infer::Value& value = study.inference().values[id];
    if (value.kind != graph::TypeKind::tensor) {
      if (!infer::length_of(value).is_constant()) refuse_size(study, node, infer::length_of(value));
      return;
    }
    if (!value.has_rank) refuse_size(study, node, sym::Expr::unknown());
    for (const sym::Expr size : value.shape) {
      if (!size.is_constant()) refuse_size(study, node, size);
    }
  }

  void require_numbers() {
    const Study& study = work_.study();
    const Study::Session session(study);
    for (const GraphId id : graphs_that_run(study.model())) {
      const graph::Graph& graph = study.model().graphs[id];
      for (const ValueId input : graph.inputs) {
        if (graph.owner != none) require_numbers(study, graph.owner, input);
      }
      for (const NodeId node : graph.nodes) {
        for (const ValueId output : outputs_of(study.model(), node))
          require_numbers(study, node, output);
      }
    }
  }

  /// A safeguard hides shapes, so a model that needs one is not static.
  void require_no_safeguard() {
    const Study& study = work_.study();
    const Study::Session session(study);
    for (const Hazard& hazard : find_hazards(study, named_.model(), true))
      refuse(study.model(), hazard.node,
             fmt::format("{}, once its shapes are numbers", hazard.why));
    for (const NodeId node : nodes_ruled_by_loading(study))
      refuse(study.model(), node,
             "gives a result that depends on which shapes ONNX Runtime infers");
  }

  void note_what_is_left() {
    using enum Computed::Left::Why;
    std::map<Computed::Left::Why, std::vector<NodeId>> by_cause;
    for (const auto& [node, why] : computed_.left) by_cause[why].push_back(node);
    for (const auto& [why, nodes] : by_cause) {
      const std::string cause =
          why == too_large
              ? fmt::format("its result is larger than {} allows", names_.max_constant_bytes)
          : why == undecided ? "its result depends on how a runtime rounds"
                             : "dimwise does not compute it";
      plan_.note(
          work_.study(), nodes.front(), "constant-not-computed",
          fmt::format(
              "reads only constants, and stays since {}{}", cause,
              nodes.size() == 1 ? "" : fmt::format(" (likewise {} more)", nodes.size() - 1)));
    }
    if (computed_.is_approximate) {
      plan_.diagnostics.push_back(
          {Severity::note,
           "constant-rounded",
           {},
           "some new constants are floats that a runtime would round otherwise in their last bits",
           {}});
    }
  }

  Work work_;
  const Study& named_;
  const OptionNames& names_;
  Plan& plan_;
  Computed computed_;
  std::set<ValueId> given_inputs_;
};

}  // namespace

void finish_static(Work work, const Study& named, Plan& plan) {
  try {
    StaticMaker(std::move(work), named, plan).run();
  } catch (const Refusal& refusal) {
    plan.diagnostics = {{Severity::error, "not-static", refusal.node,
                         "the model cannot be made static", refusal.message}};
  }
}

}  // namespace dimwise::rewrite
