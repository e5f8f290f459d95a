#include "symbolic/decimal.hpp"

#include <fast_float/fast_float.h>

#include <cmath>

namespace dimwise::sym {

std::optional<double> read_decimal(std::string_view text) {
  double value = 0;
  const char* const first = text.data();
  const auto [stop, error] = fast_float::from_chars(first, first + text.size(), value);
  // Not every release of the library reports that it rounded to an infinity or to 0.
  const bool underflows = value == 0 && text.find_first_of("123456789") < text.find_first_of("eE");
  if (error != std::errc() || stop != first + text.size() || !std::isfinite(value) || underflows) {
    return std::nullopt;
  }
  return value;
}

}  // namespace dimwise::sym
