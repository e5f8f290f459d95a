// The input sizes that are meant to be one, because they must agree or meet in a broadcast.
#pragma once

#include <vector>

#include "conditions/study.hpp"

namespace dimwise::analysis {

/// Both lists run in parallel with `Inference::input_symbols`.
struct Ties {
  /// The index of the first size that is meant to be the same.
  std::vector<std::size_t> leaders;
  /// It is meant to be the sum of others, as a mask's length is.
  std::vector<bool> is_sum;
};

Ties find_ties(const Study& study);

/// Whether a program, and no person, named the size: `unk__7`, `s53`, or nothing at all.
bool has_made_up_name(const infer::InputSymbol& input);

}  // namespace dimwise::analysis
