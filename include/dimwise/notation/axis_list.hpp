// What all patterns share: tensors are lists of axes, with spaces or in brackets. Internal:
// dimwise::notation may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dimwise/notation/complaint.hpp"
#include "dimwise/notation/lexer.hpp"
#include "dimwise/notation/parser.hpp"

namespace dimwise::notation {

/// Keeps every count and offset within 16 bits.
inline constexpr std::size_t max_pattern_bytes = 32'000;

/// A part of a pattern's text, in bytes.
struct Extent {
  std::uint16_t begin;
  std::uint16_t end;

  [[nodiscard]] constexpr std::string_view in(std::string_view pattern) const {
    return {pattern.data() + begin, static_cast<std::size_t>(end - begin)};
  }
};

/// The base of a pattern's parser. `Dialect::axis(bool in_brackets)` reads one axis, and
/// `Dialect::closing_key` is the word or mark that ends its tensors.
template <class Dialect>
class AxisListParser {
  friend Dialect;

  constexpr AxisListParser(std::string_view text, Steps& steps)
      : lexer(text), next(lexer.peek()), formulas(lexer, steps) {
    if (text.size() > max_pattern_bytes) formulas.fail("a pattern has at most 32000 bytes", 0);
  }

 protected:
  /// Reads the axes of one tensor, which may be none.
  constexpr void axes() {
    auto& dialect = static_cast<Dialect&>(*this);
    if (next.key == "["_key) {
      lexer.skip();
      if (formulas.accept("]")) return;
      do {
        dialect.axis(true);
      } while (formulas.accept(","));
      return formulas.expect("]", "expected ',' or ']'");
    }
    while (next.kind != TokenKind::end && next.key != ","_key && next.key != Dialect::closing_key &&
           !formulas.failed()) {
      if (next.key == ")"_key) formulas.fail("')' closes nothing", next.offset);
      if (next.key == "]"_key) formulas.fail("']' closes nothing", next.offset);
      dialect.axis(false);
    }
  }

  /// From `begin` through the last token taken.
  [[nodiscard]] constexpr Extent since(std::size_t begin) const {
    const std::size_t end = lexer.taken_end();
    return {static_cast<std::uint16_t>(begin),
            static_cast<std::uint16_t>(end < begin ? begin : end)};
  }

  constexpr Complaint finish(const char* expected) {
    if (next.kind != TokenKind::end) formulas.fail_at_next(expected);
    if (!formulas.failed()) return {};
    const SyntaxError error = *formulas.error();
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal.
    return {error.problem.data(), error.offset};
  }

  Lexer lexer;
  const Token& next;
  /// It also keeps the first error.
  FormulaParser formulas;
};

}  // namespace dimwise::notation
