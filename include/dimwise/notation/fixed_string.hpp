// Text as a template argument.
#pragma once

#include <cstddef>
#include <string_view>

namespace dimwise {

/// Holds a string literal, so that a pattern or a name can stand between angle brackets:
///
///     inline constexpr dimwise::FixedString image = "batch 3 height width";
///     dimwise::match<image>(x);
template <std::size_t Bytes>
struct FixedString {
  constexpr FixedString() = default;
  constexpr FixedString(const char (&literal)[Bytes]) {
    for (std::size_t i = 0; i < Bytes; ++i) text[i] = literal[i];
  }

  [[nodiscard]] constexpr std::string_view view() const { return {text, Bytes - 1}; }

  char text[Bytes]{};
};

}  // namespace dimwise
