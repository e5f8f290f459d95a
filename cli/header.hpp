// `dimwise header`.
#pragma once

#include "arguments.hpp"
#include "dimwise/model/analysis.hpp"

namespace dimwise::cli {

/// Writes the file that the arguments name, or throws an Error.
void save_header(const Analysis& analysis, const Arguments& arguments);

}  // namespace dimwise::cli
