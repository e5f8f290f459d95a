// An analysis in words, as labelled rows that text and HTML then lay out.
#pragma once

#include <string>
#include <vector>

#include "graph/name_hash.hpp"
#include "render/report.hpp"
#include "render/table.hpp"

namespace dimwise::render {

using Rows = std::vector<Row>;
/// The sections of one group are aligned with each other.
using Groups = std::vector<std::vector<Section>>;

Row value_row(const ValueInfo& value);
Row symbol_row(const SymbolInfo& symbol);
Rows condition_rows(const std::vector<Condition>& conditions);
/// The claims on one line: "batch, seq >= 1; seq <= 512".
std::string bounds_text(const std::vector<std::string>& claims);
/// "a, b and 4 more", with at most `limit` parts.
std::string listed(const std::vector<std::string>& items, std::size_t limit);

/// Why values are unknown, each cause once.
class Causes {
 public:
  void note(const ValueInfo& value);
  [[nodiscard]] Rows rows(std::size_t limit = 8) const;

 private:
  struct Cause {
    std::string text;
    std::string first_value;
    std::size_t count;
  };

  std::vector<Cause> causes_;
  graph::NameMap<std::string, std::size_t> places_;
};

/// The inputs and the outputs.
std::vector<Section> signature_sections(Report& report, Causes& causes);

/// What is said after the values.
struct Remarks {
  Remarks(const Analysis& analysis, Report& report, Rows causes, bool is_verbose);

  Section use;
  Section needs;
  Section cautions;
  Section where;
  Section unknown;
  Section assumes;
  Section names;
};

}  // namespace dimwise::render
