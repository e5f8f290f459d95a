// The file that -o names.
#pragma once

#include <string>

#include "arguments.hpp"
#include "dimwise/model/analysis.hpp"

namespace dimwise::cli {

/// Whether writing to the path would mix the file with what the program prints.
bool is_standard_output(const std::string& path);

/// Throws an Error if the output, which is text such as `what` ("the header"), would take the place
/// of a model or of external data.
void protect_models(const Arguments& arguments, const Analysis& analysis, const std::string& what);

/// "gen/u-net.hpp" gives "u_net_shapes", which cannot be a keyword.
std::string namespace_for(const std::string& path);

}  // namespace dimwise::cli
