#include "render/report.hpp"

#include <algorithm>
#include <ostream>

#include "analysis/state.hpp"

namespace dimwise::render {
namespace {

bool has_general_conditions(const Analysis& analysis) {
  return analysis::State::of(analysis).verdict().stated_by != nullptr;
}

}  // namespace

Report::Report(const Analysis& analysis, Listing listing)
    : conditions(has_general_conditions(analysis) ? analysis.conditions()
                                                  : std::vector<Condition>()),
      cautions(has_general_conditions(analysis) ? analysis.cautions() : std::vector<Condition>()),
      study(analysis::State::of(analysis).study()),
      describer(study),
      values(listing == Listing::signature ? list_interface(study) : list_values(study)),
      shorthands(describer.abbreviate(values)),
      symbols(describer.symbols(values)) {
  if (has_general_conditions(analysis)) return;
  conditions = describer.conditions(study.conditions());
  cautions = describer.conditions(study.cautions());
}

std::vector<Diagnostic> in_reading_order(std::span<const Diagnostic> diagnostics, bool is_verbose) {
  std::vector<Diagnostic> ordered(diagnostics.begin(), diagnostics.end());
  if (!is_verbose) std::erase_if(ordered, [](const Diagnostic& one) { return one.is_minor; });
  std::ranges::stable_partition(ordered,
                                [](const auto& one) { return one.severity == Severity::error; });
  return ordered;
}

std::string_view severity_name(Severity severity) {
  if (severity == Severity::error) return "error";
  return severity == Severity::warning ? "warning" : "note";
}

std::string_view kind_name(ValueKind kind) {
  switch (kind) {
    case ValueKind::tensor: return "tensor";
    case ValueKind::sequence: return "sequence";
    case ValueKind::optional: return "optional";
    case ValueKind::map: return "map";
    case ValueKind::unknown: break;
  }
  return "unknown";
}

void drain(std::string& buffer, std::ostream& out) {
  constexpr std::size_t large = std::size_t{1} << 16U;
  if (buffer.size() < large) return;
  out << buffer;
  buffer.clear();
}

}  // namespace dimwise::render
