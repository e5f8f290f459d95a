#include "rewrite/free/straighten.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "graph/tensor.hpp"
#include "infer/rules/families.hpp"
#include "infer/traversal.hpp"
#include "rewrite/editor/inlining.hpp"
#include "rewrite/editor/operators.hpp"
#include "rewrite/free/refusal.hpp"
#include "rewrite/free/shape_nodes.hpp"

namespace dimwise::rewrite {
namespace {

using infer::Family;

constexpr std::size_t most_inlined_nodes = 1'000'000;

class CallInliner {
 public:
  explicit CallInliner(Draft& draft) : draft_(draft), model_(draft.model()) {}

  void visit(GraphId graph) {
    std::vector<NodeId> order;
    for (const NodeId node : std::vector(model_.graphs[graph].nodes)) place(node, order);
    model_.graphs[graph].nodes = std::move(order);
  }

 private:
  void place(NodeId node, std::vector<NodeId>& order) {
    const graph::FunctionId function = model_.operators[model_.nodes[node].op].function;
    for (const GraphId body : bodies_of(model_, node)) visit(body);
    if (function == none) return order.push_back(node);
    if (model_.nodes.size() > most_inlined_nodes)
      refuse(model_, node, "calls too many nodes to be inlined");
    const graph::Graph body = model_.graphs[model_.functions[function].body];
    const GraphId graph = model_.nodes[node].graph;
    std::map<ValueId, ValueId> copies{{none, none}};
    for (std::size_t i = 0; i < body.inputs.size(); ++i)
      copies[body.inputs[i]] = input_of(model_, node, i);
    for (const NodeId inner : body.nodes) place(copy(inner, node, graph, copies), order);
    for (std::size_t i = 0; i < model_.nodes[node].outputs.count; ++i) {
      const ValueId output = outputs_of(model_, node)[i];
      if (output == none) continue;
      order.push_back(draft_.add_node(ops::identity, opset_of(model_, graph),
                                      {&copies[body.outputs[i]], 1}, output));
    }
  }

  NodeId copy(NodeId inner, NodeId call, GraphId graph, std::map<ValueId, ValueId>& copies) {
    graph::Node made = model_.nodes[inner];
    const graph::Operator& op = model_.operators[made.op];
    const auto is_imported = [&](const graph::Opset& one) {
      return one.domain == op.domain && one.version == op.opset;
    };
    if (op.function == none && std::ranges::none_of(model_.opsets, is_imported))
      refuse(model_, call, "calls a function of another opset than the model's");
    made.graph = graph;
    made.name = draft_.keep(fmt::format("{}/{}", label_of(model_, call), label_of(model_, inner)));
    const auto id = static_cast<NodeId>(model_.nodes.size());
    for (graph::Slice* edges : {&made.inputs, &made.outputs}) {
      const std::uint32_t first = std::exchange(edges->first, model_.edges.size());
      for (std::uint32_t i = 0; i < edges->count; ++i) {
        const ValueId value = model_.edges[first + i];
        if (edges == &made.outputs && value != none)
          model_.values[copies[value] = draft_.add_value(made.graph)].producer = id;
        model_.edges.push_back(copies[value]);
      }
    }
    made.attributes = {};
    model_.nodes.push_back(made);
    const infer::Frame frame{nullptr, call, model_.operators[model_.nodes[call].op].function, none};
    for (std::uint32_t i = 0; i < model_.nodes[inner].attributes.count; ++i) {
      const std::string_view name = model_.attributes_of(model_.nodes[inner])[i].name;
      const graph::Attribute* const given =
          find_attribute(model_, model_.nodes[inner], name, &frame);
      if (given == nullptr) continue;
      graph::Attribute own = *given;
      own.name = name;
      if (own.kind > graph::AttributeKind::texts)
        refuse(model_, call, "calls a function with an attribute that cannot be copied");
      if (own.kind == graph::AttributeKind::tensor) own.integer = copy_tensor(own.integer, call);
      if (own.kind == graph::AttributeKind::graph)
        own.integer = copy_body(own.integer, id, call, copies);
      draft_.set_attribute(id, own);
    }
    return id;
  }

  /// No file can be written with the copy, so it must be straightened away.
  GraphId copy_body(std::int64_t original, NodeId owner, NodeId call,
                    std::map<ValueId, ValueId>& copies) {
    const graph::Graph body = model_.graphs[original];
    if (!body.inputs.empty()) refuse(model_, call, "calls a function that has a loop inside");
    const auto id = static_cast<GraphId>(model_.graphs.size());
    graph::Graph made;
    made.owner = owner;
    made.parent = model_.nodes[owner].graph;
    model_.graphs.push_back(made);
    for (const ValueId weight : body.initializers) {
      made.initializers.push_back(copies[weight] = draft_.add_value(id));
      model_.values[copies[weight]].initializer =
          copy_tensor(model_.values[weight].initializer, call);
    }
    for (const NodeId inner : body.nodes) made.nodes.push_back(copy(inner, call, id, copies));
    for (const ValueId output : body.outputs) made.outputs.push_back(copies[output]);
    model_.graphs[id] = std::move(made);
    return id;
  }

  graph::TensorId copy_tensor(std::int64_t id, NodeId call) {
    const graph::Tensor stored = model_.tensors[id];
    std::string buffer;
    const auto raw = graph::read_raw(stored, buffer);
    if (!raw) refuse(model_, call, "calls a function with a constant that cannot be copied");
    return draft_.add_tensor(stored.dtype, stored.dims, std::string(*raw));
  }

  Draft& draft_;
  graph::Model& model_;
};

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

std::vector<GraphId> graphs_that_run(const graph::Model& model) {
  std::vector<GraphId> graphs = graphs_in_use(model);
  std::erase_if(graphs, [&](GraphId id) { return model.graphs[id].function != none; });
  return graphs;
}

}  // namespace

void inline_calls(Draft& draft) { CallInliner(draft).visit(graph::main_graph); }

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
  const std::size_t before = graphs_in_use(model).size();
  inline_branches(draft, study.inference(), [&](NodeId node) -> std::optional<bool> {
    const auto is_left_out = [&](std::string_view name) {
      return study.inference().fates[branch_of(model, node, name)] == infer::Fate::never_entered;
    };
    if (model.graphs[model.nodes[node].graph].function != none ||
        is_left_out("then_branch") == is_left_out("else_branch"))
      return std::nullopt;
    return is_left_out("else_branch");
  });
  if (graphs_in_use(model).size() < before) return true;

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
