// HTML under construction, in which text cannot be mistaken for tags.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace dimwise::render {

/// A string literal is markup. Any other string is text, and is escaped so that it is also safe
/// inside a quoted attribute.
class Markup {
 public:
  template <std::size_t Size>
  Markup& operator<<(const char (&tags)[Size]) {
    html_.append(tags, Size - 1);
    return *this;
  }
  Markup& operator<<(std::string_view text);

  /// The text of a script element: nothing in it can end the element or open a comment.
  void add_json(std::string_view json);

  [[nodiscard]] const std::string& html() const { return html_; }

 private:
  std::string html_;
};

}  // namespace dimwise::render
