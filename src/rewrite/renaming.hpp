// Giving input sizes other names before a rewrite, which then writes them like any others.
#pragma once

#include <map>
#include <string>

#include "dimwise/model/options.hpp"
#include "graph/model.hpp"

namespace dimwise::rewrite {

/// Changes the names in the model's types, and in the options. Throws an Error for a size that the
/// model does not have, and for a new name that no formula could hold.
void rename_sizes(const std::map<std::string, std::string>& renames, graph::Model& model,
                  AnalysisOptions& options);

}  // namespace dimwise::rewrite
