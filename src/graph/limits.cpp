#include "graph/limits.hpp"

#include <fmt/core.h>

#include "dimwise/core/error.hpp"

namespace dimwise::graph {

void Limit::refuse() const {
  throw Error("limit-exceeded",
              fmt::format("the model has more than {} {}, which is dimwise's limit", most, what));
}

void check_nesting(int depth, std::string_view what) {
  if (depth <= max_nesting) return;
  throw Error("nested-too-deeply",
              fmt::format("the model nests {} more than {} deep", what, max_nesting));
}

std::string shortened(std::string_view name) {
  constexpr std::size_t each_end = 128;
  if (name.size() <= 2 * each_end) return std::string(name);
  // Not within a character of UTF-8, which has up to three bytes after its first.
  const auto boundary_from = [&](std::size_t at) {
    for (int i = 0; i < 3 && (name[at] & 0xc0) == 0x80; ++i) ++at;
    return at;
  };
  return fmt::format("{}...{}", name.substr(0, boundary_from(each_end - 8)),
                     name.substr(boundary_from(name.size() - each_end)));
}

}  // namespace dimwise::graph
