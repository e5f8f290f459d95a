// The operations that take a pattern, and the reductions.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace dimwise {

enum class Operation : std::uint8_t {
  rearrange,
  reduce,
  repeat,
  einops,  ///< all three at once, with inline reductions
  view,    ///< rearranges and repeats, and never copies
  einsum,
  pack,  ///< and unpack
  parse_shape,
};

enum class Reduction : std::uint8_t { sum, mean, min, max, prod, any, all };

constexpr std::string_view name_of(Operation operation) {
  constexpr const char* names[] = {"rearrange", "reduce", "repeat", "einops",
                                   "view",      "einsum", "pack",   "parse_shape"};
  return names[static_cast<int>(operation)];
}

constexpr std::string_view name_of(Reduction reduction) {
  constexpr const char* names[] = {"sum", "mean", "min", "max", "prod", "any", "all"};
  return names[static_cast<int>(reduction)];
}

constexpr std::optional<Reduction> reduction_from_name(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(Reduction::all); ++i) {
    if (name_of(static_cast<Reduction>(i)) == name) return static_cast<Reduction>(i);
  }
  return std::nullopt;
}

}  // namespace dimwise
