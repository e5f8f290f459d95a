// Amounts as people write them.
#pragma once

#include <cstdint>
#include <string_view>

namespace dimwise {

/// "512MiB", "1.5 GB" or "4096". Throws an Error ("invalid-option") that begins with `what`.
[[nodiscard]] std::int64_t parse_byte_count(std::string_view what, std::string_view text);

}  // namespace dimwise
