// Cost in detail, as numbers to plot: node by node at one set of sizes, and size by size.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cost/costing.hpp"

namespace dimwise::analysis {

/// Every set of sizes in here breaks no condition, no caution and no assumption.
struct Profile {
  /// A node of the main graph, with its bodies. Either figure may be `too_much`.
  struct Step {
    graph::NodeId node = graph::none;
    std::int64_t live_bytes = 0;
    std::int64_t macs = 0;
  };
  struct Point {
    std::int64_t size = 0;
    std::int64_t peak_bytes = 0;
    /// What the limit applies to, if there is one.
    std::optional<std::int64_t> total_bytes;
    std::string followers;  ///< "total = 512"
  };
  /// One input size varies.
  struct Curve {
    std::string symbol;
    std::int64_t everyday_size = 0;
    std::string held;  ///< "batch = 1, past = 256"
    /// Sizes that the conditions tie to this one, and that change with it.
    std::vector<std::string> followers;
    std::vector<Point> points;
  };

  /// "batch = 1, seq = 256": the sizes of all but `curves`, without those that the options fix.
  std::string sizes;
  Cost cost;
  /// In file order, without Constant nodes. A first step without a node is the start, and is there
  /// only if the peak falls there. If the peak is unknown, `live_bytes` counts only the
  /// tensors whose size is known.
  std::vector<Step> steps;
  bool live_is_upper_bound = false;
  /// By ValueId, for the main graph: a tensor's bytes, or `too_much` if they are not exactly known.
  std::vector<std::int64_t> value_bytes;
  /// None if the peak is unknown.
  std::vector<Curve> curves;
  /// The other input sizes that vary: there is no room for them, or no second size was found.
  std::vector<std::string> without_curve;
};

/// Empty if the model fails, or if no sizes are found. A curve reaches past the `limit` on memory,
/// where sizes that large run.
std::optional<Profile> profile_of(const Costing& costing, const std::optional<MemoryFit>& limit);

}  // namespace dimwise::analysis
