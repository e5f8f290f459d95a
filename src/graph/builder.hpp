// Turns names into a Model's ids, and finds the faults of its structure.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "graph/limits.hpp"
#include "graph/model.hpp"
#include "graph/name_table.hpp"
#include "graph/order.hpp"

namespace dimwise::graph {

/// The next index of one of a Model's arrays.
template <class T>
std::uint32_t next_index(const std::vector<T>& array) {
  return static_cast<std::uint32_t>(array.size());
}

/// The stretch that has been appended since `first`.
template <class T>
Slice appended(const std::vector<T>& array, std::uint32_t first) {
  return {first, next_index(array) - first};
}

/// First import the model's opsets and add its functions. Then fill one graph at a time, in the
/// order of their ids, so that a body is filled when everything around it has its name. Within a
/// graph: inputs, initializers, nodes, `resolve_reads`, outputs, declarations.
///
/// Names must outlive the model; see `Model::storage`. Past one of `limits`, it throws.
class Builder {
 public:
  Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  /// Types, attributes and their lists are appended directly.
  Model& model() { return model_; }
  void report(Severity severity, std::string_view code, NodeId node, std::string message);

  /// For the model, or for one function. The last import of a domain counts.
  void import_opset(std::string_view domain, int version, FunctionId function = none);
  /// Also adds its empty body.
  FunctionId add_function(std::string_view domain, std::string_view name,
                          std::string_view overload);
  /// An empty body for the open node, or outside a node, for a default of the open function.
  GraphId add_body();

  void open_graph(GraphId graph, std::string_view name);
  void reserve(std::size_t nodes, std::size_t initializers);
  void add_input(std::string_view name, TypeId type);
  /// If it restates an input, that stays one only if `may_override`.
  void add_initializer(std::string_view name, TensorId tensor, bool may_override);

  /// Attributes appended to the model until `close_node` are the node's.
  void open_node();
  /// Only a hint, which saves time if it comes well before `close_node`.
  void expect_output(std::string_view name) const { names_.prefetch(graph_, name); }
  void close_node(std::string_view name, std::string_view domain, std::string_view op,
                  std::string_view overload, std::span<const std::string_view> inputs,
                  std::span<const std::string_view> outputs);

  /// Settles the names that were read before they were defined, or that belong to outer graphs.
  void resolve_reads();
  void add_output(std::string_view name, TypeId type);
  void declare(std::string_view name, TypeId type);

  /// Appends the type, whose axes have been appended before.
  static TypeId add_type(Model& model, const DeclaredType& type);

  /// Reports an impossible shape. Within a node, faults are the node's and `name` is unused.
  TensorId add_tensor(Tensor tensor, std::string_view name);
  /// Takes the tensor's data away; `fault` continues "the weight 'w' (float32 [2, 3])".
  void reject_tensor(TensorId id, std::string_view name, std::string_view code,
                     std::string_view fault);
  /// Rejects the tensor unless its elements take this many bytes.
  void check_byte_count(TensorId id, std::string_view name, std::int64_t found);

  Model finish() &&;

 private:
  struct OperatorKey {
    std::string_view domain;
    std::string_view name;
    std::string_view overload;
    int opset = 0;

    bool operator==(const OperatorKey&) const = default;
  };
  struct OperatorHash {
    std::size_t operator()(const OperatorKey& key) const;
  };
  struct LateRead {
    std::string_view name;
    NodeId node;
    std::uint32_t edge;
  };

  [[nodiscard]] int opset_of(std::string_view domain) const;
  OperatorId intern_operator(OperatorKey key);
  /// The new value, and the one that already had this name, if any.
  std::pair<ValueId, ValueId> define(std::string_view name);
  void check_shadowing(std::string_view name);
  ValueId define_output(std::string_view name);
  /// Looks outwards from the open graph. A name that nothing produces is reported once.
  ValueId resolve(std::string_view name, NodeId reader);
  [[nodiscard]] std::string open_graph_name() const;
  void report_repeated_node_names();

  Model model_;
  bool has_unlisted_weight_ = false;
  NameTable<Value> names_{model_.values};
  std::unordered_map<OperatorKey, OperatorId, OperatorHash> operators_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, FunctionId> functions_;
  std::map<std::pair<FunctionId, std::string_view>, int> opsets_;
  int standard_opset_ = 0;  ///< in the open graph
  std::vector<int> depths_;
  std::vector<LateRead> late_reads_;
  std::vector<Dependency> captures_;
  std::vector<bool> is_model_output_;
  std::size_t errors_ = 0;
  std::size_t dynamic_axes_ = 0;
  GraphId graph_ = main_graph;
  NodeId node_ = none;
};

}  // namespace dimwise::graph
