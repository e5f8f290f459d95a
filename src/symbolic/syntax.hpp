// The run-time face of the notation parser: its errors as sentences.
#pragma once

#include <cstddef>
#include <string_view>

#include "dimwise/core/error.hpp"
#include "dimwise/notation/formula.hpp"

namespace dimwise::sym {

/// Throws an Error that quotes the text and names the column of `offset`.
[[noreturn]] void reject_formula(std::string_view text, std::size_t offset,
                                 std::string_view problem);

/// The steps are views of `text`. Throws if it does not parse.
notation::Steps parse_steps(std::string_view text);

/// Throws if the decimal is beyond a double's range.
double decimal_value(std::string_view text, const notation::Step& decimal);

}  // namespace dimwise::sym
