// Some kernels work on another form of a tensor than the model's: a wider type, or another order of
// its elements. The runtime converts a tensor where such a kernel meets a plain one.
#include <algorithm>
#include <functional>
#include <unordered_map>

#include "cost/session/optimizer.hpp"
#include "infer/wording.hpp"

namespace dimwise::session {
namespace {

/// The tensors that also exist in one other form.
class Forms {
 public:
  Forms(Graph& graph, std::function<TensorId(TensorId)> make)
      : graph_(graph), make_(std::move(make)) {}

  /// Whether its producer yields the other form.
  [[nodiscard]] bool is_native(TensorId id) const {
    const auto found = forms_.find(id);
    return found != forms_.end() && found->second.is_native;
  }

  void convert_input(KernelId id, std::size_t index) {
    const TensorId plain = graph_.kernels[id].inputs[index];
    if (!forms_.contains(plain)) {
      const TensorId other = make_(plain);
      forms_[plain] = {other, false};
      if (graph_.tensors[plain].is_weight()) {
        // Folding a conversion copies the weight first.
        graph_.derived_bytes = analysis::capped_sum(
            graph_.derived_bytes,
            analysis::capped_sum(graph_.bytes_of(plain), graph_.bytes_of(other)));
      } else {
        add_conversion(plain, other);
      }
    }
    graph_.set_input(id, index, forms_[plain].tensor);
  }

  void convert_output(KernelId id, std::size_t index) {
    const TensorId plain = graph_.kernels[id].outputs[index];
    const TensorId other = make_(plain);
    forms_[plain] = {other, true};
    graph_.set_output(id, index, other);
    add_conversion(other, plain);
  }

  /// Converts the kernel's computed inputs and its outputs, if each of the former is native.
  void follow(KernelId id) {
    const auto inputs = graph_.kernels[id].inputs;
    const auto is_image = [&](TensorId one) {
      return one != none && !graph_.tensors[one].is_weight() &&
             graph_.tensors[one].shape.rank() > 1;
    };
    const auto is_plain = [&](TensorId one) { return is_image(one) && !is_native(one); };
    if (std::ranges::none_of(inputs, is_image) || std::ranges::any_of(inputs, is_plain)) return;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (is_image(inputs[i])) convert_input(id, i);
    }
    convert_output(id, 0);
  }

  /// Drops the conversions that nothing reads.
  void finish() {
    for (KernelId id = 0; id < graph_.kernels.size(); ++id) {
      const Kernel& kernel = graph_.kernels[id];
      if (!kernel.is_on_demand || kernel.is_removed) continue;
      const Tensor& output = graph_.tensors[kernel.outputs[0]];
      if (output.readers == 0 && output.kind != Tensor::Kind::output) graph_.remove(id);
    }
  }

 private:
  struct Form {
    TensorId tensor;
    bool is_native;
  };

  void add_conversion(TensorId from, TensorId to) {
    Kernel conversion;
    conversion.is_on_demand = true;
    conversion.inputs.push_back(from);
    conversion.outputs.push_back(to);
    graph_.add(std::move(conversion));
  }

  Graph& graph_;
  std::function<TensorId(TensorId)> make_;
  std::unordered_map<TensorId, Form> forms_;
};

bool has_half_kernel(const Kernel& kernel) {
  return kernel.op.empty() ||
         kernel.traits.has_any(infer::has_half_kernel | infer::has_half_kernel_from_opset_12);
}

bool is_image(const Graph& graph, TensorId id) {
  return id != none && graph.tensors[id].shape.rank() == 4 &&
         graph.tensors[id].shape[1].is_constant();
}

std::int64_t channels_of(const Graph& graph, TensorId id) {
  return graph.tensors[id].shape[1].value().value_or(0);
}

/// Whether a convolution can yield blocks.
bool suits_blocks(const Graph& graph, const Kernel& conv, std::int64_t block) {
  constexpr std::int64_t alignment = 4;
  if (!is_image(graph, conv.inputs[1]) || !graph.tensors[conv.inputs[1]].is_weight()) return false;
  const std::int64_t filters = channels_of(graph, conv.outputs[0]);
  const std::int64_t each = std::max<std::int64_t>(channels_of(graph, conv.inputs[1]), 1);
  const std::int64_t groups = channels_of(graph, conv.inputs[0]) / each;
  if (groups <= 1) return each < block || each % alignment == 0;
  if (each == 1 && filters == groups) return filters % alignment == 0;
  return each % block == 0 && filters % (groups * block) == 0;
}

bool keeps_blocks(const Graph& graph, const Kernel& kernel, std::int64_t block) {
  const auto is_alike = [&](TensorId id) {
    return is_image(graph, id) && !graph.tensors[id].is_weight() &&
           (kernel.op == "Concat"
                ? channels_of(graph, id) % block == 0
                : channels_of(graph, id) == channels_of(graph, kernel.outputs[0]));
  };
  if (infer::is_listed(kernel.op, "Add Sum Concat")) {
    return std::ranges::all_of(kernel.inputs, is_alike);
  }
  if (infer::is_listed(kernel.op, "Gelu QuickGelu HardSigmoid")) {
    return graph.release.meets(infer::quirk::smooth_activations_keep_blocks);
  }
  return infer::is_listed(kernel.op, "Relu Sigmoid Tanh BatchNormalization");
}

}  // namespace

void widen_halves(Graph& graph) {
  const auto is_half = [&](TensorId id) {
    return id != none && graph.tensors[id].dtype == DType::float16;
  };
  if (std::ranges::count(graph.tensors, DType::float16, &Tensor::dtype) == 0) return;
  // A kernel for float16 is passed over where no neighbour has one.
  const std::vector<KernelId> order = graph.schedule();
  std::vector<bool> stays_half(graph.kernels.size());
  for (const KernelId id : order) {
    const Kernel& kernel = graph.kernels[id];
    if (!has_half_kernel(kernel)) continue;
    bool is_inner = false;
    for (const TensorId input : kernel.inputs) {
      if (!is_half(input) || graph.producer_of(input) == nullptr) continue;
      is_inner = true;
      if (has_half_kernel(*graph.producer_of(input))) {
        stays_half[id] = stays_half[graph.tensors[input].producer] = true;
      }
    }
    const bool is_returned = std::ranges::any_of(kernel.outputs, [&](TensorId output) {
      return graph.tensors[output].kind == Tensor::Kind::output;
    });
    if (!is_inner || is_returned || kernel.op.empty()) stays_half[id] = true;
  }
  Forms wide(graph, [&](TensorId id) {
    return graph.add_like(id, infer::Shape(graph.tensors[id].shape), DType::float32);
  });
  for (const KernelId id : order) {
    if (stays_half[id]) continue;
    for (std::size_t i = 0; i < graph.kernels[id].inputs.size(); ++i) {
      if (is_half(graph.kernels[id].inputs[i])) wide.convert_input(id, i);
    }
    for (std::size_t i = 0; i < graph.kernels[id].outputs.size(); ++i) {
      if (is_half(graph.kernels[id].outputs[i])) wide.convert_output(id, i);
    }
  }
  wide.finish();
}

void put_channels_last(Graph& graph) {
  Forms last(graph, [&](TensorId id) {
    return graph.add_like(id, infer::Shape(graph.tensors[id].shape), graph.tensors[id].dtype);
  });
  const bool has_any = std::ranges::count(graph.kernels, "QLinearConv", &Kernel::op) != 0;
  for (const KernelId id : has_any ? graph.schedule() : std::vector<KernelId>{}) {
    const Kernel& kernel = graph.kernels[id];
    if (kernel.outputs.size() != 1) continue;
    const Tensor& output = graph.tensors[kernel.outputs[0]];
    if (kernel.op == "QLinearConv") {
      last.convert_input(id, 0);
      last.convert_output(id, 0);
    } else if (output.shape.rank() == 4 && dtype_bits(output.dtype) == 8) {
      last.follow(id);
    }
  }
  last.finish();
}

bool block_channels(Graph& graph, std::int64_t block) {
  Forms blocked(graph, [&](TensorId id) {
    infer::Shape shape = graph.tensors[id].shape;
    shape[1] = sym::ceil_div(shape[1], block) * block;
    return graph.add_like(id, shape, DType::float32);
  });
  const std::size_t plain_tensors = graph.tensors.size();
  const auto slides = [](const Kernel& one) { return one.traits.has_any(infer::slides_a_window); };
  const bool has_any = std::ranges::any_of(graph.kernels, slides);
  for (const KernelId id : has_any ? graph.schedule() : std::vector<KernelId>{}) {
    Kernel& kernel = graph.kernels[id];
    if (kernel.outputs.size() != 1 || kernel.inputs.empty() || !is_image(graph, kernel.inputs[0]) ||
        !is_image(graph, kernel.outputs[0]) ||
        graph.tensors[kernel.outputs[0]].dtype != DType::float32) {
      continue;
    }
    const std::int64_t channels = channels_of(graph, kernel.inputs[0]);
    const bool is_conv = infer::is_listed(kernel.op, "Conv FusedConv");
    const bool is_pool =
        infer::is_listed(kernel.op, "MaxPool AveragePool GlobalMaxPool GlobalAveragePool");
    if (is_conv ? suits_blocks(graph, kernel, block) : is_pool && channels % block == 0) {
      // Fewer channels than a block are read as they are.
      const bool reads_plain =
          is_conv && channels < block && channels == channels_of(graph, kernel.inputs[1]);
      kernel.number = graph.next_number++;
      if (is_conv) kernel.rewritten_weights = 2;
      if (!reads_plain) blocked.convert_input(id, 0);
      blocked.convert_output(id, 0);
    } else if (keeps_blocks(graph, kernel, block)) {
      blocked.follow(id);
    }
  }
  blocked.finish();
  return graph.tensors.size() != plain_tensors;
}

}  // namespace dimwise::session
