#include "infer/inputs_symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "dimwise/notation/formula.hpp"
#include "graph/name_hash.hpp"
#include "infer/inputs_names.hpp"

namespace dimwise::infer {

InputSymbols::InputSymbols(const graph::Model& model, std::span<const graph::ValueId> inputs,
                           const Options& options, Inference& result)
    : model_(model), options_(options), result_(result), symbols_(result.input_symbols) {
  group_by_name(inputs);
  give_names();
  if (!options.ties.empty()) tie();
  untie();
}

std::span<const std::uint32_t> InputSymbols::named(std::string_view name) const {
  const auto found = index_.find(std::string(name));
  return found == index_.end() ? std::span<const std::uint32_t>() : found->second;
}

std::span<const std::uint32_t> InputSymbols::set_with(std::uint32_t symbol) const {
  const std::string& shared = symbols_[symbol].shared_name;
  return named(std::ranges::count(result_.untied, shared) == 0 ? shared : names_[symbol]);
}

void InputSymbols::group_by_name(std::span<const graph::ValueId> inputs) {
  graph::NameMap<std::string_view, std::size_t> by_name;
  for (const graph::ValueId input : inputs) {
    const auto dims =
        graph::Model::view(model_.dims, model_.types[model_.values[input].declared].dims);
    for (int axis = 0; axis < std::ssize(dims); ++axis) {
      if (dims[axis].size >= 0) continue;
      const std::string_view name = dims[axis].name;
      std::size_t index = symbols_.size();
      if (!is_placeholder(name)) index = by_name.try_emplace(name, index).first->second;
      if (index == symbols_.size()) symbols_.push_back({.original = std::string(name)});
      symbols_[index].axes.push_back({input, axis});
    }
  }
}

std::string InputSymbols::name_by_place(InputSymbol::Axis axis) const {
  return fmt::format("{}_dim{}", model_.values[axis.input].name, axis.axis);
}

void InputSymbols::give_names() {
  std::vector<std::string> texts;
  std::vector<bool> is_written;
  for (const InputSymbol& symbol : symbols_) {
    is_written.push_back(!is_placeholder(symbol.original));
    texts.push_back(is_written.back() ? symbol.original : name_by_place(symbol.axes.front()));
  }
  names_ = identifiers_for(texts, is_written);
  for (std::uint32_t i = 0; i < symbols_.size(); ++i) {
    symbols_[i].shared_name = names_[i];
    if (is_written[i]) index_[symbols_[i].original] = {i};
  }
  for (std::uint32_t i = 0; i < symbols_.size(); ++i) index_[names_[i]] = {i};
}

void InputSymbols::tie() {
  std::vector<const Options::Tie*> tie_of(symbols_.size());
  for (const Options::Tie& one : options_.ties) {
    for (const std::string& member : one.members) {
      for (const std::uint32_t symbol : named(member)) tie_of[symbol] = &one;
    }
  }
  const std::vector<InputSymbol> apart = std::exchange(symbols_, {});
  std::map<const Options::Tie*, std::uint32_t> places;
  std::vector<std::uint32_t> moved_to;
  names_.clear();
  for (std::size_t i = 0; i < apart.size(); ++i) {
    const auto next = static_cast<std::uint32_t>(symbols_.size());
    moved_to.push_back(tie_of[i] == nullptr ? next : places.emplace(tie_of[i], next).first->second);
    if (moved_to[i] == next) {
      names_.push_back(tie_of[i] == nullptr ? apart[i].shared_name : tie_of[i]->name);
      symbols_.push_back({.original = apart[i].original, .shared_name = names_.back()});
    }
    InputSymbol& symbol = symbols_[moved_to[i]];
    symbol.axes.insert(symbol.axes.end(), apart[i].axes.begin(), apart[i].axes.end());
    if (tie_of[i] == nullptr) continue;
    symbol.aliases.push_back(apart[i].shared_name);
    if (!is_placeholder(apart[i].original)) symbol.aliases.push_back(apart[i].original);
  }
  for (auto& [name, symbols] : index_) symbols = {moved_to[symbols[0]]};
  for (std::uint32_t i = 0; i < symbols_.size(); ++i) index_[names_[i]] = {i};
}

// A formula speaks of a name as one size.
std::vector<bool> InputSymbols::mentioned_in_formulas() const {
  std::vector<bool> is_mentioned(symbols_.size());
  const auto scan = [&](std::string_view rest) {
    while (!rest.empty()) {
      const std::size_t length = notation::word_length(rest);
      for (const std::uint32_t symbol : named(rest.substr(0, length))) is_mentioned[symbol] = true;
      rest.remove_prefix(length > 0 ? length : notation::first_character(rest).bytes);
    }
  };
  std::ranges::for_each(options_.assumptions, scan);
  for (const Options::InputValue& value : options_.values) {
    std::ranges::for_each(value.elements, scan);
  }
  return is_mentioned;
}

// ONNX Runtime shares buffers between values by the names of their axes, so such a run may fail
// although every node would take it.
void InputSymbols::note_conflict(const InputSymbol& symbol) {
  std::optional<std::pair<InputSymbol::Axis, std::int64_t>> first;
  for (const InputSymbol::Axis axis : symbol.axes) {
    const std::string_view input = model_.values[axis.input].name;
    const auto given = std::ranges::find(options_.input_shapes, input, &Options::InputShape::input);
    if (given == options_.input_shapes.end() || axis.axis >= std::ssize(given->dims)) continue;
    const std::int64_t size = given->dims[axis.axis];
    if (!first) first = {axis, size};
    if (first->second == size) continue;
    std::string what =
        fmt::format("axis {} of '{}' is {} and axis {} of '{}' is {}, though both are named '{}'",
                    first->first.axis, model_.values[first->first.input].name, first->second,
                    axis.axis, input, size, symbol.original);
    result_.findings.push_back({{Severity::warning, "size-conflict", graph::none,
                                 what + "; ONNX Runtime may take them for equal, and fail"}});
    result_.gaps.push_back({{}, std::move(what)});
    result_.untied.push_back(symbol.shared_name);
    return;
  }
}

void InputSymbols::untie() {
  const std::vector<bool> is_mentioned = mentioned_in_formulas();
  const std::size_t shared = symbols_.size();
  // The shared names stay taken, since they still stand for all their axes.
  std::vector<std::string> texts = names_;
  std::vector<std::uint32_t> renamed;
  for (std::uint32_t i = 0; i < shared; ++i) {
    if (symbols_[i].axes.size() == 1 || is_mentioned[i]) continue;
    const std::size_t conflicts = result_.untied.size();
    // Two sizes for such a tie are an error, once they are applied.
    const auto joins_several = [&](const Options::Tie& one) {
      return one.name == names_[i] && one.members.size() > 1;
    };
    if (std::ranges::count(options_.untied, names_[i]) != 0) {
      result_.untied.push_back(names_[i]);
    } else if (std::ranges::none_of(options_.ties, joins_several)) {
      note_conflict(symbols_[i]);
    }
    if (options_.trusts_names && result_.untied.size() == conflicts) continue;
    std::vector<std::uint32_t> parts;
    for (const InputSymbol::Axis axis : std::exchange(symbols_[i].axes, {})) {
      parts.push_back(parts.empty() ? i : static_cast<std::uint32_t>(symbols_.size()));
      if (parts.back() != i) symbols_.push_back(symbols_[i]);
      symbols_[parts.back()].axes = {axis};
      texts.push_back(name_by_place(axis));
    }
    renamed.insert(renamed.end(), parts.begin(), parts.end());
    index_[symbols_[i].original] = index_[names_[i]] = parts;
    for (const std::string& alias : symbols_[i].aliases) index_[alias] = parts;
  }
  if (!result_.untied.empty()) {
    result_.mark_incomplete(
        {}, fmt::format(
                "axes named {} are given different sizes, and ONNX Runtime takes them for equal",
                result_.untied[0]));
  }
  if (renamed.empty()) return;
  std::vector<std::string> names = identifiers_for(texts, std::vector(texts.size(), true));
  names_.resize(symbols_.size());
  for (std::size_t k = 0; k < renamed.size(); ++k) {
    names_[renamed[k]] = std::move(names[shared + k]);
    index_[names_[renamed[k]]] = {renamed[k]};
  }
}

}  // namespace dimwise::infer
