// The new order of each graph's nodes as it grows, and what those nodes already provide.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "rewrite/editor/knowledge.hpp"

namespace dimwise::rewrite {

/// Graphs are opened and closed as they nest. A node joins the end of any graph that is open, which
/// puts it before the nodes whose bodies are being laid out. A `scope` is an open graph, and sees
/// the values of those around it.
class Layout {
 public:
  /// A value whose shape, or whose elements, are those of a table.
  struct Holder {
    ValueId value;
    TableId table;
    bool is_shape;
  };

  Layout(Draft& draft, Knowledge& knowledge);

  void open(GraphId graph);
  void close(GraphId graph);
  [[nodiscard]] int opset() const { return opset_; }
  [[nodiscard]] bool is_output(ValueId value) const { return is_output_[value]; }

  /// What stands for an original value from now on; `none` while its producer has no place.
  [[nodiscard]] ValueId placed(ValueId value) const { return placed_[value]; }
  /// Gives an original node its place with these inputs, unless an earlier node does the same.
  void place(NodeId node, const Inputs& inputs);
  /// Adds a node that yields the table to this graph.
  ValueId add(GraphId graph, std::string_view op, const Inputs& inputs,
              std::span<const graph::Attribute> attributes, TableId table);
  /// `original` is the literal to use if there is no such constant yet, or `none`.
  ValueId constant(TableId table, GraphId graph, ValueId original = none);
  /// Makes the open graph yield one of its outputs, which `source` equals; or with `none` for a
  /// source, which is constant.
  void yield(ValueId output, ValueId source);
  /// The innermost graph of these values.
  [[nodiscard]] GraphId innermost(const Inputs& values) const;

  [[nodiscard]] bool sees(GraphId scope, ValueId value) const;

  /// Lets later nodes read the value's shape.
  void offer_shape(ValueId value);
  /// A value with these elements, or `none`.
  [[nodiscard]] ValueId find(TableId table, GraphId scope) const;
  /// The first few lists and shapes that have the rarest of these formulas among their elements.
  [[nodiscard]] std::span<const Holder> holders(const Elements& elements) const;

 private:
  void offer(ValueId value, TableId table);
  void add_holder(Holder holder);
  void append(NodeId node);
  void add_constant_node(ValueId value, TableId table);
  NodeId find_common_subexpression(NodeId node);
  [[nodiscard]] std::uint64_t identity_of(ValueId input) const;
  [[nodiscard]] bool compute_the_same(NodeId a, NodeId b) const;

  Draft& draft_;
  graph::Model& model_;
  Knowledge& knowledge_;
  int opset_ = 0;
  /// By GraphId; 0 unless it is open.
  std::vector<int> depths_;
  std::vector<std::vector<NodeId>> orders_;
  // By ValueId.
  std::vector<ValueId> placed_;
  std::vector<bool> is_output_;
  std::vector<TableId> constant_ids_;

  std::map<std::pair<GraphId, TableId>, ValueId> constants_;
  std::unordered_map<TableId, std::vector<ValueId>> values_;
  std::unordered_map<TableId, ValueId> shapes_;
  std::unordered_map<std::uint32_t, std::vector<Holder>> holders_;
  std::unordered_map<std::uint64_t, std::vector<NodeId>> computations_;
};

}  // namespace dimwise::rewrite
