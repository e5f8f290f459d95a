// The file that -o names.
#pragma once

#include <string>

#include "arguments.hpp"

namespace dimwise::cli {

/// Whether writing to the path would mix the file with what the program prints.
bool is_standard_output(const std::string& path);

/// Throws an Error if writing the output would destroy the model, as `what` ("the header") would.
void protect_model(const Arguments& arguments, const std::string& what);

/// "gen/u-net.hpp" gives "u_net_shapes", which cannot be a keyword.
std::string namespace_for(const std::string& path);

/// The path without its folders.
std::string file_name(const std::string& path);

}  // namespace dimwise::cli
