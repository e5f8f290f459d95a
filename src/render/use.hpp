// What to feed a model, in words, and what the names in it stand for.
#pragma once

#include "render/sections.hpp"

namespace dimwise::render {

/// The everyday sizes and the limits on elements; no row if there is no limit at all.
Rows use_rows(const Analysis& analysis, Report& report);
/// The legend: a row for each tie that the study has.
Rows name_rows(const analysis::Study& study);

/// Whether the samples of a batch are independent, if the model has one. Call it outside any
/// session.
Rows sample_rows(const Analysis& analysis);

}  // namespace dimwise::render
