// Splits notation into tokens. Internal: dimwise::notation may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace dimwise::notation {

enum class TokenKind : std::uint8_t { end, name, integer, decimal, punctuation, invalid };

/// A mark or a short ASCII word as a number, which is quick to compare. Any other token has key 0.
using Key = std::uint64_t;
inline constexpr std::size_t max_key_length = 9;

struct Spelling {
  consteval Spelling(const char* text) {
    for (; *text != '\0'; ++text) key = key << 7U | static_cast<unsigned char>(*text);
  }

  Key key = 0;
};

consteval Key operator""_key(const char* text, std::size_t /*length*/) {
  return Spelling(text).key;
}

struct Token {
  TokenKind kind = TokenKind::end;
  std::string_view text;
  std::size_t offset = 0;  ///< in bytes
  Key key = 0;
  bool is_spaced = false;  ///< it does not touch the token before

  [[nodiscard]] constexpr bool is(Spelling spelling) const { return key == spelling.key; }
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

/// The key of a whole word; see `Key`.
constexpr Key key_of(std::string_view word) {
  Key key = 0;
  for (const char c : word) {
    if (static_cast<unsigned char>(c) >= 0x80) return 0;
    key = key << 7U | static_cast<unsigned char>(c);
  }
  return word.size() <= max_key_length ? key : 0;
}

/// Reads one token ahead. Copy it to look further.
///
/// Compilers run this for every pattern in a program, and a call costs them far more than an
/// operator does. Hence the plain pointer and the few helpers.
class Lexer {
 public:
  constexpr explicit Lexer(std::string_view text) : text_(text.data()), size_(text.size()) {
    skip();
  }

  [[nodiscard]] constexpr const Token& peek() const { return next_; }
  /// The offset just past the last token taken.
  [[nodiscard]] constexpr std::size_t taken_end() const { return taken_end_; }
  constexpr Token take() {
    const Token taken = next_;
    skip();
    return taken;
  }
  constexpr bool accept(Spelling spelling) {
    if (next_.key != spelling.key) return false;
    skip();
    return true;
  }

  /// Takes everything before this offset, whatever its tokens are.
  constexpr void skip_to(std::size_t offset) {
    end_ = offset;
    skip();
  }

  constexpr void skip() {
    std::size_t start = taken_end_ = end_;
    char c = start < size_ ? text_[start] : '\0';
    while (c == ' ' || (c >= '\t' && c <= '\r')) c = ++start < size_ ? text_[start] : '\0';
    end_ = start;
    next_.key = 0;
    if (start == size_) {
      next_.kind = TokenKind::end;
    } else if ((c >= 'a' && c <= 'z') || is_letter(static_cast<unsigned char>(c)) || (c & 0x80)) {
      next_.kind = scan_word();
    } else if ((c >= '0' && c <= '9') || (c == '.' && is_digit_at(start + 1))) {
      next_.kind = scan_number();
    } else {
      next_.kind = scan_mark(c);
    }
    next_.text = {text_ + start, end_ - start};
    next_.offset = start;
    next_.is_spaced = start != taken_end_;
  }

 private:
  [[nodiscard]] constexpr char at(std::size_t offset) const {
    return offset < size_ ? text_[offset] : '\0';
  }
  [[nodiscard]] constexpr bool is_digit_at(std::size_t offset) const {
    return at(offset) >= '0' && at(offset) <= '9';
  }
  [[nodiscard]] constexpr std::string_view rest() const { return {text_ + end_, size_ - end_}; }
  constexpr void skip_digits() {
    while (is_digit_at(end_)) ++end_;
  }

  constexpr TokenKind scan_word() {
    const std::size_t start = end_;
    Key key = 0;
    for (; end_ < size_; ++end_) {
      const char c = text_[end_];
      if (c & 0x80) return scan_foreign_word(start);
      if ((c < 'a' || c > 'z') && (c < '0' || c > '9') && (c < 'A' || c > 'Z') && c != '_') break;
      key = key << 7U | static_cast<unsigned char>(c);
    }
    if (end_ - start <= max_key_length) next_.key = key;
    return TokenKind::name;
  }

  constexpr TokenKind scan_foreign_word(std::size_t start) {
    end_ += word_length(rest());
    if (end_ == start) {
      end_ += first_character(rest()).bytes;
      return TokenKind::invalid;
    }
    next_.key = key_of({text_ + start, end_ - start});
    return TokenKind::name;
  }

  constexpr TokenKind scan_mark(char c) {
    const char second = ++end_ < size_ ? text_[end_] : '\0';
    bool is_pair = false;
    switch (c) {
      case '*':
      case '/':
      case '.': is_pair = second == c; break;
      case '<':
      case '>':
      case '=':
      case '!': is_pair = second == '='; break;
      case '-': is_pair = second == '>'; break;
      case '(':
      case ')':
      case '[':
      case ']':
      case ',':
      case '+':
      case '%':
      case '^':
      case '#':
      case '$':
      case ':':
      case '|': break;
      default: return TokenKind::invalid;
    }
    if (!is_pair && (c == '.' || c == '!')) return TokenKind::invalid;
    next_.key = static_cast<unsigned char>(c);
    if (is_pair) {
      next_.key = next_.key << 7U | static_cast<unsigned char>(second);
      ++end_;
    }
    if (c == '.') {
      // Two dots and three are the same token.
      if (at(end_) == '.') ++end_;
      next_.key = "..."_key;
    }
    return TokenKind::punctuation;
  }

  constexpr TokenKind scan_number() {
    skip_digits();
    const std::size_t whole_end = end_;
    if (end_ == size_ || text_[end_] == ' ' || text_[end_] == ')') return TokenKind::integer;
    // Two dots are not a decimal point.
    if (at(end_) == '.' && at(end_ + 1) != '.') {
      ++end_;
      skip_digits();
    }
    if (at(end_) == 'e' || at(end_) == 'E') {
      const std::size_t digits = end_ + (at(end_ + 1) == '+' || at(end_ + 1) == '-' ? 2 : 1);
      if (is_digit_at(digits)) {
        end_ = digits;
        skip_digits();
      }
    }
    if (const std::size_t stuck = word_length(rest())) {
      end_ += stuck;
      return TokenKind::invalid;
    }
    return end_ == whole_end ? TokenKind::integer : TokenKind::decimal;
  }

  const char* text_;
  std::size_t size_;
  std::size_t end_ = 0;  ///< of the next token
  std::size_t taken_end_ = 0;
  Token next_;
};

}  // namespace dimwise::notation
