#include "rewrite/work.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "graph/name_hash.hpp"
#include "rewrite/checks.hpp"
#include "rewrite/dead_branches.hpp"
#include "rewrite/editor/changes.hpp"
#include "rewrite/editor/emitter.hpp"
#include "rewrite/hazards.hpp"
#include "rewrite/types.hpp"

namespace dimwise::rewrite {
namespace {

using analysis::Study;

/// Gives the nodes that do so.
std::vector<NodeId> defuse(Draft& draft, const Hazard& hazard) {
  graph::Model& model = draft.model();
  Emitter emit(draft, model.nodes[hazard.node].graph);
  if (hazard.inputs.empty()) emit.hide(first_output(model, hazard.node));
  for (const std::size_t index : hazard.inputs) {
    const ValueId input = input_of(model, hazard.node, index);
    if (input == none) continue;
    const ValueId hidden = hazard.is_pattern ? emit.node(ops::reshape, {input, emit.integers({-1})})
                                             : emit.hide(input);
    model.edges[model.nodes[hazard.node].inputs.first + index] = hidden;
  }
  return emit.take();
}

bool hide_from_hazards(Draft& draft, const Study& study, Plan& plan) {
  // By a node: what stands in its place.
  std::map<NodeId, std::vector<NodeId>> spliced;
  std::map<std::string_view, std::vector<NodeId>> by_cause;
  for (const Hazard& hazard : find_hazards(study, *plan.original, plan.folds)) {
    const std::vector<NodeId> added = defuse(draft, hazard);
    std::vector<NodeId>& nodes = spliced.try_emplace(hazard.node, 1, hazard.node).first->second;
    nodes.insert(hazard.inputs.empty() ? nodes.end() : std::ranges::find(nodes, hazard.node),
                 added.begin(), added.end());
    by_cause[hazard.why].push_back(hazard.node);
  }
  for (const auto& [why, nodes] : by_cause) {
    const std::size_t more = nodes.size() - 1;
    plan.note(study, nodes.front(), "input-veiled",
              fmt::format("{}, so nodes that change no value were added{}", why,
                          more == 0 ? "" : fmt::format(" (likewise for {} more)", more)));
  }
  if (spliced.empty()) return false;
  for (const GraphId id : graphs_in_use(draft.model())) {
    std::vector<NodeId>& order = draft.model().graphs[id].nodes;
    for (const NodeId node : std::exchange(order, {})) {
      const auto found = spliced.find(node);
      if (found == spliced.end()) {
        order.push_back(node);
      } else {
        order.insert(order.end(), found->second.begin(), found->second.end());
      }
    }
  }
  return true;
}

/// The input as ONNX Runtime knew it before any of its sizes was pinned.
ValueId as_declared(Emitter& emit, const graph::Model& model, ValueId input, const Plan& plan) {
  const graph::TypeId type = model.values[input].declared;
  if (type != none && !model.types[type].has_shape) {
    return model.types[type].kind == graph::TypeKind::tensor && plan.states_input_shapes
               ? emit.hide(input)
               : input;
  }
  ValueId hidden = input;
  for (const auto& [place, size] : plan.pinned_axes) {
    if (place.first == input) hidden = emit.hide_axis(hidden, place.second);
  }
  return hidden;
}

bool hide_pinned_sizes(Draft& draft, const Study& study, Plan& plan) {
  const std::vector<NodeId> ruled = nodes_ruled_by_loading(study);
  if (ruled.empty() || !plan.states_input_shapes) return false;
  graph::Model& model = draft.model();
  const std::vector<bool> is_before = values_before(model, ruled);
  const auto feeds_them = [&](ValueId id) { return id < is_before.size() && is_before[id]; };
  Emitter emit(draft, graph::main_graph);
  std::map<ValueId, ValueId> stand_ins;
  for (const ValueId input : study.graph().inputs) {
    const ValueId hidden = is_before[input] ? as_declared(emit, model, input, plan) : input;
    if (hidden != input) stand_ins[input] = hidden;
  }
  if (stand_ins.empty()) return false;
  for (const GraphId graph : graphs_in_use(model)) {
    for (const NodeId node : model.graphs[graph].nodes) {
      if (std::ranges::none_of(outputs_of(model, node), feeds_them) &&
          !std::ranges::binary_search(ruled, node)) {
        continue;
      }
      const graph::Slice inputs = model.nodes[node].inputs;
      for (ValueId& input : std::span(model.edges).subspan(inputs.first, inputs.count)) {
        if (const auto found = stand_ins.find(input); found != stand_ins.end())
          input = found->second;
      }
    }
  }
  emit.prepend();
  for (const NodeId node : ruled) {
    plan.note(study, node, "input-veiled",
              "depends on what ONNX Runtime infers on loading, so nodes that change nothing were "
              "added to hide the pinned sizes from all that leads to it");
  }
  return true;
}

bool apply(Work& work, bool (*step)(Draft&, const Study&, Plan&), Plan& plan) {
  return apply(work, [&](Draft& draft, const Study& study) { return step(draft, study, plan); });
}

}  // namespace

bool apply(Work& work, const std::function<bool(Draft&, const Study&)>& change) {
  const Study& study = work.study();
  if (study.fails()) return false;
  Draft next = work.draft.clone();
  {
    const Study::Session session(study);
    if (!change(next, study)) return false;
  }
  work.draft = std::move(next);
  work.is_changed = true;
  work.redo();
  return true;
}

void keep_named_values(Work& work, const Plan& plan) {
  graph::Model& model = work.draft.model();
  const graph::NameSet<std::string_view> wanted(plan.named_elsewhere.begin(),
                                                plan.named_elsewhere.end());
  for (ValueId id = 0; id < model.values.size() && !wanted.empty(); ++id) {
    const graph::Value& value = model.values[id];
    if (value.graph == graph::main_graph && wanted.contains(value.name))
      model.graphs[graph::main_graph].outputs.push_back(id);
  }
}

Work start(const Study& named, const RewriteOptions& how) {
  Work work{Draft(named.model()), named.options()};
  infer::Options& options = work.options;
  work.may_check = how.checks;
  options.for_rewriting = true;
  options.trusts_names = how.trust_names;
  assume_what_is_checked(named, options);
  options.use_stored_assumptions = false;
  options.keep_calls = true;
  // A cache may be empty, also once the node that showed it to be a cache is gone.
  for (const infer::InputSymbol& input : named.inference().input_symbols) {
    const sym::Symbol& symbol = named.symbol(input.id);
    if (how.trust_names && symbol.range.low == 0)
      options.dims.push_back({symbol.name, symbol.range});
  }
  // Defaults that are taken as constants become plain weights.
  options.freeze_initializers = false;
  graph::Model& model = work.draft.model();
  std::erase_if(model.graphs[graph::main_graph].inputs, [&](ValueId input) {
    if (named.inference().values[input].constant != none) model.values[input].is_input = false;
    return !model.values[input].is_input;
  });
  return work;
}

bool add_safeguards(Work& work, Plan& plan) {
  return apply(work, settle_dead_branches, plan) || apply(work, hide_from_hazards, plan);
}

void finish(Work work, const Study& named, Typing typing, Plan& plan) {
  // A branch that is gone may have shaped the words, which a second rewrite must find again.
  std::optional<Study> renamed;
  if (!named.fails() && !plan.folds) {
    if (apply(work, settle_dead_branches, plan))
      renamed.emplace(work.draft.shared(), named.options());
    // One safeguard may call for another.
    for (int round = 0; round < most_safeguard_rounds; ++round) {
      if (!apply(work, hide_from_hazards, plan)) break;
    }
    apply(work, hide_pinned_sizes, plan);
  }
  const Study& exact = work.study();
  if (typing != Typing::none) {
    plan.edits = stated_types(named.model(), renamed ? *renamed : named, exact, plan.pinned_axes,
                              typing == Typing::inner_values);
  }
  Draft result = work.draft.clone();
  if (plan.how.checks && !named.fails()) add_checks(result, exact, work.unchecked, plan);
  const bool has_checks = !plan.summary.checks.empty();
  if (work.is_changed || has_checks || typing != Typing::all) {
    count_changes(result, named.model(), plan.summary);
  }
  if (!work.is_changed && !has_checks) return;
  graph::Edits edits = edits_for(result, named.model());
  plan.edits.graphs = std::move(edits.graphs);
  plan.edits.dropped_initializers = std::move(edits.dropped_initializers);
}

}  // namespace dimwise::rewrite
