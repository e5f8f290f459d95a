// How much a diagnostic matters.
#pragma once

#include <cstdint>

namespace dimwise {

enum class Severity : std::uint8_t { note, warning, error };

}  // namespace dimwise
