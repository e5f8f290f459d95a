#include "rewrite/editor/changes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>

#include "graph/name_hash.hpp"
#include "rewrite/editor/emitter.hpp"

namespace dimwise::rewrite {
namespace {

using Names = std::unordered_multiset<std::string_view, graph::NameHash>;

constexpr std::string_view fold_prefix = "fold/";

class Editor {
 public:
  Editor(const graph::Model& model, const graph::Model& original)
      : model_(model), original_(original), readers_(reader_counts(model)) {
    for (const graph::Value& value : original.values) note_name(value.name);
    for (const graph::Node& node : original.nodes) note_name(node.name);
  }

  graph::Edits run() {
    if (model_.graphs.size() > 1) {
      for (const GraphId graph : graphs_in_use(model_)) {
        for (const ValueId value : defined_in(graph)) in_use_.insert(model_.values[value].name);
      }
      for (const GraphId root : root_graphs(model_)) rename_collisions(root);
    }
    for (const GraphId graph : graphs_in_use(model_)) edit(graph);
    drop_unread_weights();
    return std::move(edits_);
  }

 private:
  void note_name(std::string_view name) {
    if (name.starts_with(fold_prefix) || name.starts_with(free_prefix) || is_safeguard(name))
      taken_.emplace(name);
  }

  std::string fresh_name(std::string_view stem, std::string_view prefix = fold_prefix) {
    int& count = counts_[std::string(stem)];
    while (true) {
      std::string name = fmt::format("{}{}_{}", prefix, stem, ++count);
      if (taken_.insert(name).second) return name;
    }
  }

  std::string name_of(ValueId id) {
    if (id == none) return {};
    const graph::Value& value = model_.values[id];
    if (const auto known = new_names_.find(id); known != new_names_.end()) return known->second;
    if (id < original_.values.size()) return std::string(value.name);
    if (value.producer == none) return new_names_[id] = fresh_name(ops::constant);
    return new_names_[id] = name_for(value.producer);
  }

  std::string name_for(NodeId added) {
    const bool is_freed = !model_.nodes[added].name.empty() || added < original_.nodes.size();
    return fresh_name(model_.operators[model_.nodes[added].op].name, is_safeguard(model_, added)
                                                                         ? safeguard_prefix
                                                                     : is_freed ? free_prefix
                                                                                : fold_prefix);
  }

  [[nodiscard]] std::vector<ValueId> defined_in(GraphId id) const {
    const graph::Graph& graph = model_.graphs[id];
    std::vector<ValueId> values = graph.inputs;
    values.insert(values.end(), graph.initializers.begin(), graph.initializers.end());
    for (const NodeId node : graph.nodes) {
      values.insert(values.end(), outputs_of(model_, node).begin(), outputs_of(model_, node).end());
    }
    std::erase_if(values, [this](ValueId value) { return value >= original_.values.size(); });
    return values;
  }

  // What left a branch must differ from every other name. What stayed in a body may have hidden an
  // outer value harmlessly, but now that one may come earlier, or be read there.
  void rename_collisions(GraphId graph) {
    const std::vector<ValueId> values = defined_in(graph);
    for (const ValueId id : values) {
      const graph::Value& value = model_.values[id];
      const bool collides = original_.values[id].graph != graph
                                ? in_use_.count(value.name) > 1
                                : value.producer != none && around_.contains(value.name);
      if (collides) new_names_[id] = fresh_name(value.name);
    }
    const auto show = [this](std::span<const ValueId> ids, bool is_visible) {
      for (const ValueId id : ids) {
        if (id >= original_.values.size() || new_names_.contains(id)) continue;
        if (is_visible) {
          around_.insert(model_.values[id].name);
        } else {
          around_.erase(around_.find(model_.values[id].name));
        }
      }
    };
    show(values, true);
    for (const NodeId node : model_.graphs[graph].nodes) {
      for (const GraphId body : bodies_of(model_, node)) {
        show(outputs_of(model_, node), false);
        rename_collisions(body);
        show(outputs_of(model_, node), true);
      }
    }
    show(values, false);
  }

  [[nodiscard]] graph::NewTensor new_tensor(graph::TensorId id) const {
    const graph::Tensor& tensor = model_.tensors[id];
    return {tensor.dtype, tensor.dims, std::string(tensor.bytes)};
  }

  [[nodiscard]] graph::NewAttribute new_attribute(const graph::Attribute& attribute) const {
    graph::NewAttribute made{std::string(attribute.name), attribute.kind, attribute.integer,
                             attribute.real, std::string(attribute.text)};
    const auto copy = [&](const auto& array, auto& list) {
      for (const auto& item : graph::Model::view(array, attribute.list)) list.emplace_back(item);
    };
    switch (attribute.kind) {
      using enum graph::AttributeKind;
      case integer:
      case real:
      case text: break;
      case integers: copy(model_.integers, made.integers); break;
      case reals: copy(model_.reals, made.reals); break;
      case texts: copy(model_.texts, made.texts); break;
      case tensor: made.tensor = new_tensor(static_cast<graph::TensorId>(attribute.integer)); break;
      default: throw std::logic_error("a rewrite changed an attribute that cannot be written");
    }
    return made;
  }

  /// A draft keeps the original's lists and tensors where they were.
  void compare_attributes(NodeId node, graph::PlacedNode& result) const {
    const auto before = node < original_.nodes.size()
                            ? original_.attributes_of(original_.nodes[node])
                            : std::span<const graph::Attribute>();
    for (const graph::Attribute& attribute : model_.attributes_of(model_.nodes[node])) {
      const auto is_same = [&](const auto& old) { return same_attribute(model_, attribute, old); };
      if (std::ranges::none_of(before, is_same))
        result.attributes.push_back(new_attribute(attribute));
    }
    for (const graph::Attribute& old : before) {
      if (attribute_of(model_, node, old.name) == nullptr)
        result.dropped_attributes.emplace_back(old.name);
    }
  }

  graph::PlacedNode placed(NodeId node) {
    graph::PlacedNode result;
    for (const ValueId input : inputs_of(model_, node)) result.inputs.push_back(name_of(input));
    for (const ValueId output : outputs_of(model_, node)) result.outputs.push_back(name_of(output));
    const bool is_new = node >= original_.nodes.size();
    if (is_new) {
      result.op = model_.operators[model_.nodes[node].op].name;
      result.domain = model_.operators[model_.nodes[node].op].domain;
      const bool has_new_output = outputs_of(model_, node)[0] >= original_.values.size();
      if (!has_new_output) result.takes_over = outputs_of(model_, node)[0];
      const std::string_view given = model_.nodes[node].name;
      result.name = given.starts_with(check_prefix) ? std::string(given)
                    : has_new_output                ? result.outputs[0]
                                                    : name_for(node);
    } else {
      result.original = node;
      result.yields_other_values = std::ranges::any_of(
          outputs_of(model_, node),
          [this](ValueId id) { return id != none && id >= original_.values.size(); });
    }
    compare_attributes(node, result);
    return result;
  }

  [[nodiscard]] bool is_unchanged(GraphId graph) const {
    const auto is_same = [this](ValueId now, ValueId before) {
      return now == before && !new_names_.contains(now);
    };
    const auto is_same_node = [&](NodeId now, NodeId before) {
      if (now != before) return false;
      graph::PlacedNode changes;
      compare_attributes(now, changes);
      return changes.attributes.empty() && changes.dropped_attributes.empty() &&
             std::ranges::equal(inputs_of(model_, now), inputs_of(original_, now), is_same) &&
             std::ranges::equal(outputs_of(model_, now), outputs_of(original_, now), is_same);
    };
    return std::ranges::equal(model_.graphs[graph].nodes, original_.graphs[graph].nodes,
                              is_same_node);
  }

  void edit(GraphId id) {
    if (is_unchanged(id)) return;
    const graph::Graph& graph = model_.graphs[id];
    graph::GraphEdit& edit = edits_.graphs[id];
    // ONNX Runtime refuses two nodes of one name in a graph.
    const auto has_moved = [&](NodeId node) {
      return node < original_.nodes.size() && original_.nodes[node].graph != id;
    };
    Names node_names;
    if (std::ranges::any_of(graph.nodes, has_moved)) {
      for (const NodeId node : graph.nodes) node_names.insert(model_.nodes[node].name);
    }
    edit.nodes.emplace().reserve(graph.nodes.size());
    for (const NodeId node : graph.nodes) {
      edit.nodes->push_back(placed(node));
      const std::string_view name = model_.nodes[node].name;
      if (has_moved(node) && !name.empty() && node_names.count(name) > 1) {
        edit.nodes->back().name = fresh_name(name);
      }
    }
    for (const ValueId weight : graph.initializers) {
      if (readers_[weight] == 0) continue;
      if (weight >= original_.values.size()) {
        edit.initializers.push_back(
            {name_of(weight), none, new_tensor(model_.values[weight].initializer)});
      } else if (original_.values[weight].graph != id) {
        edit.initializers.push_back({name_of(weight), weight});
      }
    }
    const auto is_renamed = [this](ValueId output) { return new_names_.contains(output); };
    if (std::ranges::none_of(graph.outputs, is_renamed)) return;
    edit.outputs.emplace();
    for (const ValueId output : graph.outputs) edit.outputs->push_back(name_of(output));
  }

  // A weight that the original never read is not a rewrite's to remove. Nor is one that is an
  // input, as all are before IR version 4.
  void drop_unread_weights() {
    if (original_.ir_version < 4) return;
    const std::vector<std::uint32_t> first_readers = reader_counts(original_);
    for (const GraphId graph : graphs_in_use(model_)) {
      for (const ValueId weight : original_.graphs[graph].initializers) {
        if (first_readers[weight] != 0 && readers_[weight] == 0 &&
            !model_.values[weight].is_input) {
          edits_.dropped_initializers.insert(weight);
        }
      }
    }
  }

  const graph::Model& model_;
  const graph::Model& original_;
  std::vector<std::uint32_t> readers_;
  graph::Edits edits_;
  std::unordered_map<ValueId, std::string> new_names_;
  /// All names that begin with a prefix of ours.
  graph::NameSet<std::string> taken_;
  graph::NameMap<std::string, int> counts_;
  Names in_use_;
  /// Those of the graphs around the one whose collisions are being looked for.
  Names around_;
};

std::string_view word_for(Removal why, Basis basis) {
  switch (why) {
    case Removal::no_op: return "no-op";
    case Removal::repeated: return "repeated";
    case Removal::decided: return "decided";
    case Removal::unread: break;
  }
  return basis == Basis::contents ? "dead" : "folded";
}

}  // namespace

graph::Edits edits_for(const Draft& draft, const graph::Model& original) {
  return Editor(draft.model(), original).run();
}

void count_changes(const Draft& draft, const graph::Model& original, RewriteSummary& summary) {
  const graph::Model& model = draft.model();
  const std::vector<Basis> bases = bases_of_nodes(original);
  summary.shape_nodes_before = std::ranges::count(bases, Basis::shapes);
  summary.shape_nodes_after = std::ranges::count(bases_of_nodes(model), Basis::shapes);

  std::vector<bool> stays(model.nodes.size());
  for (const GraphId graph : graphs_in_use(model)) {
    for (const NodeId node : model.graphs[graph].nodes) stays[node] = true;
  }
  // By the reason for a removal, which is empty for an addition, and by OperatorId.
  std::map<std::pair<std::string_view, graph::OperatorId>, std::int64_t> by_id;
  for (NodeId node = 0; node < model.nodes.size(); ++node) {
    const bool is_new = node >= original.nodes.size();
    if (stays[node] != is_new) continue;
    const Removal why = draft.removal_of(node);
    summary.branches_inlined += why == Removal::decided ? 1 : 0;
    ++by_id[{is_new ? "" : word_for(why, bases[node]), model.nodes[node].op}];
  }
  std::map<std::pair<std::string_view, std::string>, std::int64_t> by_name;
  for (const auto& [key, count] : by_id) {
    by_name[{key.first, graph::full_name(model.operators[key.second])}] += count;
  }
  for (const auto& [key, count] : by_name) {
    (key.first.empty() ? summary.added : summary.removed)
        .push_back({std::string(key.first), key.second, count});
  }
}

}  // namespace dimwise::rewrite
