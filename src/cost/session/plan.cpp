#include "cost/session/plan.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace dimwise::session {
namespace {

using Source = infer::Buffer::Source;

class Planner {
 public:
  Planner(const Graph& graph, const std::vector<KernelId>& order)
      : graph_(graph), order_(order), holdings_(graph.tensors.size()) {}

  Plan run() && {
    for (const KernelId id : order_) assign_buffers(id);
    for (const KernelId id : order_) add_events(id);
    for (TensorId id = 0; id < graph_.tensors.size(); ++id) {
      if (graph_.tensors[id].kind == Tensor::Kind::input) plan_.inputs.push_back(amount(id));
      give_back(id);
    }
    return std::move(plan_);
  }

 private:
  struct Holding {
    /// The tensor whose buffer this one lies in; `none` if the buffer is not the run's own.
    TensorId owner = none;
    // Of an owner.
    std::uint32_t uses_left = 0;
    KernelId last_reader = none;
    std::uint32_t buffer = none;
  };

  [[nodiscard]] AmountId amount(TensorId id) const { return graph_.tensors[id].amount; }
  [[nodiscard]] TensorId owner(TensorId id) const {
    return id == none ? none : holdings_[id].owner;
  }
  [[nodiscard]] bool is_seen(TensorId id) const {
    return graph_.tensors[id].sight != Sight::unknown && !graph_.tensors[id].shape.empty();
  }
  [[nodiscard]] bool is_returned(TensorId id) const {
    return graph_.tensors[id].kind == Tensor::Kind::output;
  }

  /// One amount stands for one shape and one width of element.
  TensorId choose_owner(const Kernel& kernel, TensorId output) {
    if (is_returned(output)) return output;
    const TensorId first = kernel.inputs.empty() ? none : kernel.inputs[0];
    if (first != none && output == kernel.outputs[0]) {
      if (kernel.traits.has_any(infer::shares_its_input)) return owner(first);
      if (kernel.traits.has_any(infer::may_work_in_place) && owner(first) != none &&
          holdings_[owner(first)].uses_left == 1 && is_seen(first) && is_seen(output) &&
          amount(first) == amount(output)) {
        return owner(first);
      }
    }
    if (!is_seen(output) || graph_.tensors[output].readers == 0) return output;
    std::vector<TensorId>& spare = spare_[amount(output)];
    if (spare.empty()) return output;
    const TensorId latest = spare.back();
    spare.pop_back();
    return latest;
  }

  void assign_buffers(KernelId id) {
    const Kernel& kernel = graph_.kernels[id];
    for (const TensorId output : kernel.outputs) {
      const TensorId chosen = holdings_[output].owner = choose_owner(kernel, output);
      if (chosen == none) continue;
      holdings_[chosen].uses_left += graph_.tensors[output].readers + (is_returned(output) ? 1 : 0);
    }
    for (const TensorId input : kernel.inputs) {
      const TensorId held = owner(input);
      if (held == none) continue;
      holdings_[held].last_reader = id;
      if (--holdings_[held].uses_left == 0 && is_seen(held)) spare_[amount(held)].push_back(held);
    }
  }

  /// `none` for a few bytes, such as a shape: they all fit in the arena's first region.
  std::uint32_t take(AmountId amount, bool is_in_pattern) {
    constexpr std::int64_t smallest_chunk = 256;
    if ((*graph_.amounts)[amount].formula.value().value_or(analysis::too_much) <= smallest_chunk) {
      return none;
    }
    const auto buffer = static_cast<std::uint32_t>(plan_.buffers.size());
    plan_.buffers.push_back({amount, is_in_pattern});
    plan_.events.push_back({buffer, true});
    return buffer;
  }

  void give_back(TensorId id) {
    const std::uint32_t buffer = std::exchange(holdings_[id].buffer, none);
    if (buffer != none) plan_.events.push_back({buffer, false});
  }

  void add_events(KernelId id) {
    const Kernel& kernel = graph_.kernels[id];
    for (const TensorId output : kernel.outputs) {
      if (owner(output) == output)
        holdings_[output].buffer = take(amount(output), !is_returned(output));
    }
    const std::size_t first_scratch = plan_.buffers.size();
    SmallVector<AmountId, 2> heap;
    for (const auto [amount, source] : kernel.scratch) {
      if (source == Source::heap) heap.push_back(amount);
      if (source != Source::heap) take(amount, source == Source::graph);
    }
    if (!heap.empty()) plan_.heap.push_back(heap);
    for (auto buffer = plan_.buffers.size(); buffer-- > first_scratch;) {
      plan_.events.push_back({static_cast<std::uint32_t>(buffer), false});
    }
    // A buffer that waits to be used again stays taken, and so does one that nothing reads.
    for (const TensorId input : kernel.inputs) {
      const TensorId held = owner(input);
      if (held != none && holdings_[held].last_reader == id && !is_returned(held)) give_back(held);
    }
  }

  const Graph& graph_;
  const std::vector<KernelId>& order_;
  std::vector<Holding> holdings_;
  /// The owners whose buffers nothing needs now.
  std::unordered_map<AmountId, std::vector<TensorId>> spare_;
  Plan plan_;
};

}  // namespace

Plan plan_run(const Graph& graph, const std::vector<KernelId>& order) {
  return Planner(graph, order).run();
}

}  // namespace dimwise::session
