// The settings of each server. Call these outside any session, with an analysis that has no error.
#pragma once

#include <string>
#include <vector>

#include "dimwise/model/config.hpp"

namespace dimwise::deploy {

Config triton_config(const Analysis& analysis, const ConfigOptions& options);

/// All but the text.
Config tensorrt_profile(const Analysis& analysis, const ConfigOptions& options);

/// Asks for a range of each.
Error open_range(const std::vector<std::string>& sizes, const Analysis& analysis);

}  // namespace dimwise::deploy
