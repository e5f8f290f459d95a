// Changes to a Model, independent of any file format. A writer applies them to the original's
// bytes.
//
// Ids are the original's, and names are the result's. It is for the caller to leave a valid graph:
// one producer for each name that is read, and no name twice.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/model.hpp"

namespace dimwise::graph {

struct NewTensor {
  DType dtype = DType::int64;
  Dims dims = {};
  std::string bytes = {};  ///< the elements, little-endian and row-major
};

/// A number, a text, a list of either, or a tensor.
struct NewAttribute {
  std::string name;
  AttributeKind kind = AttributeKind::integer;
  std::int64_t integer = 0;
  float real = 0;
  std::string text = {};
  std::vector<std::int64_t> integers = {};
  std::vector<float> reals = {};
  std::vector<std::string> texts = {};
  NewTensor tensor = {};
};

/// A node of the result.
struct PlacedNode {
  /// The node whose other fields it keeps, which may come from another graph, such as a branch that
  /// is inlined. Its bodies are edited under their own ids. `none` for a new node.
  NodeId original = none;
  std::string op = {};                   ///< of a new node
  std::optional<std::string> name = {};  ///< empty to keep the original's
  /// All of them, with "" for one that is left out.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  /// Of a new node: the original's value that it now yields, whose type comes with it.
  ValueId takes_over = none;
  /// Each replaces the original's attribute of that name, or is added.
  std::vector<NewAttribute> attributes = {};
  std::vector<std::string> dropped_attributes = {};
  /// An output that has another name is another value, and the old one's type does not come with
  /// it.
  bool yields_other_values = false;
  std::string domain = {};  ///< of a new node
};

/// An initializer of the result. Where the format has no such thing, in a function's body and
/// before IR version 4, it becomes a Constant at the start of the graph.
struct PlacedInitializer {
  std::string name;
  /// An initializer of a branch that is inlined, whose bytes are kept. `none` for `tensor`.
  ValueId original = none;
  NewTensor tensor = {};
};

struct GraphEdit {
  /// All of the graph's nodes, in order; empty to keep them. The value_info of a name that the
  /// graph no longer defines is dropped, and that of a node from another graph comes with it.
  std::optional<std::vector<PlacedNode>> nodes = {};
  std::vector<PlacedInitializer> initializers = {};
  /// The names of all that a body or a function returns; empty to keep them.
  std::optional<std::vector<std::string>> outputs = {};
};

/// A number, a name, or with neither, unknown.
struct NewDim {
  std::int64_t size = -1;
  std::string name = {};

  friend auto operator<=>(const NewDim&, const NewDim&) = default;
};

struct NewType {
  struct Container {
    TypeKind kind = TypeKind::sequence;
    DType key = DType::unknown;  ///< of a map

    friend auto operator<=>(const Container&, const Container&) = default;
  };

  /// Of the tensor, or of the tensors in the containers. If unknown, the stated one stays.
  DType dtype = DType::unknown;
  std::optional<std::vector<NewDim>> shape = {};
  /// Outermost first.
  std::vector<Container> containers = {};

  friend auto operator<=>(const NewType&, const NewType&) = default;
};

struct Edits {
  std::map<GraphId, GraphEdit> graphs;
  /// Each also leaves its graph's inputs, if they list it.
  std::set<ValueId> dropped_initializers;
  /// These leave their graph's inputs, so that no run can feed them. An initializer stays.
  std::set<ValueId> frozen_initializers;

  /// Written in the inputs and the outputs of the value's graph where they list it, and otherwise
  /// as value_info. Of an entry that exists, only the element type and the sizes change.
  std::map<ValueId, NewType> types;
  /// Values that lose their value_info. An input or an output keeps its type.
  std::set<ValueId> dropped_types;
  /// Also drop value_info that repeats an earlier entry, or names no value of its own graph.
  bool drops_stray_types = false;
  /// For a result that calls none.
  bool drops_functions = false;

  /// By key; without a value, the entry is removed.
  std::map<std::string, std::optional<std::string>, std::less<>> metadata;
};

}  // namespace dimwise::graph
