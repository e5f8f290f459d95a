// From the texts that files put on axes to names that formulas can use.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dimwise::infer {

/// Whether a dim_param says only that the size is unknown, and so does not tie axes together.
bool is_placeholder(std::string_view dim_param);

/// A distinct identifier for each text, which is the text itself where that is possible. Preferred
/// texts have the first pick.
std::vector<std::string> identifiers_for(const std::vector<std::string>& texts,
                                         const std::vector<bool>& is_preferred);

}  // namespace dimwise::infer
