#include "render/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "dimwise/model/render.hpp"
#include "render/escape.hpp"

namespace dimwise::render {
namespace {

constexpr std::size_t label_width = 9;
constexpr std::size_t max_aligned = 56;
constexpr std::size_t min_series = 3;
constexpr std::size_t max_digits = 9;

void append_padding(std::string& out, std::string_view text, std::size_t width) {
  out.append(width - std::min(width, display_width(printable(text))), ' ');
}

/// A name around one of the numbers in it.
struct Numbered {
  std::string before;
  int number;
  std::string after;
};

std::vector<Numbered> numbers_in(const std::string& name) {
  constexpr std::string_view digits = "0123456789";
  constexpr std::size_t max_numbers = 8;
  std::vector<Numbered> found;
  for (std::size_t first = name.find_first_of(digits);
       first != std::string::npos && found.size() < max_numbers;) {
    const std::size_t end = std::min(name.find_first_not_of(digits, first), name.size());
    const bool is_padded = name[first] == '0' && end - first > 1;
    if (!is_padded && end - first <= max_digits) {
      found.push_back(
          {name.substr(0, first), std::stoi(name.substr(first, end - first)), name.substr(end)});
    }
    first = name.find_first_of(digits, end);
  }
  return found;
}

}  // namespace

std::string styled(std::string_view text, Style style, bool colour) {
  constexpr std::array<std::string_view, 5> codes{"", "1", "2", "1;31", "1;33"};
  if (!colour || style == Style::plain || text.empty()) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", codes[static_cast<std::size_t>(style)], printable(text));
}

std::size_t left_width(const Row& row) {
  const std::size_t width = display_width(printable(row.left));
  return row.right.empty() || width > max_aligned ? 0 : width;
}

void append_row(std::string& out, std::string_view label, const Row& row, const Layout& layout) {
  out += styled(label, Style::bold, layout.colour);
  if (!row.left.empty() || !row.right.empty()) append_padding(out, label, layout.label_width);
  out += printable(row.left);
  // A remark on a long formula goes beneath it.
  const bool goes_beneath = layout.right_style == Style::faint && left_width(row) == 0;
  if (!row.right.empty()) {
    if (goes_beneath) {
      out.append("\n").append(layout.label_width, ' ');
    } else {
      append_padding(out, row.left, layout.left_width);
    }
    out.append("  ").append(styled(row.right, layout.right_style, layout.colour));
  }
  out += '\n';
  for (const std::string& line : row.more) {
    out.append(layout.label_width + (goes_beneath ? 0 : layout.left_width) + 2, ' ');
    out.append(styled(line, layout.right_style, layout.colour)).append("\n");
  }
}

void append_sections(std::string& out, std::span<const Section> sections, bool colour) {
  Layout layout{label_width, 0, Style::plain, colour};
  for (const Section& section : sections) {
    for (const Row& row : section.rows) {
      layout.left_width = std::max(layout.left_width, left_width(row));
    }
  }
  for (const Section& section : sections) {
    layout.right_style = section.right_style;
    std::string_view label = section.label;
    for (const Row& row : section.rows) append_row(out, std::exchange(label, ""), row, layout);
  }
}

std::vector<Row> with_series_folded(std::vector<Row> rows) {
  std::map<std::tuple<std::string, std::string>, std::size_t> places;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    places.emplace(std::tuple(rows[i].left, rows[i].right), i);
  }
  std::vector<bool> is_folded(rows.size());
  const auto successors = [&](const Numbered& start, const std::string& right) {
    std::vector<std::size_t> series;
    for (int number = start.number + 1;; ++number) {
      const auto next = places.find({start.before + std::to_string(number) + start.after, right});
      if (next == places.end() || is_folded[next->second]) return series;
      series.push_back(next->second);
    }
  };

  std::vector<Row> folded;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (is_folded[i]) continue;
    is_folded[i] = true;
    for (const Numbered& start : numbers_in(rows[i].left)) {
      const std::vector<std::size_t> series = successors(start, rows[i].right);
      if (series.size() + 1 < min_series) continue;
      for (const std::size_t member : series) is_folded[member] = true;
      rows[i].left = fmt::format("{}{{{}..{}}}{}", start.before, start.number,
                                 start.number + std::ssize(series), start.after);
      break;
    }
    folded.push_back(std::move(rows[i]));
  }
  return folded;
}

}  // namespace dimwise::render
