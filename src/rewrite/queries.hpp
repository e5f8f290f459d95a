// What every rewrite asks of a model and of its inference.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/model.hpp"
#include "infer/operators.hpp"

namespace dimwise::rewrite {

using graph::GraphId;
using graph::NodeId;
using graph::none;
using graph::ValueId;

inline std::span<const ValueId> inputs_of(const graph::Model& model, NodeId node) {
  return model.inputs_of(model.nodes[node]);
}
inline std::span<const ValueId> outputs_of(const graph::Model& model, NodeId node) {
  return model.outputs_of(model.nodes[node]);
}
/// `none` if it is left out.
ValueId input_of(const graph::Model& model, NodeId node, std::size_t index);
/// The first that is not left out, or `none`.
ValueId first_output(const graph::Model& model, NodeId node);
const graph::Attribute* attribute_of(const graph::Model& model, NodeId node, std::string_view name);
/// The name of an operator of ai.onnx, and "" for any other.
std::string_view standard_op(const graph::Model& model, NodeId node);
/// Whether it is a standard operator with any of these traits.
inline bool has_trait(const graph::Model& model, NodeId node, infer::Traits wanted) {
  return !standard_op(model, node).empty() &&
         has_trait(model.operators[model.nodes[node].op], wanted);
}

/// Before this opset, onnx wants the branches of an If to give the same shapes.
inline constexpr int opset_with_free_branches = 11;

/// The main graph, and the body of each function.
std::vector<GraphId> root_graphs(const graph::Model& model);
/// The roots and the bodies of their nodes, each after the graph around it.
std::vector<GraphId> graphs_in_use(const graph::Model& model);
/// Those outside functions.
std::vector<GraphId> graphs_that_run(const graph::Model& model);

/// An initializer that no run can override, or the output of a Constant.
bool is_literal(const graph::Model& model, ValueId value);
/// What a node is computed from; each allows those before it too.
enum class Basis : std::uint8_t { constants, shapes, contents };
/// By NodeId. A node that has left its graph counts as `contents`.
std::vector<Basis> bases_of_nodes(const graph::Model& model);

/// By ValueId: how often a node reads it or a graph returns it.
std::vector<std::uint32_t> reader_counts(const graph::Model& model, bool merges_reshapes = false);

/// For each function, whether the inference followed every call to it. A call in a body, which may
/// be under a guard, counts only with `trusts_bodies`.
std::vector<bool> fully_followed(const graph::Model& model, const infer::Inference& inference,
                                 bool trusts_bodies);

/// For a Loop, the outputs of its body that it stacks, where it may make no pass. ONNX Runtime then
/// takes their shapes from its own inference. Needs a session of the study.
std::vector<ValueId> possibly_empty_stacks(const graph::Model& model,
                                           const infer::Inference& inference, NodeId node);
/// Whether the file leaves a size of one of those to that inference.
bool stacks_undeclared_sizes(const graph::Model& model, const infer::Inference& inference,
                             NodeId node);

}  // namespace dimwise::rewrite
