// Proves that a model gives each sample of a batch what it would give that sample alone.
//
// The proof is an induction over the nodes. Each value is the same for all samples, or has a place
// where sample i's part is one function of sample i. A node keeps that so if it maps over the axis.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "conditions/placement.hpp"
#include "conditions/study.hpp"

namespace dimwise::analysis {

struct SampleProof {
  /// The first node on the way to an output at which the proof ends.
  struct Obstacle {
    infer::Place place;
    std::string why;  ///< continues the node's name
    /// One sample does change another's result.
    bool is_certain = false;
  };
  /// An input of a node that holds the batch only because it was made at that size.
  struct Baked {
    graph::NodeId node;
    std::size_t input;
    Placement placement;
  };

  std::optional<Obstacle> obstacle;
  /// By ValueId. Empty for a value that does not vary by sample.
  std::vector<std::optional<Placement>> placements;
  std::vector<Baked> baked;
};

/// `batch` is an input size or a number above 1, and lies on these axes of these inputs. Needs a
/// session of the study.
SampleProof prove_samples_apart(const Study& study, sym::Expr batch,
                                const std::map<graph::ValueId, int>& axes);

}  // namespace dimwise::analysis
