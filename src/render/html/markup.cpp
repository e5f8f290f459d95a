#include "render/html/markup.hpp"

#include "dimwise/model/render.hpp"

namespace dimwise::render {

Markup& Markup::operator<<(std::string_view text) {
  for (const char c : printable(text)) {
    switch (c) {
      case '&': html_ += "&amp;"; break;
      case '<': html_ += "&lt;"; break;
      case '>': html_ += "&gt;"; break;
      case '"': html_ += "&quot;"; break;
      case '\'': html_ += "&#39;"; break;
      default: html_ += c;
    }
  }
  return *this;
}

void Markup::add_json(std::string_view json) {
  // In JSON, '<' can only be inside a string, where its escape means the same.
  for (std::size_t at = json.find('<'); at != std::string_view::npos; at = json.find('<')) {
    html_.append(json.substr(0, at)).append("\\u003c");
    json.remove_prefix(at + 1);
  }
  html_ += json;
}

}  // namespace dimwise::render
