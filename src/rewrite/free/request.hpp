// Which axes `free` is to free, from what the user wrote and what the graph shows.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "conditions/study.hpp"
#include "dimwise/model/rewrite.hpp"
#include "rewrite/free/stretch.hpp"

namespace dimwise::rewrite {

struct FreedAxis {
  ValueId input;
  int axis;
  std::string name;
  std::int64_t exported;
};

struct Request {
  /// All have one name and one size.
  std::vector<FreedAxis> batch;
  std::vector<FreedAxis> others;
  Stretch stretch;
  /// Where the user wants the batch in an output.
  std::map<ValueId, int> output_batches;
};

/// Gives an axis of an input this size, or this name.
void declare_axis(Draft& draft, ValueId input, int axis, graph::DeclaredDim dim);

/// Makes numbers of the dynamic axes that the model was in truth exported at.
void pin_exported_sizes(Draft& draft, const analysis::Study& original, const FreeOptions& what);

/// Throws an Error for options that do not fit the model, and a Refusal if they leave a doubt.
Request read_request(const analysis::Study& pinned, const FreeOptions& what);

}  // namespace dimwise::rewrite
