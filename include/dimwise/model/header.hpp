// A model's signature and conditions as a C++ header, as `dimwise header` writes it.
#pragma once

#include <string>
#include <string_view>

#include "dimwise/model/analysis.hpp"

namespace dimwise {

/// The header needs only dimwise::contract. It is ASCII, and the model's names appear in it only
/// inside string literals. Throws an Error if the analysis is not `ok()` ("cannot-run"), if
/// `name_space` is not a C++ name ("usage"), or if a pattern would be too long ("too-large").
[[nodiscard]] std::string contract_header(const Analysis& analysis, std::string_view name_space);

}  // namespace dimwise
