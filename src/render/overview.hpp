// What `dimwise check` prints. Call these outside any session, with an analysis that is as meant.
#pragma once

#include <string>
#include <vector>

#include "render/sections.hpp"

namespace dimwise::render {

/// What may differ between the cases of a model's flags.
struct CaseSections {
  std::string when;
  Section outputs = {"outputs", {}, Style::plain};
  /// From `use` to `unknown`.
  Groups remarks = {};
};

/// Empty for a model without flags.
std::vector<CaseSections> case_sections(const Analysis& analysis);

Groups check_sections(const Analysis& analysis, bool is_verbose = false);

}  // namespace dimwise::render
