#include "conditions/advice.hpp"

#include <fmt/ranges.h>

#include <array>
#include <map>
#include <optional>
#include <utility>

namespace dimwise::analysis {
namespace {

using sym::Interval;
using sym::SizeSet;

/// A set with an upper end may be kept as several runs, though it has one step.
bool is_evenly_spaced(const SizeSet& sizes) {
  if (sizes.runs().size() == 1) return true;
  constexpr std::int64_t most_members = 1 << 16;
  const auto [low, high] = sizes.hull();
  const std::int64_t step = sizes.congruence().modulus;
  if (high == Interval::no_high || (high - low) / step > most_members) return false;
  for (std::int64_t size = low; size < high; size += step) {
    if (!sizes.contains(size)) return false;
  }
  return true;
}

/// Empty for a set that is not evenly spaced. `possible` is what holds without saying.
std::optional<std::string> words_for(const SizeSet& sizes, Interval possible) {
  const auto [low, high] = sizes.hull();
  if (low == high) return fmt::format("exactly {}", low);
  const auto [step, residue] = sizes.congruence();
  if (sizes.at_or_above(low + 1) == high) return fmt::format("{} or {}", low, high);
  if (!is_evenly_spaced(sizes)) return std::nullopt;
  const bool has_low = low - step >= possible.low;
  const bool has_high = high != Interval::no_high && high <= possible.high - step;
  std::vector<std::string> parts;
  if (step > 1) {
    parts.push_back((residue == 0 ? "" : fmt::format("{} more than ", residue)) +
                    fmt::format("a multiple of {}", step));
  }
  if (has_low && has_high) {
    parts.push_back(fmt::format("from {} to {}", low, high));
  } else if (has_low || has_high) {
    parts.push_back(fmt::format("at {} {}", has_low ? "least" : "most", has_low ? low : high));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

Advice advice_on(const Clause& clause) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> signs{
      {{" == ", "equal to "},
       {" <= ", "at most "},
       {" >= ", "at least "},
       {" < ", "below "},
       {" > ", "above "}}};
  const std::string text = text_of(clause);
  Advice advice{"the sizes", "such that " + text, sym::symbols_in(clause.holds), {clause.holds}};
  const sym::Kind kind = sym::node_of(clause.holds).kind;
  const bool is_one_comparison = (kind == sym::Kind::zero || kind == sym::Kind::non_negative) &&
                                 text.find(" if ") == std::string::npos;
  for (const auto& [sign, words] : signs) {
    const std::size_t at = text.find(sign);
    if (!is_one_comparison || at == std::string::npos) continue;
    advice.subject = text.substr(0, at);
    advice.words = std::string(words) + text.substr(at + sign.size());
  }
  return advice;
}

}  // namespace

std::vector<Advice> advice_on(const Study& study, std::span<const Clause> clauses) {
  std::map<sym::SymbolId, std::vector<Clause>> by_size;
  std::vector<Clause> others;
  for (const Clause& clause : clauses) {
    const sym::Node node = sym::node_of(clause.holds);
    (node.has_one_symbol() ? by_size[node.only_symbol] : others).push_back(clause);
  }
  std::vector<Advice> all;
  for (const auto& [id, own] : by_size) {
    const sym::Symbol& symbol = study.symbol(id);
    std::optional<SizeSet> sizes(symbol.range);
    for (const Clause& clause : own) sizes = sizes ? sizes->where(clause.holds) : std::nullopt;
    const auto words = sizes && !sizes->empty() ? words_for(*sizes, symbol.range) : std::nullopt;
    if (!words) {
      others.insert(others.end(), own.begin(), own.end());
    } else if (!words->empty()) {
      all.push_back({symbol.name, *words, {id}, conds_of(own)});
    }
  }
  for (const Clause& clause : others) all.push_back(advice_on(clause));
  return all;
}

}  // namespace dimwise::analysis
