// JavaScript's options, which come as JSON. All throw an Error ("invalid-option") that names the
// key.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "dimwise/model/rewrite.hpp"

namespace dimwise::js {

using Json = nlohmann::ordered_json;

struct Options {
  AnalysisOptions analysis;
  RewriteOptions rewrite;
  FreeOptions free;
};

/// A key that this function does not take is refused.
Options options_for(std::string_view function, const Json& given);
Sizes sizes_of(const Json& given);

}  // namespace dimwise::js
