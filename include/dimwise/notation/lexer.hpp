// Splits notation into tokens. Internal: dimwise::notation may change in any release.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace dimwise::notation {

enum class TokenKind : std::uint8_t { end, name, integer, decimal, punctuation, invalid };

struct Token {
  TokenKind kind = TokenKind::end;
  std::string_view text;
  std::size_t offset = 0;  ///< in bytes

  [[nodiscard]] constexpr bool is(std::string_view spelling) const { return text == spelling; }
};

/// A character read from UTF-8. A malformed byte is read as one replacement character.
struct Character {
  static constexpr char32_t replacement = 0xfffd;

  char32_t code = replacement;
  std::size_t bytes = 1;
};

/// `text` must not be empty.
constexpr Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const std::size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < bytes) return {};
  char32_t code = lead & (0x7fU >> bytes);
  for (std::size_t i = 1; i < bytes; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0U) != 0x80) return {};
    code = code << 6U | (next & 0x3fU);
  }
  const bool overlong = (bytes == 3 && code < 0x800) || (bytes == 4 && code < 0x10000);
  return overlong ? Character{} : Character{code, bytes};
}

/// The column of a byte offset, in characters and counted from 1.
constexpr std::size_t column_of(std::string_view text, std::size_t offset) {
  std::size_t column = 1;
  for (std::size_t at = 0; at < offset && at < text.size(); ++column) {
    at += first_character(text.substr(at)).bytes;
  }
  return column;
}

constexpr bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }

/// Beyond ASCII this goes by Unicode block: scripts count, and punctuation and symbols do not.
constexpr bool is_letter(char32_t c) {
  const auto within = [c](char32_t first, char32_t last) { return c >= first && c <= last; };
  if (c < 0x80) return c == '_' || within('a', 'z') || within('A', 'Z');
  return c == 0xb5 || (within(0xc0, 0x1fff) && c != 0xd7 && c != 0xf7) || within(0x3041, 0xd7ff) ||
         within(0x1d400, 0x1d7cb) || within(0x20000, 0x323af);
}

/// The bytes of the longest prefix that is made of letters and digits.
constexpr std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    const Character next = first_character(text.substr(length));
    if (!is_letter(next.code) && !is_digit(next.code)) break;
    length += next.bytes;
  }
  return length;
}

/// Reads one token ahead. Copy it to look further. Offsets tell whether two tokens touch.
class Lexer {
 public:
  constexpr explicit Lexer(std::string_view text) : text_(text) { scan(0); }

  [[nodiscard]] constexpr const Token& peek() const { return next_; }
  constexpr Token take() {
    const Token taken = next_;
    scan(taken.offset + taken.text.size());
    return taken;
  }
  constexpr bool accept(std::string_view spelling) {
    if (!next_.is(spelling)) return false;
    take();
    return true;
  }

 private:
  /// Longer spellings come before their prefixes.
  static constexpr std::array<std::string_view, 18> punctuation = {
      "**", "//", "<=", ">=", "==", "!=", "+", "-", "*",
      "/",  "%",  "<",  ">",  "(",  ")",  ",", "=", "^"};

  [[nodiscard]] constexpr char at(std::size_t offset) const {
    return offset < text_.size() ? text_[offset] : '\0';
  }
  [[nodiscard]] constexpr std::size_t after_digits(std::size_t offset) const {
    while (is_digit(at(offset))) ++offset;
    return offset;
  }
  constexpr void found(TokenKind kind, std::size_t start, std::size_t length) {
    next_ = {kind, text_.substr(start, length), start};
  }

  constexpr void scan(std::size_t start) {
    while (at(start) == ' ' || (at(start) >= '\t' && at(start) <= '\r')) ++start;
    const std::string_view rest = text_.substr(start);
    if (rest.empty()) return found(TokenKind::end, start, 0);
    if (is_digit(rest[0]) || (rest[0] == '.' && is_digit(at(start + 1)))) return scan_number(start);
    if (const std::size_t length = word_length(rest)) return found(TokenKind::name, start, length);
    for (const std::string_view mark : punctuation) {
      if (rest.starts_with(mark)) return found(TokenKind::punctuation, start, mark.size());
    }
    found(TokenKind::invalid, start, first_character(rest).bytes);
  }

  constexpr void scan_number(std::size_t start) {
    const std::size_t whole_end = after_digits(start);
    std::size_t end = whole_end;
    // Two dots are not a decimal point.
    if (at(end) == '.' && at(end + 1) != '.') end = after_digits(end + 1);
    if (at(end) == 'e' || at(end) == 'E') {
      const std::size_t digits = end + (at(end + 1) == '+' || at(end + 1) == '-' ? 2 : 1);
      if (is_digit(at(digits))) end = after_digits(digits);
    }
    if (const std::size_t stuck = word_length(text_.substr(end))) {
      return found(TokenKind::invalid, start, end + stuck - start);
    }
    found(end == whole_end ? TokenKind::integer : TokenKind::decimal, start, end - start);
  }

  std::string_view text_;
  Token next_;
};

}  // namespace dimwise::notation
