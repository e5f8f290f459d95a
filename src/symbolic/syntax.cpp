#include "symbolic/syntax.hpp"

#include <optional>
#include <string>
#include <utility>

#include "dimwise/notation/parser.hpp"
#include "symbolic/decimal.hpp"

namespace dimwise::sym {
namespace {

/// The neighbourhood of `offset`, fit to be shown on one line.
std::string excerpt(std::string_view text, std::size_t offset) {
  constexpr std::size_t reach = 60;
  std::string shown = offset > reach ? "..." : "";
  std::size_t at = 0;
  while (at < text.size() && at < offset + reach) {
    const auto [code, bytes] = notation::first_character(text.substr(at));
    const bool printable =
        code >= ' ' && (code < 0x7f || code >= 0xa0) && code != notation::Character::replacement;
    if (at + reach >= offset) shown += printable ? text.substr(at, bytes) : "?";
    at += bytes;
  }
  return at < text.size() ? shown + "..." : shown;
}

}  // namespace

void reject_formula(std::string_view text, std::size_t offset, std::string_view problem) {
  throw Error("bad-formula", "column " + std::to_string(notation::column_of(text, offset)) +
                                 " of '" + excerpt(text, offset) + "': " + std::string(problem));
}

notation::Steps parse_steps(std::string_view text) {
  notation::ParsedFormula parsed = notation::parse_formula(text);
  if (parsed.error) reject_formula(text, parsed.error->offset, parsed.error->problem);
  return std::move(parsed.steps);
}

double decimal_value(std::string_view text, const notation::Step& decimal) {
  if (const std::optional<double> value = read_decimal(decimal.text)) return *value;
  reject_formula(text, decimal.offset, "the number is beyond the range of a double");
}

}  // namespace dimwise::sym
