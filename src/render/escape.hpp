// Text from a model stays text, on a terminal and in JSON.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace dimwise::render {

/// Appends a JSON string. A byte that is not UTF-8 becomes the four characters `\xNN`.
void append_json_string(std::string& out, std::string_view text);

/// The columns that printable text takes on a terminal.
std::size_t display_width(std::string_view text);

}  // namespace dimwise::render
