// The bounds that a user gives to sizes that depend on contents. Such a size does not exist yet
// when the options are read, so its bounds wait for a symbol of that name.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "symbolic/context.hpp"

namespace dimwise::infer {

struct ContentBound {
  std::string name;
  /// Over input sizes; either may be unknown.
  sym::Expr low;
  sym::Expr high;
  /// The assumption says more than bounds can.
  bool is_intricate = false;
  bool is_used = false;
};

/// Reads an assumption such as "length <= 10*phonemes". `input_size` gives nothing for a name that
/// is no input size. Empty if there is no such name.
std::optional<ContentBound> parse_content_bound(
    const std::string& text,
    const std::function<std::optional<sym::Expr>(std::string_view)>& input_size);

/// Narrows `low` and `high` by the bounds of that name. Throws an Error if they do not fit.
void apply_content_bounds(std::vector<ContentBound>& bounds, std::string_view name, sym::Expr& low,
                          sym::Expr& high);

}  // namespace dimwise::infer
