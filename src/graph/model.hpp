// A model in flat arrays, independent of any file format. Names are already resolved to ids.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dimwise/core/dtype.hpp"
#include "dimwise/core/severity.hpp"
#include "dimwise/core/small_vector.hpp"

namespace dimwise::graph {

// Indices into a Model's arrays. They are unique across the main graph, bodies and functions.
using ValueId = std::uint32_t;
using NodeId = std::uint32_t;
using GraphId = std::uint32_t;
using TensorId = std::uint32_t;
using TypeId = std::uint32_t;
using OperatorId = std::uint32_t;
using FunctionId = std::uint32_t;

/// No such thing; as a node's input or output, one that is left out.
inline constexpr std::uint32_t none = 0xffffffff;
inline constexpr GraphId main_graph = 0;

/// Starts the name of a node that a rewrite has added to keep a model's behaviour.
inline constexpr std::string_view safeguard_prefix = "dimwise/";

/// A stretch of one of the Model's arrays.
struct Slice {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

class TensorSource;

/// A weight or another constant. Its contents are read only through tensor.hpp.
struct Tensor {
  DType dtype = DType::unknown;
  /// False if the contents are absent, or do not fit the shape.
  bool has_data = false;
  bool is_external = false;
  /// None is negative, and their product fits an int64, unless that is among the model's problems.
  Dims dims;
  /// The elements, little-endian and row-major; or with a `source`, whatever that needs.
  std::string_view bytes;
  const TensorSource* source = nullptr;
  /// The file lists its elements one by one, and not as raw bytes.
  bool is_listed = false;
};

enum class TypeKind : std::uint8_t { unknown, tensor, sequence, optional, map };

struct DeclaredDim {
  std::int64_t size = -1;  ///< negative if not given
  std::string_view name;
};

/// A type as the file states it.
struct DeclaredType {
  TypeKind kind = TypeKind::unknown;
  DType dtype = DType::unknown;  ///< a tensor's elements, a map's keys
  bool has_shape = false;
  Slice dims;
  TypeId inner = none;  ///< what a sequence, an optional or a map holds
};

/// The numbers are those of ONNX's AttributeProto.AttributeType.
enum class AttributeKind : std::uint8_t {
  undefined,
  real,
  integer,
  text,
  tensor,
  graph,
  reals,
  integers,
  texts,
  tensors,
  graphs,
  sparse_tensor,
  sparse_tensors,
  type,
  types,
};

struct Attribute {
  std::string_view name;
  AttributeKind kind = AttributeKind::undefined;
  /// In a function body: `text` names the function's attribute that supplies the value.
  bool is_reference = false;
  float real = 0;
  std::int64_t integer = 0;  ///< also the TensorId, GraphId or TypeId
  std::string_view text;
  Slice list;  ///< in `Model::integers` (ids too), `reals` or `texts`
};

/// A domain and a name at one opset version, shared by all nodes that use it.
struct Operator {
  std::string_view domain;  ///< "" for ai.onnx
  std::string_view name;
  int opset = 0;  ///< 0 if the domain is not imported
  FunctionId function = none;
};

struct Node {
  std::string_view name;
  OperatorId op = none;
  GraphId graph = main_graph;
  Slice inputs;
  Slice outputs;
  Slice attributes;
};

struct Value {
  std::string_view name;
  GraphId graph = main_graph;
  NodeId producer = none;
  TensorId initializer = none;
  TypeId declared = none;  ///< from the graph's inputs, else its outputs, else value_info
  bool is_input = false;   ///< with an initializer: one that a run may override
};

struct Graph {
  std::string_view name;
  NodeId owner = none;         ///< the node whose attribute this is
  GraphId parent = none;       ///< the owner's graph
  FunctionId function = none;  ///< the function that this is the body of, or lies within
  /// In file order. Before IR version 4, without those that only restate an initializer.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<ValueId> initializers;
  /// Producers first, counting what bodies read; file order where that already is so. Nodes on a
  /// cycle come last.
  std::vector<NodeId> nodes;
};

struct Function {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  GraphId body = none;
  Slice defaults;  ///< in `Model::attributes`
};

/// Something to tell the user. The message does not repeat the node's operator and name: it
/// continues them, as in "Concat /up/Concat" + " needs at least one input".
struct Problem {
  Severity severity = Severity::error;
  std::string_view code;  ///< a literal; stable across releases
  NodeId node = none;
  std::string message;
};

struct Opset {
  std::string_view domain;  ///< "" for ai.onnx
  int version = 0;
};

/// An entry of the model's metadata.
struct Property {
  std::string_view key;
  std::string_view value;
};

/// Within one graph, node ids ascend in file order. No function reaches itself: a call that would
/// is among the problems, and its operator has no `function`.
struct Model {
  std::int64_t ir_version = 0;  ///< 0 for a model that came from no file
  std::string_view producer;
  std::string_view producer_version;
  std::vector<Opset> opsets;
  std::vector<Property> metadata;

  std::vector<Graph> graphs;
  std::vector<Node> nodes;
  std::vector<Value> values;
  std::vector<Operator> operators;
  std::vector<Function> functions;
  std::vector<Tensor> tensors;
  std::vector<DeclaredType> types;

  std::vector<ValueId> edges;
  std::vector<Attribute> attributes;
  std::vector<std::int64_t> integers;
  std::vector<float> reals;
  std::vector<std::string_view> texts;
  std::vector<DeclaredDim> dims;

  /// Faults of structure. A value that is never produced still has an id.
  std::vector<Problem> problems;
  /// Keeps alive whatever the string views point into.
  std::vector<std::shared_ptr<const void>> storage;

  [[nodiscard]] std::span<const ValueId> inputs_of(const Node& node) const {
    return view(edges, node.inputs);
  }
  [[nodiscard]] std::span<const ValueId> outputs_of(const Node& node) const {
    return view(edges, node.outputs);
  }
  [[nodiscard]] std::span<const Attribute> attributes_of(const Node& node) const {
    return view(attributes, node.attributes);
  }

  /// The GraphIds that an attribute holds.
  [[nodiscard]] std::span<const std::int64_t> bodies_in(const Attribute& attribute) const {
    if (attribute.is_reference) return {};
    if (attribute.kind == AttributeKind::graph) return {&attribute.integer, 1};
    return view(integers, attribute.kind == AttributeKind::graphs ? attribute.list : Slice{});
  }

  template <class T>
  static std::span<const T> view(const std::vector<T>& array, Slice slice) {
    return {array.data() + slice.first, slice.count};
  }
};

SmallVector<GraphId, 2> bodies_of(const Model& model, NodeId node);
/// The node's name, or for one without, the name of its first output.
std::string_view label_of(const Model& model, NodeId node);

/// Outside ai.onnx it has its domain, as com.microsoft.Attention does.
std::string full_name(const Operator& op);

}  // namespace dimwise::graph
