// A model's cost as text and as JSON.
#pragma once

#include <optional>
#include <vector>

#include "dimwise/model/analysis.hpp"
#include "render/json_writer.hpp"
#include "render/table.hpp"

namespace dimwise::render {

/// These are aligned with each other, and not with other sections. Call it outside any session.
std::vector<Section> cost_sections(const Analysis& analysis);

/// The member "cost".
void write_cost(JsonWriter& json, const Cost& cost, const std::optional<MemoryFit>& fit);

}  // namespace dimwise::render
