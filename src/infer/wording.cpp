#include "infer/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace dimwise::infer {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string join_words(std::span<const std::string_view> words, std::string_view last_separator) {
  constexpr std::size_t most_shown = 16;
  const std::size_t shown = std::min(words.size(), most_shown);
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) {
    if (i > 0) text += i + 1 == words.size() ? last_separator : ", ";
    text += words[i];
  }
  if (shown < words.size()) text += fmt::format("{}{} more", last_separator, words.size() - shown);
  return text;
}

std::string did_you_mean(std::string_view name, std::span<const std::string_view> candidates) {
  constexpr std::size_t longest_compared = 200;
  if (name.empty() || name.size() > longest_compared) return {};
  const std::size_t tolerated = (name.size() + 2) / 3;
  std::size_t least = tolerated + 1;
  std::string_view best;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() > longest_compared) continue;
    std::size_t distance = edit_distance(name, candidate);
    if (distance >= std::max(name.size(), candidate.size())) continue;
    // An abbreviation, as "batch" is of "batch_size".
    if (candidate.starts_with(name)) distance = std::min(distance, tolerated);
    if (distance < least) {
      least = distance;
      best = candidate;
    }
  }
  return best.empty() ? std::string() : fmt::format(" (did you mean '{}'?)", best);
}

std::string type_text(TypeKind kind, DType dtype) {
  const std::string_view element = dtype == DType::string ? "string" : dtype_name(dtype);
  const auto container = [&](std::string_view noun, std::string_view link) {
    return dtype == DType::unknown ? std::string(noun) : fmt::format("{}{}{}", noun, link, element);
  };
  switch (kind) {
    case TypeKind::sequence: return container("sequence", " of ");
    case TypeKind::optional: return container("optional", " ");
    case TypeKind::map: return container("map", " from ");
    default: return std::string(dtype == DType::unknown ? "tensor" : element);
  }
}

bool is_listed(std::string_view word, std::string_view list) {
  if (word.empty()) return false;
  for (auto at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) {
      return word.find(' ') == std::string_view::npos;
    }
  }
  return false;
}

}  // namespace dimwise::infer
