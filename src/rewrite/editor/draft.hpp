// A model in the middle of being rewritten.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/model.hpp"
#include "rewrite/editor/vocabulary.hpp"
#include "rewrite/queries.hpp"

namespace dimwise::rewrite {

using Inputs = SmallVector<ValueId, 8>;

/// Why a node left its graph, if not simply because nothing reads it any more.
enum class Removal : std::uint8_t { unread, no_op, repeated, decided };

/// Whatever the original has keeps its id, also once it has left its graph; what is new comes after
/// it, and has no name yet. So a draft can be analysed like any model, and compared with the
/// original at the end.
class Draft {
 public:
  explicit Draft(const graph::Model& model);
  /// A plain copy shares the model, as the analyses of it do. This one may be changed.
  [[nodiscard]] Draft clone() const;

  [[nodiscard]] graph::Model& model() { return *model_; }
  [[nodiscard]] const graph::Model& model() const { return *model_; }
  [[nodiscard]] std::shared_ptr<const graph::Model> shared() const { return model_; }

  ValueId add_value(GraphId graph);
  graph::TensorId add_tensor(DType dtype, Dims dims, std::string bytes);
  /// A node of ai.onnx in its output's graph. It is for the caller to list it among the graph's
  /// nodes. `op` and the attributes' names must outlive the draft.
  NodeId add_node(std::string_view op, int opset, std::span<const ValueId> inputs, ValueId output,
                  std::span<const graph::Attribute> attributes = {});
  /// A copy that lasts as long as the model.
  std::string_view keep(std::string text);
  graph::Attribute list_attribute(std::string_view name, const Dims& integers);
  void set_inputs(NodeId node, const Inputs& inputs);
  /// Any that the node lacks before it are left out.
  void set_input(NodeId node, std::size_t index, ValueId value);
  /// Replaces the one of that name, or is added.
  void set_attribute(NodeId node, const graph::Attribute& attribute);

  void note_removal(NodeId node, Removal why);
  [[nodiscard]] Removal removal_of(NodeId node) const {
    return node < removals_.size() ? removals_[node] : Removal::unread;
  }

 private:
  std::shared_ptr<graph::Model> model_;
  std::vector<Removal> removals_;
};

inline graph::Attribute integer_attribute(std::string_view name, std::int64_t integer) {
  return {.name = name, .kind = graph::AttributeKind::integer, .integer = integer};
}

/// Large tensors count as the same only if they have one id.
bool same_attribute(const graph::Model& model, const graph::Attribute& a,
                    const graph::Attribute& b);

/// Before this opset a Constant holds only floats, so integers are cast from float64.
inline constexpr int opset_with_integer_constants = 9;

/// The version of ai.onnx that the graph's nodes use.
int opset_of(const graph::Model& model, GraphId graph);
/// Functions have none, and before IR version 4 each would have to be an input too.
bool takes_initializers(const graph::Model& model, GraphId graph);

}  // namespace dimwise::rewrite
