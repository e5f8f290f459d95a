// What a graph does with each input size, in one word.
#pragma once

#include <string_view>
#include <vector>

#include "conditions/study.hpp"

namespace dimwise::analysis {

/// Such as "batch" or "height", or empty, for each of `Inference::input_symbols`.
std::vector<std::string_view> roles_of(const Study& study);

/// Whether the size is the first axis of an input that has more, or of several inputs.
bool leads_its_inputs(const Study& study, const infer::InputSymbol& input);

}  // namespace dimwise::analysis
