// What is wrong with a pattern, as a compile error or as a message. Internal: dimwise::notation may
// change in any release.
#pragma once

#include <cstddef>
#include <string_view>

#include "dimwise/notation/fixed_string.hpp"
#include "dimwise/notation/lexer.hpp"

namespace dimwise::notation {

struct Complaint {
  static constexpr std::size_t nowhere = static_cast<std::size_t>(-1);

  /// A string literal, in which `{}` stands for the subject. Null if nothing is wrong.
  const char* problem = nullptr;
  std::size_t offset = nowhere;  ///< in bytes
  std::string_view subject = {};

  /// Calls `put` with each character of "column 3: ...".
  template <class Put>
  constexpr void write(std::string_view pattern, Put put) const {
    const auto put_all = [&](std::string_view text) {
      for (const char c : text) put(c);
    };
    if (offset != nowhere) {
      put_all("column ");
      const std::size_t column = column_of(pattern, offset);
      std::size_t unit = 1;
      while (column / unit >= 10) unit *= 10;
      for (; unit > 0; unit /= 10) put(static_cast<char>('0' + column / unit % 10));
      put_all(": ");
    }
    for (const char* c = problem; *c != '\0'; ++c) {
      if (*c == '{') put_all(subject);
      if (*c != '{' && *c != '}') put(*c);
    }
  }
};

#if __cpp_static_assert >= 202306L
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"
template <FixedString problem>
struct Rejected {
  static_assert(sizeof(problem) == 0, problem.view());
};
#pragma GCC diagnostic pop
#else
/// Before C++26, static_assert takes only a literal. This is never defined, so that the error names
/// it, with its argument.
template <FixedString problem>
struct Rejected;
#endif

/// The text of `Source::complaint` about `Source::pattern`. To stop the build with it, write
/// `static_assert(sizeof(Rejected<complaint_text<Source>()>) != 0)`.
template <class Source>
consteval auto complaint_text() {
  constexpr std::size_t length = [] {
    std::size_t count = 0;
    Source::complaint.write(Source::pattern, [&](char) { ++count; });
    return count;
  }();
  FixedString<length + 1> message;
  char* next = message.text;
  // Compilers would print a quote with a backslash before it.
  Source::complaint.write(Source::pattern, [&](char c) { *next++ = c == '\'' ? '`' : c; });
  return message;
}

}  // namespace dimwise::notation
