// A model's cost as text and as JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dimwise/model/analysis.hpp"
#include "render/json_writer.hpp"
#include "render/table.hpp"

namespace dimwise::render {

/// "1,234,567"
std::string grouped(std::int64_t number);

/// These are aligned with each other, and not with other sections. Call it outside any session.
std::vector<Section> cost_sections(const Analysis& analysis, bool is_verbose);

/// The member "cost".
void write_cost(JsonWriter& json, const Cost& cost, const std::optional<MemoryFit>& fit);

/// What would change the figure for a session, which must be known: "2 GiB with ...; ...".
std::string session_remarks(const Cost& cost);

}  // namespace dimwise::render
