// What every rendering of an analysis draws on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "conditions/describer.hpp"
#include "dimwise/model/render.hpp"

namespace dimwise::render {

/// Values are described one at a time, so that a long listing can stream.
struct Report {
  Report(const Analysis& analysis, Listing listing);

  // These two come first: they may be another study's, whose session must not nest in this one's.
  std::vector<Condition> conditions;
  std::vector<Condition> cautions;
  const analysis::Study& study;
  analysis::Describer describer;
  std::vector<analysis::Listed> values;
  std::vector<sym::Shorthand> shorthands;
  std::vector<SymbolInfo> symbols;
};

/// Errors first, and without the minor ones unless it `is_verbose`.
std::vector<Diagnostic> in_reading_order(std::span<const Diagnostic> diagnostics, bool is_verbose);

std::string_view severity_name(Severity severity);
std::string_view kind_name(ValueKind kind);

/// Writes and empties `buffer` once it is large.
void drain(std::string& buffer, std::ostream& out);

}  // namespace dimwise::render
