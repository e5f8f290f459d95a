#include "rewrite/free/straighten.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "infer/rules/families.hpp"
#include "rewrite/editor/inlining.hpp"
#include "rewrite/editor/operators.hpp"
#include "rewrite/free/shape_nodes.hpp"
#include "rewrite/refusal.hpp"

namespace dimwise::rewrite {
namespace {

using infer::Family;

void keep_needed(graph::Model& model, GraphId graph, std::vector<bool>& is_needed) {
  for (const ValueId output : model.graphs[graph].outputs) {
    if (output != none) is_needed[output] = true;
  }
  std::vector<NodeId> kept;
  for (const NodeId node : std::views::reverse(model.graphs[graph].nodes)) {
    const auto is_read = [&](ValueId id) { return id != none && is_needed[id]; };
    if (std::ranges::none_of(outputs_of(model, node), is_read) &&
        !model.nodes[node].name.starts_with(check_prefix))
      continue;
    kept.push_back(node);
    for (const ValueId input : inputs_of(model, node)) {
      if (input != none) is_needed[input] = true;
    }
    for (const GraphId body : bodies_of(model, node)) keep_needed(model, body, is_needed);
  }
  model.graphs[graph].nodes.assign(kept.rbegin(), kept.rend());
}

class Dependence {
 public:
  explicit Dependence(const graph::Model& model) : model_(model) {}

  std::vector<bool> of(const std::vector<ValueId>& roots) {
    for (const ValueId root : roots) depends_[root] = true;
    // A loop carries a dependence back to its start.
    do {
      has_grown_ = false;
      spread(graph::main_graph);
    } while (has_grown_ && model_.graphs.size() > 1);
    return std::move(depends_);
  }

 private:
  [[nodiscard]] bool is_marked(ValueId id) const { return id != none && depends_[id]; }

  void pass(bool is_dependent, ValueId to) {
    if (!is_dependent || to == none || depends_[to]) return;
    depends_[to] = has_grown_ = true;
  }

  void spread(GraphId graph) {
    for (const NodeId node : model_.graphs[graph].nodes) {
      const auto inputs = inputs_of(model_, node);
      const auto outputs = outputs_of(model_, node);
      const Family family = kinships_[model_.nodes[node].op]->family;
      const bool is_loop = family == Family::loop;
      const std::size_t steering = family >= Family::scan     ? 0
                                   : is_loop                  ? 2
                                   : family == Family::branch ? 1
                                                              : inputs.size();
      bool is_reached = std::ranges::any_of(inputs.first(std::min(steering, inputs.size())),
                                            [&](ValueId id) { return is_marked(id); }) &&
                        family != Family::measure;
      for (const GraphId id : bodies_of(model_, node)) {
        const graph::Graph& body = model_.graphs[id];
        for (std::size_t i = 0; i < std::min(inputs.size(), body.inputs.size()); ++i)
          pass(is_marked(inputs[i]), body.inputs[i]);
        spread(id);
        const graph::Attribute* const scanned = attribute_of(model_, node, "num_scan_inputs");
        const std::size_t carried = body.inputs.size() - (scanned != nullptr ? scanned->integer
                                                          : is_loop          ? 2
                                                                             : 0);
        const std::size_t skipped = is_loop ? 1 : 0;
        for (std::size_t i = 0; i < body.outputs.size(); ++i) {
          const bool varies = is_marked(body.outputs[i]);
          if (family < Family::branch || i < skipped) {
            is_reached |= varies;
            continue;
          }
          const ValueId state = family != Family::for_each_item && i - skipped < carried
                                    ? body.inputs[i + skipped]
                                    : none;
          pass(varies, state);
          if (i - skipped < outputs.size()) pass(varies || is_marked(state), outputs[i - skipped]);
        }
      }
      for (const ValueId output : outputs) pass(is_reached, output);
    }
  }

  const graph::Model& model_;
  std::vector<const infer::Kinship*> kinships_ = infer::kinships_of(model_);
  std::vector<bool> depends_ = std::vector<bool>(model_.values.size());
  bool has_grown_ = false;
};

GraphId branch_of(const graph::Model& model, NodeId node, std::string_view name) {
  return static_cast<GraphId>(attribute_of(model, node, name)->integer);
}

void select_between_branches(Draft& draft, const analysis::Study& study, NodeId node,
                             const Operators& operators, ShapeNodes& emit) {
  graph::Model& model = draft.model();
  const GraphId graph = model.nodes[node].graph;
  const std::array branches{branch_of(model, node, "then_branch"),
                            branch_of(model, node, "else_branch")};
  constexpr int opset_with_where = 9;
  emit.require_opset(opset_with_where);
  for (const GraphId branch : branches) {
    for (const NodeId inner : model.graphs[branch].nodes) {
      if (operators.must_stay(inner) || study.inference().fates[branch] != infer::Fate::may_run) {
        emit.refuse(
            fmt::format("lets each sample choose a branch, so all would take both, and {} may fail",
                        label_of(model, inner)));
      }
      model.nodes[inner].graph = graph;
      for (const ValueId output : outputs_of(model, inner)) {
        if (output != none) model.values[output].graph = graph;
      }
      for (const GraphId body : bodies_of(model, inner)) model.graphs[body].parent = graph;
      emit.keep(inner);
    }
    for (const ValueId weight : model.graphs[branch].initializers) {
      model.values[weight].graph = graph;
      model.graphs[graph].initializers.push_back(weight);
    }
  }
  const ValueId choice = emit.node(ops::reshape, {input_of(model, node, 0), emit.numbers({})});
  for (std::size_t i = 0; i < model.nodes[node].outputs.count; ++i) {
    const ValueId output = outputs_of(model, node)[i];
    const ValueId yes = model.graphs[branches[0]].outputs[i];
    const ValueId no = model.graphs[branches[1]].outputs[i];
    const infer::Value& first = study.inference().values[yes];
    const infer::Value& second = study.inference().values[no];
    if (output == none) continue;
    if (!first.has_rank || !second.has_rank || !first.shape.is(second.shape))
      emit.refuse(
          "lets each sample choose between results of different shapes, which cannot be stacked");
    if (first.dtype != DType::boolean) {
      emit.node(ops::where, {choice, yes, no}, {}, output);
      continue;
    }
    // ONNX Runtime has no Where for truths.
    const ValueId otherwise = emit.node(ops::both, {emit.node(ops::negation, {choice}), no});
    emit.node(ops::either, {emit.node(ops::both, {choice, yes}), otherwise}, {}, output);
  }
}

}  // namespace

void drop_dead_nodes(Draft& draft) {
  std::vector<bool> is_needed(draft.model().values.size());
  keep_needed(draft.model(), graph::main_graph, is_needed);
}

std::vector<bool> dependents_of(const graph::Model& model, const std::vector<ValueId>& roots) {
  return Dependence(model).of(roots);
}

bool straighten_branches(Draft& draft, const analysis::Study& study,
                         const std::vector<ValueId>& batched) {
  graph::Model& model = draft.model();
  if (model.graphs.size() == 1) return false;
  if (inline_settled_branches(draft, study.inference())) return true;

  const std::size_t before = graphs_in_use(model).size();
  const std::vector<bool> varies = dependents_of(model, batched);
  const Operators operators(study.model(), study.inference().is_unproved);
  // From the inside out, so that a branch is straight before it moves.
  for (const std::vector<GraphId> graphs = graphs_that_run(model);
       const GraphId graph : std::views::reverse(graphs)) {
    ShapeNodes emit(draft, graph, study.inference());
    for (const NodeId node : std::vector(model.graphs[graph].nodes)) {
      emit.work_on(node);
      if (has_trait(model, node, infer::takes_a_branch) && varies[input_of(model, node, 0)]) {
        select_between_branches(draft, study, node, operators, emit);
      } else {
        emit.keep(node);
      }
    }
    model.graphs[graph].nodes = emit.take();
  }
  return graphs_in_use(model).size() < before;
}

}  // namespace dimwise::rewrite
