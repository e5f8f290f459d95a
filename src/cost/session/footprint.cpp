// Loading copies a weight for each form that it passes through. The C library keeps the memory of
// the old form, and later ones may not fit there, so each copy counts.
#include "cost/session/footprint.hpp"

#include <algorithm>

#include "graph/tensor.hpp"

namespace dimwise::session {
namespace {

using analysis::capped_product;
using analysis::capped_sum;

/// The pages of the runtime's own code and tables that a session touches.
constexpr std::int64_t runtime_bytes = std::int64_t{11} << 20;
/// Its message, its place in the graph, and its kernel.
constexpr std::int64_t bytes_per_node = 4096;
/// From this size on, a block always has a mapping of its own, which goes back to the system.
constexpr std::int64_t least_returned_block = std::int64_t{32} << 20;
/// A list in an attribute is parsed into an array that grows by doubling. The node copies it, the
/// kernel copies that, and then builds its own structure.
constexpr std::int64_t copies_of_a_list = 5;
constexpr std::int64_t bytes_per_string = 56;

class Tally {
 public:
  explicit Tally(const Graph& graph) : graph_(graph), model_(*graph.model) {}

  Footprint run(const std::vector<KernelId>& order, const analysis::Weights& stored) && {
    const std::size_t nodes = std::max(model_.nodes.size(), graph_.kernels.size());
    add(runtime_bytes + (bytes_per_node * static_cast<std::int64_t>(nodes)));
    add(stored.bytes);
    add(graph_.derived_bytes);
    for (const graph::Tensor& tensor : model_.tensors) add_stored(tensor);
    std::vector<bool> is_run(model_.graphs.size());
    for (const KernelId id : order) {
      const Kernel& kernel = graph_.kernels[id];
      if (kernel.node != none) is_run[model_.nodes[kernel.node].graph] = true;
      add_kernel(kernel);
    }
    std::vector<const infer::OperatorRecord*> records;
    records.reserve(model_.operators.size());
    for (const graph::Operator& op : model_.operators) records.push_back(infer::record_of(op));
    for (const graph::Node& node : model_.nodes) {
      const infer::OperatorRecord* const record = records[node.op];
      if (record == nullptr) continue;
      if (record->traits.has_any(infer::holds_constant)) add_constant(node);
      if (record->traits.has_any(infer::holds_weights)) add_lists(node);
      if (!is_run[node.graph]) add_idle(node, record->cost.packed);
    }
    return footprint_;
  }

 private:
  void add(std::int64_t bytes, std::int64_t copies = 1) {
    footprint_.lasting = capped_sum(footprint_.lasting, capped_product(bytes, copies));
  }

  void add_stored(const graph::Tensor& tensor) {
    const std::int64_t bytes = graph::byte_count(tensor).value_or(0);
    footprint_.passing = std::max(footprint_.passing, bytes);
    // Protobuf has no list of entries narrower than 4 bytes.
    if (tensor.is_listed)
      add(std::max(bytes, capped_product(graph::element_count(tensor).value_or(0), 4)));
  }

  /// It becomes an initializer.
  void add_constant(const graph::Node& node) {
    for (const graph::Attribute& value : model_.attributes_of(node)) {
      if (value.kind != graph::AttributeKind::tensor || value.is_reference) continue;
      add(graph::byte_count(model_.tensors[value.integer]).value_or(0));
    }
  }

  void add_lists(const graph::Node& node) {
    for (const graph::Attribute& value : model_.attributes_of(node)) {
      using Kind = graph::AttributeKind;
      const std::int64_t each = value.kind == Kind::texts   ? bytes_per_string
                                : value.kind == Kind::reals ? 4
                                                            : 8;
      const bool is_tensor = value.kind == Kind::tensor && !value.is_reference;
      add(is_tensor ? graph::byte_count(model_.tensors[value.integer]).value_or(0)
                    : each * value.list.count,
          copies_of_a_list - 1);
    }
  }

  /// Each kernel packs its own copy of a matrix, and the original is freed.
  void add_packed(std::int64_t bytes, bool is_mapped) {
    footprint_.passing = std::max(footprint_.passing, bytes);
    if (!is_mapped && bytes < least_returned_block) add(bytes);
  }

  void add_kernel(const Kernel& kernel) {
    for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
      const TensorId input = kernel.inputs[i];
      if (input == none || !kernel.packed.has(i)) continue;
      const Tensor& weight = graph_.tensors[input];
      const Kernel* const source = graph_.producer_of(input);
      if (weight.is_weight() && kernel.traits.has_any(infer::reads_weights_as_stored)) {
        add(graph_.bytes_of(input), kernel.rewritten_weights);
      } else if (weight.is_weight()) {
        // One that others read too is not freed.
        if (weight.readers > 1) add(graph_.bytes_of(input));
        if (weight.readers == 1) add_packed(graph_.bytes_of(input), weight.is_mapped);
      } else if (source != nullptr && source->traits.has_any(infer::is_never_folded) &&
                 graph_.tensors[source->inputs[0]].is_weight()) {
        // A quantized matrix may be read, transposed and packed for a kernel that takes it so.
        add(graph_.bytes_of(source->inputs[0]), 3);
      }
    }
  }

  /// A branch that these sizes do not enter has its kernels all the same.
  void add_idle(const graph::Node& node, infer::InputSet packed) {
    const auto inputs = model_.inputs_of(node);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == none || !packed.has(i)) continue;
      const graph::TensorId stored = model_.values[inputs[i]].initializer;
      if (stored != none) add(graph::byte_count(model_.tensors[stored]).value_or(0));
    }
  }

  const Graph& graph_;
  const graph::Model& model_;
  Footprint footprint_;
};

}  // namespace

Footprint footprint_of(const Graph& graph, const std::vector<KernelId>& order,
                       const analysis::Weights& stored) {
  return Tally(graph).run(order, stored);
}

}  // namespace dimwise::session
