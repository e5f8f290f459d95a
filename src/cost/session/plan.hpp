// When a run takes and returns memory.
#pragma once

#include <vector>

#include "cost/session/graph.hpp"

namespace dimwise::session {

struct Plan {
  struct Event {
    std::uint32_t buffer;
    bool is_taken;
  };
  struct Buffer {
    AmountId amount;
    /// After the first run it has a place in the memory pattern. Outputs and scratch space do not.
    bool is_in_pattern;
  };

  std::vector<Buffer> buffers;
  /// Each buffer is taken once and returned once; the outputs at the very end.
  std::vector<Event> events;
  /// For each kernel that has any, its scratch space outside the arena.
  std::vector<SmallVector<AmountId, 2>> heap;
  std::vector<AmountId> inputs;
};

/// Shares buffers as the runtime's planner does.
Plan plan_run(const Graph& graph, const std::vector<KernelId>& order);

}  // namespace dimwise::session
