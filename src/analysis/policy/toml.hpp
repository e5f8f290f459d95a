// TOML as a plain tree, so that one file alone compiles the parser.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dimwise::analysis::policy {

struct Entry {
  enum class Kind : std::uint8_t { table, array, text, integer, real, boolean, time };

  Kind kind = Kind::table;
  std::string key;  ///< empty in an array
  std::uint32_t line = 1;
  std::string text;
  std::int64_t integer = 0;  ///< also a boolean
  double real = 0;
  std::vector<Entry> items;  ///< in the order of their lines

  [[nodiscard]] const Entry* find(std::string_view name) const;
};

inline constexpr std::size_t max_policy_bytes = std::size_t{1} << 20;

/// Throws an Error that begins with `source`.
Entry parse_toml(std::string_view text, std::string_view source);

[[noreturn]] void reject_line(std::string_view source, std::uint32_t line, std::string_view why);

}  // namespace dimwise::analysis::policy
