#include "render/json_parts.hpp"

#include "analysis/state.hpp"
#include "render/report.hpp"

namespace dimwise::render {
namespace {

constexpr int schema_version = 1;

void write_nearest(JsonWriter& json, const Nearest& nearest) {
  json.object([&] {
    if (!nearest.below.empty()) write_sizes(json.key("below"), nearest.below);
    if (!nearest.above.empty()) write_sizes(json.key("above"), nearest.above);
    if (nearest.needs_both) json.key("needs_both").boolean(true);
  });
}

void write_violation(JsonWriter& json, const PolicyViolation& violation) {
  json.object([&] {
    json.key("key").text(violation.key);
    write_node(json, violation.node);
    json.key("value").text_or_null(violation.value);
    json.key("message").text(violation.message);
    json.key("remedy").text_or_null(violation.remedy);
    write_sizes(json.key("sizes"), violation.sizes);
    json.key("unproved").boolean(violation.is_unproved);
  });
}

}  // namespace

void write_node(JsonWriter& json, const NodeRef& node) {
  json.key("node").text_or_null(node.name);
  json.key("op").text_or_null(node.op);
}

void write_sizes(JsonWriter& json, const Sizes& sizes) {
  json.object([&] {
    for (const auto& [symbol, size] : sizes) json.key(symbol).number(size);
  });
}

void write_conditions(JsonWriter& json, const std::vector<Condition>& conditions) {
  json.array(conditions, [&](const Condition& condition) {
    json.object([&] {
      json.key("holds").text(condition.holds);
      write_node(json, condition.node);
      json.key("why").text(condition.why);
      if (condition.from_kernel) json.key("kernel").boolean(true);
      if (!condition.cause.empty()) json.key("cause").text(condition.cause);
    });
  });
}

void write_objections(JsonWriter& json, const Analysis& analysis) {
  const analysis::Verdict& verdict = analysis::State::of(analysis).verdict();
  if (verdict.nearest) {
    write_nearest(json.key("nearest"), *verdict.nearest);
    write_nearest(json.key("suggestion"), verdict.suggestion);
  }
  if (verdict.policy_violations.empty()) return;
  json.key("violations").array(verdict.policy_violations, [&](const PolicyViolation& one) {
    write_violation(json, one);
  });
}

void write_head(JsonWriter& json, const RenderOptions& options, bool ok) {
  json.key("schema").number(schema_version);
  if (!options.model.empty()) json.key("model").text(options.model);
  json.key("ok").boolean(ok);
}

void write_diagnostics(JsonWriter& json, std::span<const Diagnostic> diagnostics) {
  json.key("diagnostics").array(diagnostics, [&](const Diagnostic& one) {
    json.object([&] {
      json.key("severity").text(severity_name(one.severity));
      json.key("code").text(one.code);
      write_node(json, one.node);
      json.key("message").text(one.detail.empty() ? one.message : one.message + "\n" + one.detail);
    });
  });
}

}  // namespace dimwise::render
