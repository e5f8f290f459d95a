// Labelled rows of two aligned columns, for a terminal.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dimwise::render {

enum class Style : std::uint8_t { plain, bold, faint, red, yellow };

/// The text made printable, and coloured if `colour`.
std::string styled(std::string_view text, Style style, bool colour);

struct Row {
  std::string left;
  std::string right = {};
  /// Further lines of the right side.
  std::vector<std::string> more = {};

  friend bool operator==(const Row&, const Row&) = default;
};

/// The columns that a row's left side takes, or 0 if it is too wide to align with others.
std::size_t left_width(const Row& row);

struct Layout {
  std::size_t label_width = 0;
  std::size_t left_width = 0;
  Style right_style = Style::plain;
  bool colour = false;
};

/// Everything is made printable here.
void append_row(std::string& out, std::string_view label, const Row& row, const Layout& layout);

struct Section {
  std::string label;
  std::vector<Row> rows = {};
  Style right_style = Style::faint;
};

/// Appends the sections that have rows, with their columns aligned.
void append_sections(std::string& out, std::span<const Section> sections, bool colour);

/// Rows whose left sides differ only in one number that counts up, and whose right sides agree,
/// become one: "past.{0..31}.key".
std::vector<Row> with_series_folded(std::vector<Row> rows);

}  // namespace dimwise::render
