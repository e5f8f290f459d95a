// From a study to a session's graph. Functions are inlined, as the runtime does. A body is inlined
// too, though it has a frame of its own: its tensors come from the same arena.
#include <algorithm>

#include "conditions/listing.hpp"
#include "cost/session/graph.hpp"

namespace dimwise::session {
namespace {

using analysis::capped_sum;
using graph::NodeId;
using graph::ValueId;

class Loader {
 public:
  Loader(const analysis::Study& study, Amounts& amounts)
      : study_(study),
        model_(study.model()),
        traversal_(model_, &study.inference()),
        tensor_of_(model_.values.size(), none) {
    for (const graph::Operator& op : model_.operators) records_.push_back(infer::record_of(op));
    graph_.model = &model_;
    graph_.amounts = &amounts;
    graph_.release = infer::modelled_release(study.options().runtime);
    graph_.tensors.reserve(model_.values.size());
    graph_.kernels.reserve(model_.nodes.size());
  }

  Graph run() && {
    for (const ValueId input : study_.graph().inputs) {
      if (model_.values[input].initializer != none) continue;
      graph_.tensors[define(input)].kind = Tensor::Kind::input;
      take_stored_shape(input);
    }
    walk(traversal_.main_scope());
    for (const ValueId output : study_.graph().outputs) {
      Tensor& tensor = graph_.tensors[read(output)];
      if (tensor.kind == Tensor::Kind::computed) tensor.kind = Tensor::Kind::output;
    }
    return std::move(graph_);
  }

 private:
  TensorId define(ValueId id) {
    const infer::Value& value = traversal_.value(id);
    const bool is_guarded = open_bodies_ > 0;
    return tensor_of_[id] = graph_.add(Tensor{.shape = value.shape,
                                              .dtype = value.dtype,
                                              .is_guarded = is_guarded,
                                              .amount = graph_.amounts->of(value, is_guarded)});
  }

  TensorId read(ValueId id) {
    if (id == none || tensor_of_[id] != none) return id == none ? none : tensor_of_[id];
    Tensor& weight = graph_.tensors[define(id)];
    const graph::TensorId stored = traversal_.value(id).constant;
    weight.kind = Tensor::Kind::weight;
    weight.sight = Sight::fixed;
    weight.is_mapped = stored != none && model_.tensors[stored].is_external;
    return tensor_of_[id];
  }

  void take_stored_shape(ValueId id) {
    const graph::TypeId type = model_.values[id].declared;
    Tensor& tensor = graph_.tensors[tensor_of_[id]];
    if (type == none || !model_.types[type].has_shape || tensor.sight == Sight::fixed) return;
    const auto dims = graph::Model::view(model_.dims, model_.types[type].dims);
    if (dims.size() != tensor.shape.size()) return;
    std::uint64_t named = 0;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].size < 0 && dims[axis].name.empty()) return;
      if (dims[axis].size < 0) named |= std::uint64_t{1} << axis;
    }
    tensor.sight = named == 0 ? Sight::fixed : Sight::named;
    tensor.named_axes = named;
  }

  /// onnx's inference computes with numbers, but only copies names.
  void infer_sight(const Kernel& kernel, Tensor& output) const {
    output.sight = Sight::fixed;
    for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
      if (kernel.inputs[i] == none) continue;
      const Tensor& input = graph_.tensors[kernel.inputs[i]];
      const bool is_blind = kernel.traits.sizes.has(i) && !input.is_weight();
      output.sight = std::min(output.sight, is_blind ? Sight::unknown : input.sight);
      if (output.sight == Sight::unknown) return;
      for (int axis = 0; axis < input.shape.rank(); ++axis) {
        if (((input.named_axes >> axis) & 1U) != 0) copy_name(kernel, input, axis, output);
      }
    }
  }

  static void copy_name(const Kernel& kernel, const Tensor& input, int axis, Tensor& output) {
    const sym::Expr size = input.shape[axis];
    const auto* const found =
        output.shape.at(axis).is(size)
            ? &output.shape[axis]
            : std::ranges::find(output.shape, size.handle(), &sym::Expr::handle);
    if (found == output.shape.end() ||
        (axis >= 2 && kernel.traits.has_any(infer::slides_a_window))) {
      output.sight = Sight::unknown;
    } else {
      output.named_axes |= std::uint64_t{1} << (found - output.shape.begin());
    }
  }

  void walk(const infer::Scope& scope) {
    for (const NodeId id : model_.graphs[scope.graph].nodes) {
      const infer::InferredNode node{traversal_, scope, id};
      const infer::OperatorRecord* const record = records_[node.node().op];
      if (record != nullptr && record->traits.has_any(infer::holds_constant)) {
        for (const ValueId output : model_.outputs_of(node.node())) forget(output);
      } else if (record == nullptr && node.op().function != none) {
        inline_call(node);
      } else if (record != nullptr && is_eliminated(node, record->traits)) {
        tensor_of_[model_.outputs_of(node.node())[0]] = read(node.input_id(0));
      } else {
        add_kernel(node, record);
      }
    }
  }

  [[nodiscard]] static bool is_eliminated(const infer::InferredNode& node, infer::Traits traits) {
    const bool is_idle =
        traits.has_any(infer::is_identity) ||
        (traits.has_any(infer::casts_elements) && node.input(0).dtype == node.output().dtype);
    return is_idle && node.model().outputs_of(node.node())[0] != none;
  }

  void forget(ValueId id) {
    if (id != none) tensor_of_[id] = none;
  }

  void inline_call(const infer::InferredNode& node) {
    traversal_.call(node.scope, node.id, [&](const infer::Scope& body) {
      const graph::Graph& function = model_.graphs[body.graph];
      const auto outputs = model_.outputs_of(node.node());
      if (!body.has_values) return;
      for (std::size_t i = 0; i < function.inputs.size(); ++i) {
        tensor_of_[function.inputs[i]] = read(node.input_id(i));
      }
      walk(body);
      for (std::size_t i = 0; i < std::min(outputs.size(), function.outputs.size()); ++i) {
        if (outputs[i] != none) tensor_of_[outputs[i]] = read(function.outputs[i]);
      }
    });
  }

  void add_kernel(const infer::InferredNode& node, const infer::OperatorRecord* record) {
    Kernel kernel;
    kernel.node = node.id;
    if (record != nullptr) {
      kernel.op = record->name;
      kernel.traits = record->traits;
      kernel.packed = record->cost.packed;
    }
    for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
      kernel.inputs.push_back(read(node.input_id(i)));
    }
    const bool is_folded = record != nullptr && folds(kernel);
    const bool has_bodies = model_.graphs.size() > 1 && inline_bodies(node, kernel);
    for (const ValueId output : model_.outputs_of(node.node())) {
      if (output == none) continue;
      kernel.outputs.push_back(define(output));
      Tensor& tensor = graph_.tensors.back();
      if (kernel.traits.has_any(infer::keeps_byte_count) && !kernel.inputs.empty()) {
        tensor.amount = graph_.tensors[kernel.inputs[0]].amount;
      }
      if (!has_bodies) infer_sight(kernel, tensor);
      take_stored_shape(output);
    }
    if (is_folded && !has_bodies) return fold(kernel);
    if (record != nullptr && record->cost.workspace != nullptr) add_workspace(node, record, kernel);
    graph_.add(std::move(kernel));
  }

  [[nodiscard]] bool folds(const Kernel& kernel) const {
    if (kernel.inputs.empty() ||
        kernel.traits.has_any(infer::is_random | infer::may_be_random | infer::is_never_folded)) {
      return false;
    }
    return std::ranges::all_of(kernel.inputs, [&](TensorId id) {
      return id == none || graph_.tensors[id].is_weight() ||
             (kernel.traits.has_any(infer::reads_only_shape) &&
              graph_.tensors[id].sight == Sight::fixed);
    });
  }

  /// What a folded node read stays until the whole pass is over.
  void fold(const Kernel& kernel) {
    for (const TensorId output : kernel.outputs) {
      graph_.tensors[output].kind = Tensor::Kind::weight;
      graph_.tensors[output].sight = Sight::fixed;
      graph_.tensors[output].named_axes = 0;
      graph_.derived_bytes = capped_sum(graph_.derived_bytes, graph_.bytes_of(output));
    }
  }

  void add_workspace(const infer::InferredNode& node, const infer::OperatorRecord* record,
                     Kernel& kernel) {
    const int widest = std::max(dtype_bits(node.input(0).dtype), dtype_bits(node.output().dtype));
    graph_.add_scratch(kernel, record->cost.workspace(node, graph_.release),
                       widest == 16 ? 32 : std::max(widest, 8), open_bodies_ > 0);
    for (const Scratch& one : kernel.scratch) {
      if ((*graph_.amounts)[one.amount].formula.known() || graph_.unknown) continue;
      graph_.unknown = {analysis::node_at(study_, node.scope.place_of(node.id)),
                        "needs scratch space that has no bound that is known"};
    }
  }

  /// The kernel then runs after its bodies, and holds what they read. False if it has none.
  bool inline_bodies(const infer::InferredNode& node, Kernel& kernel) {
    std::vector<infer::Scope> bodies = traversal_.bodies(node.scope, node.id);
    if (bodies.empty()) return false;
    std::erase_if(bodies, [](const infer::Scope& body) { return !body.has_values; });
    const bool is_if = kernel.traits.has_any(infer::takes_a_branch);
    const std::size_t outer_tensors = graph_.tensors.size();
    const std::size_t outer_kernels = graph_.kernels.size();
    TensorIds fed = kernel.inputs;
    for (const infer::Scope& body : bodies) {
      const int is_open = body.visit->is_pass || (is_if && bodies.size() == 1) ? 0 : 1;
      open_bodies_ += is_open;
      traversal_.enter(body, [&] { fed = inline_body(body, fed); });
      open_bodies_ -= is_open;
      // A branch writes the If's own outputs, so its stand-ins end before those begin.
      if (is_if) kernel.inputs.push_back(add_sink(fed));
    }
    if (!is_if) kernel.inputs.append(fed);
    for (const Kernel& inner : std::span(graph_.kernels).subspan(outer_kernels)) {
      for (const TensorId input : inner.inputs) {
        if (input < outer_tensors) kernel.inputs.push_back(input);
      }
    }
    // A loop keeps what each pass yields, and joins the pieces at the end.
    for (const ValueId output : model_.outputs_of(node.node())) {
      if (is_if || output == none) continue;
      kernel.scratch.push_back({graph_.amounts->of(traversal_.value(output), open_bodies_ > 0),
                                infer::Buffer::Source::arena});
    }
    return true;
  }

  /// Gives the body's outputs.
  TensorIds inline_body(const infer::Scope& body, const TensorIds& fed) {
    const graph::Graph& inner = model_.graphs[body.graph];
    Kernel entry;
    entry.inputs = fed;
    for (const ValueId input : inner.inputs) entry.outputs.push_back(define(input));
    if (!entry.outputs.empty()) graph_.add(std::move(entry));
    walk(body);
    TensorIds outputs;
    for (const ValueId output : inner.outputs) outputs.push_back(read(output));
    return outputs;
  }

  /// A kernel that reads these tensors, and the empty one that it yields.
  TensorId add_sink(const TensorIds& inputs) {
    const TensorId token = graph_.add(Tensor{});
    graph_.add(Kernel{.inputs = inputs, .outputs = {token}});
    return token;
  }

  const analysis::Study& study_;
  const graph::Model& model_;
  infer::Traversal traversal_;
  /// By OperatorId.
  std::vector<const infer::OperatorRecord*> records_;
  /// By ValueId, in the current call and pass.
  std::vector<TensorId> tensor_of_;
  Graph graph_;
  /// Those around the current node that a run may not enter.
  int open_bodies_ = 0;
};

}  // namespace

Graph load_graph(const analysis::Study& study, Amounts& amounts) {
  return Loader(study, amounts).run();
}

}  // namespace dimwise::session
