#include "onnx/writer.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/name_hash.hpp"
#include "onnx/encoding.hpp"
#include "onnx/outline.hpp"

namespace dimwise::onnx {
namespace {

using graph::GraphId;
using graph::NodeId;
using graph::none;
using graph::ValueId;

struct Job {
  const graph::Model& model;
  const graph::Edits& edits;
  Outline outline;
  Edited result = {};
  /// Thousands of values share a few types.
  std::map<graph::NewType, Pieces> encoded_types = {};
};

class GraphWriter {
 public:
  GraphWriter(Job& job, GraphId id)
      : job_(job), model_(job.model), old_(job.outline.graph(id)), draft_(old_.fields) {
    const auto found = job.edits.graphs.find(id);
    if (found != job.edits.graphs.end()) edit_ = &found->second;
    for (const ValueId value : old_.values) ids_.emplace(model_.values[value].name, value);
  }

  Draft write() && {
    if (!old_.is_function) keep_initializers();
    add_initializers();
    write_nodes();
    write_interface();
    write_value_infos();
    return std::move(draft_);
  }

 private:
  /// The graph's own value of that name in the original.
  [[nodiscard]] ValueId id_of(std::string_view name) const {
    const auto found = ids_.find(name);
    return found == ids_.end() ? none : found->second;
  }

  [[nodiscard]] const graph::NewType* type_of(ValueId id) const {
    const auto found = job_.edits.types.find(id);
    return found == job_.edits.types.end() ? nullptr : &found->second;
  }

  void keep_initializers() {
    for (const Field& field : draft_.fields()) {
      const bool is_sparse = field.holds_bytes(sparse_initializer_tag);
      if (!is_sparse && !field.holds_bytes(initializer_tag)) continue;
      const std::string_view name = name_of_tensor(field.payload, is_sparse);
      if (job_.edits.dropped_initializers.contains(id_of(name))) {
        draft_.drop(field);
      } else {
        ++job_.result.initializers;
      }
    }
  }

  void add_initializers() {
    if (edit_ == nullptr) return;
    const bool needs_nodes = old_.is_function || model_.ir_version < 4;
    for (const graph::PlacedInitializer& placed : edit_->initializers) {
      const Field* moved =
          placed.original == none ? nullptr : job_.outline.initializer(placed.original);
      const bool is_sparse = moved != nullptr && moved->holds_bytes(sparse_initializer_tag);
      const Pieces tensor = moved != nullptr ? rename_tensor(moved->payload, is_sparse, placed.name)
                                             : encode_tensor(placed.tensor, placed.name);
      if (needs_nodes) {
        nodes_.emplace_back().add_message(old_.tags.node,
                                          encode_constant(tensor, is_sparse, placed.name));
      } else {
        const std::uint32_t tag = is_sparse ? sparse_initializer_tag : initializer_tag;
        draft_.additions(tag).add_message(tag, tensor);
        ++job_.result.initializers;
        if (moved == nullptr) ++job_.result.initializers_added;
      }
      defined_.insert(placed.name);
      if (moved != nullptr) arrivals_.emplace_back(placed.original, placed.name);
    }
  }

  void write_nodes() {
    if (edit_ != nullptr && edit_->nodes) {
      for (const graph::PlacedNode& placed : *edit_->nodes) place(placed);
    } else {
      for (const NodeId id : old_.nodes) nodes_.push_back(write_node(id, nullptr));
    }
    job_.result.nodes += std::ssize(nodes_);
    draft_.set_all(old_.tags.node, std::move(nodes_));
  }

  void place(const graph::PlacedNode& placed) {
    nodes_.push_back(write_node(placed.original, &placed));
    defined_.insert(placed.outputs.begin(), placed.outputs.end());
    if (placed.takes_over != none && id_of(placed.outputs[0]) != placed.takes_over) {
      arrivals_.emplace_back(placed.takes_over, placed.outputs[0]);
    }
    if (placed.original == none || placed.yields_other_values) return;
    const auto outputs = model_.outputs_of(model_.nodes[placed.original]);
    for (std::size_t i = 0; i < std::min(outputs.size(), placed.outputs.size()); ++i) {
      if (outputs[i] == none || placed.outputs[i].empty()) continue;
      if (id_of(placed.outputs[i]) != outputs[i])
        arrivals_.emplace_back(outputs[i], placed.outputs[i]);
    }
  }

  /// The whole field.
  Pieces write_node(NodeId id, const graph::PlacedNode* placed) {
    const Field field = id == none ? Field{} : job_.outline.node(id);
    const bool has_bodies = id != none && job_.outline.has_bodies(id);
    if (placed == nullptr && !has_bodies) return Pieces(field.whole);
    Draft node(field.payload);
    if (has_bodies) write_bodies(node, id);
    if (placed != nullptr) edit_node(node, *placed);
    if (!node.is_changed() && field.holds_bytes(old_.tags.node)) return Pieces(field.whole);
    Pieces whole;
    whole.add_message(old_.tags.node, node.finish());
    return whole;
  }

  void write_bodies(Draft& node, NodeId id) {
    auto next = model_.attributes_of(model_.nodes[id]).begin();
    for (const Field& field : node.fields()) {
      if (!field.holds_bytes(5)) continue;
      Draft attribute(field.payload);
      visit_bodies(model_, *next++, attribute.fields(), [&](const Field& body, GraphId inner) {
        attribute.set_payload(body, GraphWriter(job_, inner).write().finish());
      });
      node.set_payload(field, attribute.finish());
    }
  }

  void restate(const Field& field, std::string_view name, const graph::NewType* type) {
    if (type == nullptr && name == last_payload(field.payload, 1)) return;
    const Pieces info = edit_value_info(field.payload, name, type);
    if (type != nullptr && !info.is(field.payload)) ++job_.result.types_replaced;
    draft_.set_payload(field, info);
  }

  void write_interface() {
    const bool has_outputs = edit_ != nullptr && edit_->outputs;
    if (old_.is_function) {
      if (has_outputs) draft_.set_texts(old_.tags.output, *edit_->outputs);
      return;
    }
    std::size_t position = 0;
    for (const Field& field : draft_.fields()) {
      const bool is_input = field.holds_bytes(graph_input_tag);
      if (!is_input && !field.holds_bytes(old_.tags.output)) continue;
      std::string_view name = last_payload(field.payload, 1);
      const ValueId id = id_of(name);
      if (is_input && (job_.edits.dropped_initializers.contains(id) ||
                       job_.edits.frozen_initializers.contains(id))) {
        draft_.drop(field);
        continue;
      }
      if (!is_input && has_outputs) name = edit_->outputs->at(position++);
      restate(field, name, type_of(id));
      described_.insert(name);
    }
  }

  /// Whether the result's graph defines nothing under the name of this, its own value.
  [[nodiscard]] bool is_gone(ValueId id) const {
    const graph::Value& value = model_.values[id];
    const bool loses_producer = value.producer != none && edit_ != nullptr && edit_->nodes;
    return (loses_producer || job_.edits.dropped_initializers.contains(id)) &&
           !defined_.contains(value.name);
  }

  void write_value_infos() {
    const std::uint32_t tag = old_.tags.value_info;
    graph::NameSet<std::string_view> seen;
    for (const Field& field : draft_.fields()) {
      if (!field.holds_bytes(tag)) continue;
      const std::string_view name = last_payload(field.payload, 1);
      const ValueId id = id_of(name);
      const bool is_stray = !seen.insert(name).second || id == none;
      // A stray entry must not come to describe a new value that happens to get its name.
      const bool is_dropped = id == none ? defined_.contains(name)
                                         : is_gone(id) || job_.edits.dropped_types.contains(id);
      if (is_dropped || (is_stray && job_.edits.drops_stray_types)) {
        draft_.drop(field);
        ++job_.result.types_dropped;
      } else {
        restate(field, name, type_of(id));
        described_.insert(name);
      }
    }
    for (const ValueId id : old_.values) {
      const graph::NewType* type = type_of(id);
      const std::string_view name = model_.values[id].name;
      if (type == nullptr || is_gone(id) || !described_.insert(name).second) continue;
      const auto [encoded, is_new] = job_.encoded_types.try_emplace(*type);
      if (is_new) encoded->second = encode_type(*type);
      Pieces info;
      info.add_text(1, name);
      info.add_message(2, encoded->second);
      draft_.additions(tag).add_message(tag, info);
      ++job_.result.types_added;
    }
    for (const auto& [id, name] : arrivals_) {
      const Field* info = job_.outline.value_info(id);
      if (info == nullptr && type_of(id) == nullptr) continue;
      if (job_.edits.dropped_types.contains(id) || !described_.insert(name).second) continue;
      const std::string_view old = info == nullptr ? std::string_view() : info->payload;
      draft_.additions(tag).add_message(tag, edit_value_info(old, name, type_of(id)));
    }
  }

  Job& job_;
  const graph::Model& model_;
  const Outline::Graph& old_;
  const graph::GraphEdit* edit_ = nullptr;
  Draft draft_;
  graph::NameMap<std::string_view, ValueId> ids_;
  std::vector<Pieces> nodes_;
  /// The names that placed nodes and initializers define.
  graph::NameSet<std::string_view> defined_;
  /// Values that come from another graph or get another name, with that name.
  std::vector<std::pair<ValueId, std::string_view>> arrivals_;
  graph::NameSet<std::string_view> described_;
};

void write_metadata(Draft& model, std::string_view key, const std::optional<std::string>& value) {
  constexpr std::uint32_t tag = 14;
  bool is_wanted = value.has_value();
  const auto entry_from = [&](std::string_view old) {
    Draft entry(old);
    entry.set_text(1, key);
    entry.set_text(2, *value);
    return entry.finish();
  };
  for (const Field& field : model.fields()) {
    if (!field.holds_bytes(tag) || read_entry(field.payload).first != key) continue;
    if (std::exchange(is_wanted, false)) {
      model.set_payload(field, entry_from(field.payload));
    } else {
      model.drop(field);
    }
  }
  if (is_wanted) model.additions(tag).add_message(tag, entry_from({}));
}

}  // namespace

Edited apply_edits(std::string_view original, const graph::Model& model,
                   const graph::Edits& edits) {
  Job job{model, edits, Outline(original, model)};
  Draft draft(original);
  // A main graph that came in several pieces leaves as one.
  const Draft main = GraphWriter(job, graph::main_graph).write();
  if (main.is_changed()) draft.edit_message(7, [&](std::string_view) { return main.finish(); });
  auto function = model.functions.begin();
  for (const Field& field : draft.fields()) {
    if (!field.holds_bytes(25)) continue;
    if (edits.drops_functions) {
      draft.drop(field);
    } else {
      draft.set_payload(field, GraphWriter(job, function++->body).write().finish());
    }
  }
  for (const auto& [key, value] : edits.metadata) write_metadata(draft, key, value);
  job.result.bytes = draft.finish();
  return std::move(job.result);
}

}  // namespace dimwise::onnx
