#include "cost/session/graph.hpp"

#include <algorithm>

namespace dimwise::session {

TensorId Graph::add(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Graph::add_like(TensorId model, const infer::Shape& shape, DType dtype) {
  Tensor tensor = tensors[model];
  tensor.shape = shape;
  tensor.dtype = dtype;
  if (!tensor.is_weight()) tensor.kind = Tensor::Kind::computed;
  tensor.is_mapped = false;
  tensor.amount = amounts->of(shape, dtype_bits(dtype), tensor.is_guarded);
  tensor.producer = none;
  tensor.readers = 0;
  return add(std::move(tensor));
}

KernelId Graph::add(Kernel kernel) {
  const auto id = static_cast<KernelId>(kernels.size());
  kernel.number = next_number++;
  for (const TensorId input : kernel.inputs) {
    if (input != none) ++tensors[input].readers;
  }
  for (const TensorId output : kernel.outputs) tensors[output].producer = id;
  kernels.push_back(std::move(kernel));
  return id;
}

void Graph::remove(KernelId id) {
  kernels[id].is_removed = true;
  for (std::size_t i = 0; i < kernels[id].inputs.size(); ++i) set_input(id, i, none);
}

void Graph::set_input(KernelId id, std::size_t index, TensorId input) {
  TensorId& slot = kernels[id].inputs[index];
  if (slot != none) --tensors[slot].readers;
  if (input != none) ++tensors[input].readers;
  slot = input;
}

void Graph::set_output(KernelId id, std::size_t index, TensorId output) {
  kernels[id].outputs[index] = output;
  tensors[output].producer = id;
}

void Graph::add_scratch(Kernel& kernel, const infer::Buffers& buffers, int bits,
                        bool is_guarded) const {
  for (const infer::Buffer& buffer : buffers) {
    kernel.scratch.push_back(
        {amounts->of(buffer.shape, buffer.bits != 0 ? buffer.bits : bits, is_guarded),
         buffer.source});
  }
}

std::int64_t Graph::bytes_of(TensorId id) const {
  return id == none ? 0 : (*amounts)[tensors[id].amount].formula.value().value_or(0);
}

std::vector<KernelId> Graph::schedule() const {
  struct Step {
    KernelId id;
    bool is_ready;
  };
  std::vector<Step> stack;
  const auto sort_from = [&](std::size_t first) {
    std::ranges::stable_sort(std::span(stack).subspan(first), {},
                             [&](const Step& step) { return kernels[step.id].number; });
  };
  const auto is_read = [&](TensorId id) { return tensors[id].readers > 0; };
  const auto is_returned = [&](TensorId id) { return tensors[id].kind == Tensor::Kind::output; };
  for (KernelId id = 0; id < kernels.size(); ++id) {
    const Kernel& kernel = kernels[id];
    if (kernel.is_removed || std::ranges::any_of(kernel.outputs, is_read)) continue;
    if (!kernel.is_on_demand || std::ranges::any_of(kernel.outputs, is_returned)) {
      stack.push_back({id, false});
    }
  }
  sort_from(0);
  std::vector<bool> is_seen(kernels.size());
  std::vector<KernelId> order;
  order.reserve(kernels.size());
  while (!stack.empty()) {
    const Step step = stack.back();
    stack.pop_back();
    if (step.is_ready) order.push_back(step.id);
    if (is_seen[step.id]) continue;
    is_seen[step.id] = true;
    stack.push_back({step.id, true});
    const std::size_t first = stack.size();
    for (const TensorId input : kernels[step.id].inputs) {
      const KernelId producer = input == none ? none : tensors[input].producer;
      if (producer != none && !is_seen[producer]) stack.push_back({producer, false});
    }
    sort_from(first);
  }
  return order;
}

}  // namespace dimwise::session
