// Reading real numbers. Apple's C++ library has no std::from_chars for them.
#pragma once

#include <optional>
#include <string_view>

namespace dimwise::sym {

/// The nearest double, in any locale. Empty unless all of the text is a number within their range.
std::optional<double> read_decimal(std::string_view text);

}  // namespace dimwise::sym
