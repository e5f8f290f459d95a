#include "cost/session/memory.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "cost/session/arena.hpp"
#include "cost/session/footprint.hpp"
#include "cost/session/optimizer.hpp"

namespace dimwise::session {
namespace {

using analysis::capped_sum;
using analysis::too_much;

/// The same traffic at one set of sizes.
Traffic steady(Traffic traffic) {
  if (traffic == Traffic::changing) return Traffic::repeated;
  return traffic == Traffic::changing_without_pattern ? Traffic::without_pattern : traffic;
}

/// The runs of one plan at one set of sizes.
class Runs {
 public:
  Runs(const Plan& plan, std::span<const std::int64_t> numbers)
      : plan_(plan), chunks_(plan.buffers.size()) {
    for (const Plan::Buffer& buffer : plan.buffers) sizes_.push_back(numbers[buffer.amount]);
    for (const std::int64_t size : sizes_) sum_ = capped_sum(sum_, size);
    if (is_beyond_any_memory()) return;
    Pattern pattern;
    for (const Plan::Event& event : plan.events) {
      if (plan.buffers[event.buffer].is_in_pattern) {
        apply(pattern, event, 1);
      } else {
        beside_pattern_.push_back(event);
        largest_beside_ = std::max(largest_beside_, sizes_[event.buffer]);
      }
    }
    block_ = pattern.block_bytes();
  }

  /// How much of the arena is touched turns on how the tensors happen to fit its powers of two, and
  /// so on the slightest change to the graph. This is the worst of eight fits, and the true one.
  std::int64_t arena_bytes(Traffic traffic, std::int64_t enough) {
    constexpr int fits = 8;
    if (is_beyond_any_memory()) return too_much;
    if (sizes_.empty()) return 0;
    const auto largest =
        static_cast<std::uint64_t>(std::max<std::int64_t>(std::ranges::max(sizes_), 1));
    const double to_power =
        static_cast<double>(std::bit_floor(largest)) / static_cast<double>(largest);
    std::int64_t worst = serve(traffic, 1);
    for (int fit = 0; fit < fits && worst <= enough; ++fit) {
      worst = std::max(worst, serve(traffic, to_power * (1 + ((fit + 0.5) / fits))));
    }
    return worst + allowance(worst);
  }

 private:
  /// The runtime's order may hold one more ordinary tensor than this one, in the first run and in
  /// the pattern. And it has small buffers that no plan lists.
  [[nodiscard]] std::int64_t allowance(std::int64_t arena) const {
    std::vector<std::int64_t> sizes = sizes_;
    const auto middle = sizes.begin() + (std::ssize(sizes) / 2);
    std::ranges::nth_element(sizes, middle);
    return std::min(2 * *middle, arena / 16) + (arena / 64);
  }

  [[nodiscard]] bool is_beyond_any_memory() const { return sum_ > std::int64_t{1} << 56; }

  static std::int64_t scaled(std::int64_t size, double scale) {
    return static_cast<std::int64_t>(static_cast<double>(size) * scale);
  }

  template <class Allocator>
  void apply(Allocator& allocator, const Plan::Event& event, double scale) {
    if (event.is_taken) {
      chunks_[event.buffer] = allocator.take(scaled(sizes_[event.buffer], scale));
    } else {
      allocator.give_back(chunks_[event.buffer]);
    }
  }

  void run_without_pattern(Arena& arena, double scale) {
    for (const Plan::Event& event : plan_.events) apply(arena, event, scale);
  }

  /// The pattern is asked for as one block, beside all that the arena keeps from earlier runs.
  void run_with_pattern(Arena& arena, double scale) {
    const ChunkId block = arena.take(scaled(block_, scale));
    for (const Plan::Event& event : beside_pattern_) apply(arena, event, scale);
    arena.give_back(block);
  }

  std::int64_t serve(Traffic traffic, double scale) {
    // Rising sizes are the worst order: each leaves a region too small for the next.
    constexpr std::array smaller{0.125, 0.18, 0.25, 0.35, 0.5, 0.6, 0.7, 0.85};
    const bool has_pattern = steady(traffic) == Traffic::repeated;
    Arena arena;
    std::int64_t unlucky = 0;
    const auto run_twice = [&](double part) {
      run_without_pattern(arena, scale * part);
      // Whether the arena has room left for the largest request is a matter of luck.
      const std::int64_t largest = std::max(has_pattern ? block_ : 0, largest_beside_);
      unlucky = arena.resident_bytes() + Arena::region_bytes(scaled(largest, scale));
      has_pattern ? run_with_pattern(arena, scale * part)
                  : run_without_pattern(arena, scale * part);
    };
    const bool changes = steady(traffic) != traffic;
    if (changes) std::ranges::for_each(smaller, run_twice);
    run_twice(1);
    return scaled(std::max(arena.resident_bytes(), changes ? 0 : unlucky), 1 / scale);
  }

  const Plan& plan_;
  /// By buffer.
  std::vector<std::int64_t> sizes_;
  std::vector<ChunkId> chunks_;
  std::vector<Plan::Event> beside_pattern_;
  std::int64_t sum_ = 0;
  std::int64_t block_ = 0;
  std::int64_t largest_beside_ = 0;
};

std::int64_t sum_of(const auto& amounts, std::span<const std::int64_t> numbers) {
  std::int64_t sum = 0;
  for (const AmountId id : amounts) sum = capped_sum(sum, numbers[id]);
  return sum;
}

}  // namespace

Memory::Memory(const analysis::Study& study, const analysis::Weights& stored) {
  const auto add_plan = [&](const Graph& graph) {
    const std::vector<KernelId> order = graph.schedule();
    const Footprint footprint = footprint_of(graph, order, stored);
    loaded_ = std::max(loaded_, footprint.lasting);
    passing_ = std::max(passing_, footprint.passing);
    plans_.push_back(plan_run(graph, order));
  };
  Graph graph = load_graph(study, amounts_);
  unknown_ = graph.unknown;
  has_fixed_inputs_ = std::ranges::all_of(graph.tensors, [](const Tensor& one) {
    return one.kind != Tensor::Kind::input || one.sight == Sight::fixed;
  });
  fuse(graph);
  widen_halves(graph);
  put_channels_last(graph);
  // A block has 8 channels, or 16 with AVX-512.
  const auto slides = [](const Kernel& one) { return one.traits.has_any(infer::slides_a_window); };
  if (std::ranges::any_of(graph.kernels, slides)) {
    Graph wider = graph;
    if (block_channels(wider, 16)) add_plan(wider);
    block_channels(graph, 8);
  }
  add_plan(graph);
}

std::int64_t Memory::bytes(const std::function<std::int64_t(sym::Expr)>& number_of, Traffic traffic,
                           std::int64_t enough) const {
  const std::vector<std::int64_t> numbers = amounts_.numbers(number_of);
  std::int64_t peak = capped_sum(loaded_, passing_);
  for (const Plan& plan : plans_) {
    std::int64_t heap = 0;
    for (const auto& amounts : plan.heap) heap = std::max(heap, sum_of(amounts, numbers));
    const std::int64_t beside = capped_sum(capped_sum(loaded_, heap), sum_of(plan.inputs, numbers));
    Runs runs(plan, numbers);
    for (const Traffic one : {steady(traffic), traffic}) {
      peak = std::max(peak, capped_sum(beside, runs.arena_bytes(one, enough - beside)));
      if (one == traffic || has_fixed_inputs_ || peak > enough) break;
    }
  }
  return peak;
}

}  // namespace dimwise::session
