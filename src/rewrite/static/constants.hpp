// Replaces the nodes that read only constants by their results.
#pragma once

#include <vector>

#include "conditions/study.hpp"
#include "infer/rules/constants/array.hpp"
#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

struct Computed {
  /// A node that stays although it reads only constants.
  struct Left {
    enum class Why : std::uint8_t { too_large, undecided, not_computed };

    NodeId node;
    Why why;
  };

  bool has_changed = false;
  /// A new constant may differ from the runtime's in its last bits.
  bool is_approximate = false;
  /// Without those that only follow from these.
  std::vector<Left> left;
};

/// Makes no tensor of more than `most_bytes`. Needs a session of the study.
Computed compute_constants(Draft& draft, const analysis::Study& study, std::int64_t most_bytes);

/// A new weight of the graph.
ValueId add_weight(Draft& draft, GraphId graph, const infer::constants::Array& array);

}  // namespace dimwise::rewrite
