#include "render/json_writer.hpp"

#include <ostream>
#include <utility>

#include "render/escape.hpp"
#include "render/report.hpp"

namespace dimwise::render {

JsonWriter& JsonWriter::key(std::string_view name) {
  text(name);
  buffer_ += ": ";
  follows_key_ = true;
  return *this;
}

void JsonWriter::text(std::string_view value) {
  separate();
  append_json_string(buffer_, value);
}

void JsonWriter::text_or_null(std::string_view value) { value.empty() ? null() : text(value); }

void JsonWriter::texts(const std::vector<std::string>& items) {
  array(items, [this](const std::string& item) { text(item); });
}

void JsonWriter::raw(std::string_view value) {
  separate();
  buffer_ += value;
}

void JsonWriter::separate() {
  if (std::exchange(follows_key_, false) || depth_ == 0) return;
  const bool is_first = std::exchange(is_first_, false);
  if (!is_first) buffer_ += ',';
  if (depth_ <= spread_levels_) {
    new_line();
  } else if (!is_first) {
    buffer_ += ' ';
  }
}

void JsonWriter::open(char bracket) {
  separate();
  buffer_ += bracket;
  ++depth_;
  is_first_ = true;
}

void JsonWriter::close(char bracket) {
  --depth_;
  if (!std::exchange(is_first_, false) && depth_ < spread_levels_) new_line();
  buffer_ += bracket;
  if (depth_ == 0) out_ << std::exchange(buffer_, {});
}

void JsonWriter::new_line() {
  drain(buffer_, out_);
  buffer_ += '\n';
  buffer_.append(2 * static_cast<std::size_t>(depth_), ' ');
}

}  // namespace dimwise::render
