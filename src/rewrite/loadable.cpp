#include "rewrite/loadable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "analysis/listing.hpp"
#include "graph/builder.hpp"
#include "infer/formulas.hpp"
#include "rewrite/queries.hpp"

namespace dimwise::rewrite {
namespace {

using graph::Model;
using graph::PlacedNode;

bool is_standard(const Model& model, NodeId node, std::string_view name) {
  return node != none && standard_op(model, node) == name;
}

void tally(std::vector<NodeCount>& counts, std::string_view kind, std::string_view op) {
  const auto found = std::ranges::find(counts, op, &NodeCount::op);
  if (found != counts.end()) {
    ++found->count;
  } else {
    counts.push_back({std::string(kind), std::string(op), 1});
  }
}

void note(const analysis::Study& study, Plan& plan, NodeId node, const char* code,
          std::string_view what, Severity severity = Severity::note) {
  const NodeRef named = analysis::node_at(study, {node});
  plan.diagnostics.push_back({severity, code, named, analysis::sentence(named, what), {}});
}

GraphId untaken_branch(const analysis::Study& study, NodeId id) {
  const Model& model = study.model();
  const graph::Node& node = model.nodes[id];
  if (!is_standard(model, id, "If") || model.inputs_of(node).empty()) return none;
  const ValueId flag = model.inputs_of(node)[0];
  if (flag == none) return none;
  infer::Value value = study.inference().values[flag];
  if (!value.has_elements) infer::load_elements(model, value, 1);
  if (value.elements.size() != 1 || !value.elements[0].is_constant()) return none;
  const std::string_view name = value.elements[0].is(0) ? "then_branch" : "else_branch";
  for (const graph::Attribute& attribute : model.attributes_of(node)) {
    if (attribute.name == name && attribute.kind == graph::AttributeKind::graph &&
        !attribute.is_reference) {
      return static_cast<GraphId>(attribute.integer);
    }
  }
  return none;
}

/// Inference keeps nothing of a branch that is not taken, or that fails.
bool is_forgotten(const Model& model, const infer::Inference& inference, GraphId body) {
  const auto is_known = [&](ValueId id) {
    return id != none && inference.values[id].kind != graph::TypeKind::unknown;
  };
  const std::vector<NodeId>& nodes = model.graphs[body].nodes;
  return !nodes.empty() && std::ranges::none_of(nodes, [&](NodeId node) {
    return std::ranges::any_of(model.outputs_of(model.nodes[node]), is_known);
  });
}

/// Gives the node that is about to be added bodies of its own, which share the old ones' values.
void adopt_bodies(Model& model, graph::Node& node) {
  const std::uint32_t old =
      std::exchange(node.attributes.first, graph::next_index(model.attributes));
  for (std::uint32_t i = 0; i < node.attributes.count; ++i) {
    graph::Attribute attribute = model.attributes[old + i];
    if (attribute.kind == graph::AttributeKind::graph && !attribute.is_reference) {
      graph::Graph body = model.graphs[static_cast<GraphId>(attribute.integer)];
      body.owner = graph::next_index(model.nodes);
      attribute.integer = graph::next_index(model.graphs);
      model.graphs.push_back(std::move(body));
    }
    model.attributes.push_back(attribute);
  }
}

/// The model, with a twin after each of these branches' Ifs that an input of its own decides.
Model with_open_twins(Model model, const std::set<GraphId>& branches) {
  const graph::TypeId flag_type = graph::next_index(model.types);
  model.types.push_back({graph::TypeKind::tensor, DType::boolean, true});
  std::unordered_map<NodeId, NodeId> twins;
  for (const GraphId branch : branches) {
    const ValueId flag = graph::next_index(model.values);
    model.values.push_back({.declared = flag_type, .is_input = true});
    model.graphs[graph::main_graph].inputs.push_back(flag);
    graph::Node twin = model.nodes[model.graphs[branch].owner];
    adopt_bodies(model, twin);
    twin.inputs = {graph::next_index(model.edges), 1};
    model.edges.push_back(flag);
    twin.outputs.first = graph::next_index(model.edges);
    for (std::uint32_t i = 0; i < twin.outputs.count; ++i) {
      model.edges.push_back(graph::next_index(model.values));
      model.values.push_back({.graph = twin.graph, .producer = graph::next_index(model.nodes)});
    }
    twins[model.graphs[branch].owner] = graph::next_index(model.nodes);
    model.nodes.push_back(twin);
  }
  for (graph::Graph& graph : model.graphs) {
    for (const NodeId node : std::exchange(graph.nodes, {})) {
      graph.nodes.push_back(node);
      if (const auto twin = twins.find(node); twin != twins.end())
        graph.nodes.push_back(twin->second);
    }
  }
  return model;
}

/// Those of the untaken branches that fail when they are entered, or hold a branch that may.
std::set<GraphId> failing_among(const analysis::Study& study, const std::set<GraphId>& untaken) {
  const Model model = with_open_twins(study.model(), untaken);
  const infer::Inference entered = infer::infer(model, study.options());
  std::set<GraphId> failing;
  for (GraphId id = 0; id < model.graphs.size(); ++id) {
    if (!is_standard(model, model.graphs[id].owner, "If") || !is_forgotten(model, entered, id)) {
      continue;
    }
    for (GraphId outer = id; outer != none; outer = model.graphs[outer].parent) {
      if (untaken.contains(outer)) failing.insert(outer);
    }
  }
  return failing;
}

/// A node that yields an empty value of that type, if there is such a node.
std::optional<PlacedNode> empty_like(const infer::Value& value, std::string name) {
  if (value.dtype == DType::unknown) return std::nullopt;
  PlacedNode node{.outputs = {std::move(name)}};
  if (value.kind == graph::TypeKind::tensor) {
    node.op = "Constant";
    node.attributes.push_back(
        {.name = "value", .kind = graph::AttributeKind::tensor, .tensor = {value.dtype, {0}}});
  } else if (value.kind == graph::TypeKind::sequence) {
    node.op = "SequenceEmpty";
    node.attributes.push_back({.name = "dtype", .integer = static_cast<std::int64_t>(value.dtype)});
  } else {
    return std::nullopt;
  }
  return node;
}

bool empty_branch(const analysis::Study& study, GraphId id, Plan& plan) {
  const Model& model = study.model();
  const graph::Graph& body = model.graphs[id];
  const auto results = model.outputs_of(model.nodes[body.owner]);
  if (results.size() != body.outputs.size()) return false;
  std::vector<PlacedNode> nodes;
  std::map<ValueId, graph::NewType> types;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const ValueId output = body.outputs[i];
    if (results[i] == none || model.values[output].graph != id) return false;
    const infer::Value& result = study.inference().values[results[i]];
    auto node = empty_like(result, std::string(model.values[output].name));
    if (!node) return false;
    graph::NewType type{result.dtype};
    if (result.kind == graph::TypeKind::sequence) type.containers.emplace_back();
    if (types.emplace(output, std::move(type)).second) nodes.push_back(std::move(*node));
  }
  for (auto& [output, type] : types) plan.edits.types[output] = std::move(type);
  for (const PlacedNode& node : nodes) tally(plan.summary.added, "", node.op);
  for (const NodeId node : body.nodes) {
    tally(plan.summary.removed, "dead", graph::full_name(model.operators[model.nodes[node].op]));
  }
  plan.edits.graphs[id].nodes = std::move(nodes);
  plan.edits.dropped_initializers.insert(body.initializers.begin(), body.initializers.end());
  return true;
}

/// Empty unless `value` is the end of a veil: Reshape(x, Add(Shape(x), Shape(Compress(x, mask)))).
std::vector<ValueId> veil_ending_in(const Model& model, ValueId value) {
  const auto operand = [&](ValueId of, std::string_view op, std::size_t index) {
    if (of == none || !is_standard(model, model.values[of].producer, op)) return none;
    const auto inputs = model.inputs_of(model.nodes[model.values[of].producer]);
    return index < inputs.size() ? inputs[index] : none;
  };
  const ValueId data = operand(value, "Reshape", 0);
  const ValueId target = operand(value, "Reshape", 1);
  const ValueId shape = operand(target, "Add", 0);
  const ValueId zero = operand(target, "Add", 1);
  const ValueId nothing = operand(zero, "Shape", 0);
  if (data == none || operand(nothing, "Compress", 0) != data ||
      operand(shape, "Shape", 0) != data) {
    return {};
  }
  return {nothing, zero, shape, target, value};
}

/// Under SAME the kernel and the specification give size times stride, but onnx adds the padding.
bool pads_output_under_same(const Model& model, NodeId id) {
  if (!is_standard(model, id, "ConvTranspose")) return false;
  const graph::Attribute* mode = attribute_of(model, id, "auto_pad");
  const graph::Attribute* padding = attribute_of(model, id, "output_padding");
  return mode != nullptr && !mode->is_reference && mode->text.starts_with("SAME") &&
         padding != nullptr && !padding->is_reference &&
         padding->kind == graph::AttributeKind::integers &&
         attribute_of(model, id, "output_shape") == nullptr &&
         std::ranges::any_of(Model::view(model.integers, padding->list),
                             [](std::int64_t extra) { return extra != 0; });
}

/// The kernel of Concat passes over an empty input, whatever its other sizes. onnx does not.
bool joins_unequal_sizes(const analysis::Study& study, NodeId id) {
  const Model& model = study.model();
  const graph::Node& node = model.nodes[id];
  if (!is_standard(model, id, "Concat")) return false;
  const graph::Attribute* axis = attribute_of(model, id, "axis");
  if (axis == nullptr || axis->is_reference) return false;
  std::map<int, std::int64_t> sizes;
  for (const ValueId input : model.inputs_of(node)) {
    if (input == none) return false;
    const infer::Shape& shape = study.inference().values[input].shape;
    for (int i = 0; i < shape.rank(); ++i) {
      const auto size = shape[i].value();
      if (!size || i == axis->integer || i - shape.rank() == axis->integer) continue;
      if (sizes.emplace(i, *size).first->second != *size) return true;
    }
  }
  return false;
}

class Veiler {
 public:
  Veiler(const Model& model, Plan& plan) : model_(model), plan_(plan) {
    for (const graph::Value& value : model.values) names_.emplace(value.name);
  }

  /// `veiled` gives, for some nodes, how many of their first inputs to veil.
  void rebuild(GraphId id, const std::map<NodeId, std::size_t>& veiled) {
    graph::GraphEdit& edit = plan_.edits.graphs[id];
    edit.nodes.emplace();
    for (const NodeId node : model_.graphs[id].nodes) {
      PlacedNode placed{.original = node,
                        .inputs = names_of(model_.inputs_of(model_.nodes[node])),
                        .outputs = names_of(model_.outputs_of(model_.nodes[node]))};
      const auto found = veiled.find(node);
      for (std::size_t i = 0; found != veiled.end() && i < found->second; ++i) {
        placed.inputs[i] = veil(placed.inputs[i], edit);
      }
      edit.nodes->push_back(std::move(placed));
    }
  }

 private:
  [[nodiscard]] std::vector<std::string> names_of(std::span<const ValueId> ids) const {
    std::vector<std::string> names;
    for (const ValueId id : ids) names.emplace_back(id == none ? "" : model_.values[id].name);
    return names;
  }

  std::string fresh(std::string_view role) {
    std::string name;
    do {
      name = fmt::format("veil_{}_{}", role, counter_++);
    } while (!names_.insert(name).second);
    return name;
  }

  // Only a run shows that Compress keeps nothing, and it does so at no cost.
  std::string veil(const std::string& data, graph::GraphEdit& edit) {
    const auto add = [&](const char* op, std::vector<std::string> inputs, std::string_view role) {
      edit.nodes->push_back({.op = op, .inputs = std::move(inputs), .outputs = {fresh(role)}});
      tally(plan_.summary.added, "", op);
      return edit.nodes->back().outputs[0];
    };
    const std::string mask = fresh("mask");
    edit.initializers.push_back({mask, none, {DType::boolean, {1}, std::string(1, '\0')}});
    const std::string nothing = add("Compress", {data, mask}, "nothing");
    const std::string zero = add("Shape", {nothing}, "zero");
    const std::string shape = add("Shape", {data}, "shape");
    const std::string target = add("Add", {shape, zero}, "target");
    return add("Reshape", {data, target}, "output");
  }

  const Model& model_;
  Plan& plan_;
  std::unordered_set<std::string> names_;
  int counter_ = 0;
};

}  // namespace

bool empty_impossible_branches(const analysis::Study& study, Plan& plan) {
  const Model& model = study.model();
  std::set<GraphId> untaken;
  for (NodeId node = 0; node < model.nodes.size(); ++node) {
    const GraphId branch = untaken_branch(study, node);
    const GraphId around = model.nodes[node].graph;
    if (branch != none && !is_forgotten(model, study.inference(), around)) untaken.insert(branch);
  }
  if (untaken.empty()) return false;
  bool has_emptied = false;
  for (const GraphId branch : failing_among(study, untaken)) {
    if (!empty_branch(study, branch, plan)) continue;
    has_emptied = true;
    note(study, plan, model.graphs[branch].owner, "branch-emptied",
         "has a branch that is never taken and does not fit these shapes; it was emptied, since "
         "ONNX Runtime would refuse to load it");
  }
  return has_emptied;
}

void warn_of_empty_stacks(const analysis::Study& study, Plan& plan) {
  for (NodeId node = 0; node < study.model().nodes.size(); ++node) {
    if (!stacks_undeclared_sizes(study.model(), study.inference(), node)) continue;
    note(study, plan, node, "empty-stack-may-change",
         "may make no pass, and its body does not declare the sizes that it stacks; ONNX Runtime "
         "may infer them from the shapes now stated, and give the empty result another shape",
         Severity::warning);
  }
}

std::vector<NodeId> unveiled_departures(const analysis::Study& study) {
  constexpr int first_opset_with_compress = 9;
  const Model& model = study.model();
  const std::vector<NodeId>& departures = study.inference().departures;
  const std::set<NodeId> departs(departures.begin(), departures.end());
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < model.nodes.size(); ++id) {
    if (!departs.contains(id) && !joins_unequal_sizes(study, id) &&
        !pads_output_under_same(model, id))
      continue;
    const graph::Node& node = model.nodes[id];
    const graph::Operator& op = model.operators[node.op];
    const ValueId data = node.inputs.count == 0 ? none : model.inputs_of(node)[0];
    if (op.domain.empty() && op.opset >= first_opset_with_compress && data != none &&
        veil_ending_in(model, data).empty() &&
        std::ranges::any_of(study.inference().values[data].shape, &sym::Expr::is_constant)) {
      nodes.push_back(id);
    }
  }
  return nodes;
}

void veil_departures(const analysis::Study& study, Plan& plan) {
  const Model& model = study.model();
  std::map<GraphId, std::map<NodeId, std::size_t>> departing;
  for (const NodeId id : unveiled_departures(study)) {
    const graph::Node& node = model.nodes[id];
    departing[node.graph][id] = is_standard(model, id, "Concat") ? node.inputs.count : 1;
    note(study, plan, id, "input-veiled",
         "runs otherwise than onnx infers at these sizes, so nodes that change nothing were added "
         "to hide the shape of its input from that inference");
  }
  if (departing.empty()) return;
  Veiler veiler(model, plan);
  for (const auto& [graph, nodes] : departing) veiler.rebuild(graph, nodes);
}

std::vector<ValueId> veiling_values(const Model& model) {
  std::vector<ValueId> values;
  for (ValueId id = 0; id < model.values.size(); ++id) {
    for (const ValueId part : veil_ending_in(model, id)) values.push_back(part);
  }
  return values;
}

}  // namespace dimwise::rewrite
