// The members that the JSON of several commands has.
#pragma once

#include <span>
#include <vector>

#include "dimwise/model/render.hpp"
#include "render/json_writer.hpp"

namespace dimwise::render {

/// "schema", "model" and "ok".
void write_head(JsonWriter& json, const RenderOptions& options, bool ok);
/// "node" and "op".
void write_node(JsonWriter& json, const NodeRef& node);
void write_sizes(JsonWriter& json, const Sizes& sizes);
void write_conditions(JsonWriter& json, const std::vector<Condition>& conditions);
/// "nearest" and "violations", if there are any.
void write_objections(JsonWriter& json, const Analysis& analysis);
void write_diagnostics(JsonWriter& json, std::span<const Diagnostic> diagnostics);

/// A list, in which each has its name.
void write_values(JsonWriter& json, const std::vector<ValueInfo>& values);

}  // namespace dimwise::render
