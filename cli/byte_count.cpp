// The value of --max-memory.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "arguments.hpp"
#include "dimwise/core/error.hpp"

namespace dimwise::cli {

std::int64_t parse_byte_count(std::string_view flag, std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 10> units{{{"", 1},
                                                                       {"b", 1},
                                                                       {"kb", 1e3},
                                                                       {"mb", 1e6},
                                                                       {"gb", 1e9},
                                                                       {"tb", 1e12},
                                                                       {"kib", 0x1p10},
                                                                       {"mib", 0x1p20},
                                                                       {"gib", 0x1p30},
                                                                       {"tib", 0x1p40}}};
  const auto fail = [&](std::string_view why) {
    return Error("usage", fmt::format("{} {}: {}", flag, text, why));
  };
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit;
  for (const unsigned char c : text.substr(digits)) {
    if (c != ' ') unit += static_cast<char>(std::tolower(c));
  }
  const auto* const scale = std::ranges::find(units, unit, [](auto& one) { return one.first; });
  const std::string_view number = text.substr(0, digits);
  const char* const end = number.data() + number.size();
  double count = 0;
  const auto [stop, error] = std::from_chars(number.data(), number.data() + number.size(), count);
  if (error != std::errc() || stop != end || scale == units.end()) {
    throw fail("it should look like 512MiB, 1.5GB or a number of bytes");
  }
  // Up to here a double holds every whole number.
  if (count * scale->second > 0x1p53) throw fail("it is too large");
  return std::llround(count * scale->second);
}

}  // namespace dimwise::cli
