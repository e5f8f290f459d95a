#include "policy/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <string>
#include <utility>

#include "dimwise/core/error.hpp"
#include "dimwise/model/units.hpp"
#include "symbolic/decimal.hpp"

namespace dimwise {

std::optional<std::int64_t> analysis::policy::parse_amount(std::string_view text, bool is_bytes) {
  constexpr std::array<std::pair<std::string_view, double>, 9> prefixes{{{"", 1},
                                                                         {"k", 1e3},
                                                                         {"m", 1e6},
                                                                         {"g", 1e9},
                                                                         {"t", 1e12},
                                                                         {"ki", 0x1p10},
                                                                         {"mi", 0x1p20},
                                                                         {"gi", 0x1p30},
                                                                         {"ti", 0x1p40}}};
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit;
  for (const unsigned char c : text.substr(digits)) {
    if (c != ' ') unit += static_cast<char>(std::tolower(c));
  }
  // Word processors and web pages put a no-break space before a unit.
  if (unit.starts_with("\xC2\xA0")) unit.erase(0, 2);
  // Tools disagree on whether "512M" is decimal. As a limit, that reading is the safe one.
  if (is_bytes && unit.ends_with('b')) unit.pop_back();
  const auto scale = std::ranges::find(prefixes, unit, [](auto& one) { return one.first; });
  const std::optional<double> count = sym::read_decimal(text.substr(0, digits));
  if (!count || scale == prefixes.end()) return std::nullopt;
  // Up to here a double holds every whole number.
  if (*count * scale->second > 0x1p53) return std::nullopt;
  return std::llround(*count * scale->second);
}

std::int64_t parse_byte_count(std::string_view what, std::string_view text) {
  if (const auto bytes = analysis::policy::parse_amount(text, true)) return *bytes;
  throw Error("invalid-option",
              fmt::format("{} {}: it should look like 512MiB, 1.5GB or a number of bytes, and be "
                          "at most 8192TiB",
                          what, text));
}

}  // namespace dimwise
