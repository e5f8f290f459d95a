#include <algorithm>

#include "cost/session/optimizer.hpp"
#include "infer/rules/fusions.hpp"
#include "infer/rules/workspaces.hpp"
#include "infer/wording.hpp"

namespace dimwise::session {
namespace {

using infer::fusion::Extra;
using infer::fusion::Fusion;

class Fuser {
 public:
  explicit Fuser(Graph& graph) : graph_(graph) {}

  void run() {
    for (const KernelId id : graph_.schedule()) {
      if (graph_.kernels[id].op == "QuantizeLinear") quantize(id);
    }
    for (const KernelId id : graph_.schedule()) {
      const Kernel& kernel = graph_.kernels[id];
      if (kernel.outputs.size() != 1 || !is_floating(tensor(kernel.outputs[0]).dtype)) continue;
      if (kernel.op == "MatMul") absorb_operands(id);
      for (const Fusion& fusion : infer::fusion::fusions) {
        if (!fusion.releases.meets(graph_.release)) continue;
        chain_.assign(fusion.length(), none);
        if (matches(fusion, chain_.size() - 1, id)) join(fusion);
      }
    }
  }

 private:
  [[nodiscard]] const Tensor& tensor(TensorId id) const { return graph_.tensors[id]; }

  bool matches(const Fusion& fusion, std::size_t place, KernelId id) {
    if (id == none) return false;
    const Kernel& kernel = graph_.kernels[id];
    if (!infer::is_listed(kernel.op, fusion.chain[place]) || kernel.outputs.size() != 1)
      return false;
    chain_[place] = id;
    if (place == 0) return is_closed() && reads_only_what_it_may(fusion);
    return std::ranges::any_of(kernel.inputs, [&](TensorId input) {
      return input != none && matches(fusion, place - 1, tensor(input).producer);
    });
  }

  [[nodiscard]] bool is_inner(TensorId id) const {
    return id != none && std::ranges::count(chain_, tensor(id).producer) != 0;
  }

  /// Nothing else reads a value within the chain.
  [[nodiscard]] bool is_closed() const {
    return std::ranges::all_of(std::span(chain_).first(chain_.size() - 1), [&](KernelId id) {
      const TensorId output = graph_.kernels[id].outputs[0];
      std::uint32_t readers = 0;
      for (const KernelId one : chain_) {
        readers += std::ranges::count(graph_.kernels[one].inputs, output);
      }
      return tensor(output).kind == Tensor::Kind::computed && tensor(output).readers == readers;
    });
  }

  [[nodiscard]] bool reads_only_what_it_may(const Fusion& fusion) const {
    const Kernel& first = graph_.kernels[chain_[0]];
    const Tensor& result = tensor(graph_.kernels[chain_.back()].outputs[0]);
    // The other fusions come after the nodes without a kernel have been set aside.
    if (result.dtype != DType::float32 && first.op != "Conv") return false;
    const auto is_weight = [&](TensorId id) { return id == none || tensor(id).is_weight(); };
    if (fusion.copies_output && std::ranges::none_of(first.inputs, is_weight)) return false;
    if (fusion.extra == Extra::scaled_input) {
      return std::ranges::any_of(graph_.kernels[chain_.back()].inputs, [&](TensorId id) {
        return !is_inner(id) && unscaled(id) == first.inputs[0];
      });
    }
    const auto is_allowed = [&](TensorId id) {
      if (id == none || is_inner(id) || fusion.extra == Extra::anything) return true;
      const infer::Shape& shape = tensor(id).shape;
      if (fusion.extra == Extra::weights) {
        return is_weight(id) || std::ranges::count(first.inputs, id) != 0;
      }
      if (fusion.extra == Extra::scalars) return is_weight(id) && shape.count().is(1);
      return is_weight(id) && shape.count().is(result.shape.at(1)) &&
             shape.at(1 - result.shape.rank()).is(result.shape.at(1));
    };
    return std::ranges::all_of(std::span(chain_).subspan(1), [&](KernelId id) {
      return std::ranges::all_of(graph_.kernels[id].inputs, is_allowed);
    });
  }

  /// The last kernel of the chain takes the place of all, so that a longer chain can end in it.
  void join(const Fusion& fusion) {
    const KernelId last = chain_.back();
    Kernel joined = graph_.kernels[chain_[0]];
    joined.outputs = graph_.kernels[last].outputs;
    for (const KernelId id : std::span(chain_).subspan(1)) {
      for (const TensorId input : graph_.kernels[id].inputs) {
        if (input == none || is_inner(input) || tensor(input).is_weight()) continue;
        if (fusion.extra != Extra::scaled_input) {
          joined.inputs.push_back(input);
        } else if (unscaled(input) != none) {
          graph_.remove(tensor(input).producer);
        }
      }
    }
    if (!fusion.result.empty()) {
      joined.op = fusion.result;
      joined.number = graph_.next_number++;
      if (!joined.traits.has_any(infer::slides_a_window)) joined.traits = infer::no_traits;
    }
    if (fusion.rewrites_weights) joined.rewritten_weights = 1;
    if (fusion.copies_output) {
      joined.scratch.push_back({tensor(joined.outputs[0]).amount, infer::Buffer::Source::arena});
    }
    for (const KernelId id : chain_) graph_.remove(id);
    for (const TensorId input : joined.inputs) {
      if (input != none) ++graph_.tensors[input].readers;
    }
    graph_.kernels[last] = std::move(joined);
  }

  /// The producer of a tensor that only one kernel reads, or null.
  [[nodiscard]] const Kernel* sole_source(TensorId id) const {
    const bool is_private =
        id != none && tensor(id).kind == Tensor::Kind::computed && tensor(id).readers == 1;
    return is_private ? graph_.producer_of(id) : nullptr;
  }

  /// What a private tensor is a constant multiple of, or `none`.
  [[nodiscard]] TensorId unscaled(TensorId id) const {
    const Kernel* const source = sole_source(id);
    if (source == nullptr || !infer::is_listed(source->op, "Mul Div")) return none;
    const auto is_scalar = [&](TensorId one) {
      return tensor(one).is_weight() && tensor(one).shape.count().is(1);
    };
    if (is_scalar(source->inputs[1])) return source->inputs[0];
    return source->op == "Mul" && is_scalar(source->inputs[0]) ? source->inputs[1] : none;
  }

  /// What a private tensor is with its last two axes swapped, or `none`.
  [[nodiscard]] TensorId untransposed(TensorId id) const {
    const Kernel* const source = sole_source(id);
    if (source == nullptr || source->op != "Transpose") return none;
    const graph::Model& model = *graph_.model;
    const auto* const perm =
        infer::find_attribute(model, model.nodes[source->node], "perm", nullptr);
    if (perm == nullptr || perm->list.count < 2) return none;
    const auto axes = graph::Model::view(model.integers, perm->list);
    const bool swaps =
        axes.back() == std::ssize(axes) - 2 && std::ranges::is_sorted(axes.first(axes.size() - 1));
    return swaps ? source->inputs[0] : none;
  }

  /// A product of floats can scale and transpose its operands as it reads them.
  void absorb_operands(KernelId id) {
    for (const std::size_t i : {0, 1}) {
      for (const auto source_of : {&Fuser::unscaled, &Fuser::untransposed}) {
        const TensorId operand = graph_.kernels[id].inputs[i];
        const TensorId source = (this->*source_of)(operand);
        if (source == none || tensor(operand).dtype != DType::float32) continue;
        graph_.set_input(id, i, source);
        graph_.remove(tensor(operand).producer);
        graph_.kernels[id].number = graph_.next_number++;
      }
    }
  }

  void quantize(KernelId quantizer) {
    const Kernel* middle = sole_source(graph_.kernels[quantizer].inputs[0]);
    const Kernel* const clamp =
        middle != nullptr && infer::is_listed(middle->op, "Relu Clip") ? middle : nullptr;
    if (clamp != nullptr) middle = sole_source(clamp->inputs[0]);
    if (middle == nullptr || !infer::is_listed(middle->op, infer::fusion::quantizable)) return;
    Kernel joined = *middle;
    joined.outputs = graph_.kernels[quantizer].outputs;
    const DType dtype = tensor(joined.outputs[0]).dtype;
    if (dtype_bits(dtype) != 8) return;
    for (TensorId& input : joined.inputs) {
      if (input == none || !is_floating(tensor(input).dtype)) continue;
      const Kernel* const source = graph_.producer_of(input);
      if (source == nullptr || source->op != "DequantizeLinear") return;
      input = source->inputs[0];
    }
    if (joined.op == "Conv") {
      const Tensor& output = tensor(joined.outputs[0]);
      const Tensor& weights = tensor(joined.inputs[1]);
      joined.op = "QLinearConv";
      graph_.add_scratch(
          joined, infer::workspace::quantized_windows(output.shape, weights.shape, weights.dtype),
          8, output.is_guarded);
    }
    for (const TensorId input : middle->inputs) {
      if (graph_.producer_of(input) != nullptr && is_floating(tensor(input).dtype)) {
        graph_.kernels[tensor(input).producer].is_on_demand = true;
      }
    }
    graph_.remove(tensor(middle->outputs[0]).producer);
    if (clamp != nullptr) graph_.remove(tensor(clamp->outputs[0]).producer);
    graph_.remove(quantizer);
    graph_.add(std::move(joined));
  }

  Graph& graph_;
  std::vector<KernelId> chain_;
};

}  // namespace

void fuse(Graph& graph) { Fuser(graph).run(); }

}  // namespace dimwise::session
